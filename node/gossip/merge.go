package gossip

import (
	"cmp"
	"errors"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/sharing"
)

// merge averages the received models in. One that is bad is left out, and counts as missed.
func (p *peer) merge(t int, w *wiring, received []arrival) error {
	defer release(received)
	if p.guard != nil || p.liar != nil { // this peer does the averaging itself
		messages, err := p.accept(t, w, received, p.readOnce)
		if err != nil {
			return err
		}
		return p.mix(t, w, messages, messages, nil)
	}
	messages, err := p.accept(t, w, received, p.open)
	if err != nil {
		return err
	}
	return p.mergeByStrategy(t, w, messages)
}

func release(received []arrival) {
	for _, r := range received {
		r.frame.Release()
	}
}

// accept returns the messages that open can take apart, and counts the others as missed.
func (p *peer) accept(t int, w *wiring, received []arrival, open func(arrival, *wiring) (message, error)) ([]message, error) {
	messages := make([]message, 0, len(received))
	for _, r := range received {
		m, err := open(r, w)
		if err == nil {
			messages = append(messages, m)
		} else if err := p.miss(t, r.from, err); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// mergeByStrategy has the strategy merge the messages, again and again without any that it refuses.
func (p *peer) mergeByStrategy(t int, w *wiring, messages []message) error {
	for {
		err := p.average(w, messages, func(x []float32, weights []float64) error {
			return p.strategy.Merge(t, x, forStrategy(messages, weights))
		})
		if err == nil {
			return p.checkFinite(t)
		}
		bad, ok := errors.AsType[*sharing.MessageError](err)
		i := slices.IndexFunc(messages, func(m message) bool { return ok && m.from == bad.From })
		if i < 0 {
			return p.strategyFailed(t, err)
		}
		messages = slices.Delete(messages, i, i+1)
		if err := p.miss(t, bad.From, cmp.Or(bad.Err, errors.New("the strategy refused it"))); err != nil {
			return err
		}
	}
}

func forStrategy(messages []message, weights []float64) []sharing.Message {
	all := make([]sharing.Message, len(messages))
	for j, m := range messages {
		all[j] = sharing.Message{From: m.from, Weight: weights[j], Payload: m.payload}
	}
	return all
}

// miss counts a neighbour's model as missed, because it is bad.
func (p *peer) miss(t, from int, reason error) error {
	p.Missed++
	return p.reject(t, from, reason)
}

func (p *peer) checkFinite(t int) error {
	if !kernel.Finite(p.params) {
		return p.outlive(p.Diverged(t))
	}
	return nil
}

// read opens a frame, and has the strategy decode the sender's vector.
func (p *peer) read(r arrival, w *wiring) (message, error) {
	m, err := p.open(r, w)
	if err != nil {
		return m, err
	}
	m.vector, err = p.strategy.(sharing.Decoder).Decode(r.from, m.payload)
	if err == nil && p.guard != nil && !kernel.Finite(m.vector) { // finite changes can add up to that
		err = errors.New("its model holds NaN or infinity")
	}
	return m, err
}

// readOnce is read, unless this is a liar that has read the message before it shared.
func (p *peer) readOnce(r arrival, w *wiring) (message, error) {
	if m, read := p.liar.readEarly(r.from); read {
		return m, nil
	}
	return p.read(r, w)
}

// adjustment changes the mean of some messages and the node's own model, given the weights that they had.
type adjustment func(mean, weights []float32)

// mix averages messages that the strategy has decoded to whole vectors. adjust may be nil.
// A robust rule judges them against the panel, which has a model of each of their senders.
func (p *peer) mix(t int, w *wiring, messages, panel []message, adjust adjustment) error {
	if p.guard != nil {
		return p.mixRobustly(t, w, messages, panel, adjust)
	}
	return p.mixPlainly(t, w, messages, adjust)
}

func (p *peer) mixPlainly(t int, w *wiring, messages []message, adjust adjustment) error {
	shares := p.shares(w, messages)
	_ = p.average(w, messages, func(x []float32, _ []float64) error {
		p.mixTrainable(x, messages, func(own []float32) {
			aggregate.Average(own, vectorsOf(messages), shares)
			if adjust != nil {
				adjust(own, shares)
			}
		})
		return nil
	})
	return p.checkFinite(t)
}

// shares returns the weights that the strategy would give to the messages.
func (p *peer) shares(w *wiring, messages []message) []float32 {
	if p.PlainMean {
		return slices.Repeat([]float32{1 / float32(len(messages)+1)}, len(messages))
	}
	return narrow(w.weights(p.ID, float64(p.samples), messages))
}

// mixTrainable moves x as average moves the node's own vector. That is the strategy's to do, except at a liar.
func (p *peer) mixTrainable(x []float32, messages []message, average func(own []float32)) {
	if p.liar == nil {
		p.strategy.(sharing.Decoder).Mix(x, average)
		return
	}
	p.liar.measure(x, messages)
	average(x)
}

// average moves the model towards the messages' by the graph's weights. The trainable parameters are left to
// mergeInto. If that fails, nothing has changed.
func (p *peer) average(w *wiring, messages []message, mergeInto func(x []float32, weights []float64) error) error {
	weights := w.weights(p.ID, float64(p.samples), messages)
	trainable := func(x []float32) error { return mergeInto(x, weights) }
	return p.averageBy(trainable, func(part []float32, from int) {
		aggregate.Average(part, partsOf(messages, from, len(part)), narrow(weights))
	})
}

// averageBy has one function merge the trainable parameters, and then another each part of what bypasses the strategy,
// given where that starts in a message's whole. The remedies for drift learn from what they did.
// If the first fails, nothing has changed.
func (p *peer) averageBy(trainable func(x []float32) error, bypassing func(part []float32, from int)) error {
	whole := p.averagedWhole()
	split := len(whole) - len(p.drift.y)
	statistics, tracked := whole[:split], whole[split:]

	err := p.withTrainable(func(x []float32) error {
		if !p.Drift.inUse() {
			return trainable(x)
		}
		before := gathered.Get().(*[]float32)
		defer gathered.Put(before)
		*before = append((*before)[:0], x...)
		if err := trainable(x); err != nil {
			return err
		}
		bypassing(tracked, split)
		p.drift.afterMerging(x, *before, tracked)
		return nil
	})
	if err == nil {
		bypassing(statistics, 0)
		flat.Scatter(p.params, statistics, p.Model.Layout().Statistics)
	}
	return err
}

func vectorsOf(messages []message) [][]float32 {
	vectors := make([][]float32, len(messages))
	for j, m := range messages {
		vectors[j] = m.vector
	}
	return vectors
}

// partsOf returns a run of each message's whole.
func partsOf(messages []message, from, size int) [][]float32 {
	parts := make([][]float32, len(messages))
	for j, m := range messages {
		parts[j] = m.whole[from:][:size]
	}
	return parts
}

func narrow(weights []float64) []float32 {
	shares := make([]float32, len(weights))
	for j, weight := range weights {
		shares[j] = float32(weight)
	}
	return shares
}
