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
	var messages []message
	for _, r := range received {
		defer r.frame.Release()
		m, err := p.open(r, w)
		if err == nil {
			messages = append(messages, m)
		} else if err := p.miss(t, r.from, err); err != nil {
			return err
		}
	}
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
		return p.Diverged(t)
	}
	return nil
}

// mix is merge for messages that the strategy has decoded to whole vectors. adjust, if set, may then
// change their mean with the node's own, given the weights that they had.
func (p *peer) mix(t int, w *wiring, messages []message, adjust func(mean, weights []float32)) error {
	vectors := make([][]float32, len(messages))
	for j, m := range messages {
		vectors[j] = m.vector
	}
	_ = p.average(w, messages, func(x []float32, weights []float64) error {
		shares := narrow(weights)
		if p.PlainMean {
			shares = slices.Repeat([]float32{1 / float32(len(messages)+1)}, len(messages))
		}
		p.strategy.(sharing.Decoder).Mix(x, func(own []float32) {
			aggregate.Average(own, vectors, shares)
			if adjust != nil {
				adjust(own, shares)
			}
		})
		return nil
	})
	return p.checkFinite(t)
}

// average moves the model towards the messages' by the graph's weights. The trainable parameters are left to
// mergeInto, and the remedies for drift learn from what that did. If it fails, nothing has changed.
func (p *peer) average(w *wiring, messages []message, mergeInto func(x []float32, weights []float64) error) error {
	weights := w.weights(p.ID, float64(p.samples), messages)
	theirs := make([][]float32, len(messages))
	for j, m := range messages {
		theirs[j] = m.whole
	}
	whole := p.averagedWhole()
	aggregate.Average(whole, theirs, narrow(weights))
	split := len(whole) - len(p.drift.y)
	statistics, tracked := whole[:split], whole[split:]

	err := p.withTrainable(func(x []float32) error {
		if !p.Drift.inUse() {
			return mergeInto(x, weights)
		}
		before := gathered.Get().(*[]float32)
		defer gathered.Put(before)
		*before = append((*before)[:0], x...)
		if err := mergeInto(x, weights); err != nil {
			return err
		}
		p.drift.afterMerging(x, *before, tracked)
		return nil
	})
	if err == nil {
		flat.Scatter(p.params, statistics, p.Model.Layout().Statistics)
	}
	return err
}

func narrow(weights []float64) []float32 {
	shares := make([]float32, len(weights))
	for j, weight := range weights {
		shares[j] = float32(weight)
	}
	return shares
}
