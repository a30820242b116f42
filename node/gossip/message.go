package gossip

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing"
)

// A Model frame's payload is the sender's number of samples, if the weights go by that, then batch norm's running
// statistics, if there are any, then the vector of gradient tracking, if that is on, and then the strategy's.
// Statistics bypass the strategy: averaged whole, a variance cannot turn negative.

// maxPayload returns the largest payload that a peer may send.
func (o *options) maxPayload() int {
	layout := o.Model.Layout()
	return o.Weighting.overhead() + o.Drift.overhead(layout.Parameters()) + 16*layout.Size + 1<<20
}

var gathered = sync.Pool{New: func() any { return new([]float32) }}

// withTrainable calls use with the trainable parameters as one vector, and keeps its changes.
func (p *peer) withTrainable(use func(x []float32) error) error {
	a := p.Model.Layout()
	if len(a.Statistics) == 0 {
		return use(p.params)
	}
	x := gathered.Get().(*[]float32)
	defer gathered.Put(x)
	*x = flat.Gather(*x, p.params, a.Trainable)
	defer flat.Scatter(p.params, *x, a.Trainable)
	return use(*x)
}

// averagedWhole returns a copy of the values that bypass the strategy.
func (p *peer) averagedWhole() []float32 {
	return append(flat.Gather(nil, p.params, p.Model.Layout().Statistics), p.drift.y...)
}

// share encodes round t's message once, and sends it to every neighbour.
func (p *peer) share(t int, w *wiring) error {
	f := wire.New(wire.Header{Kind: wire.Model, Round: t, Degree: len(w.to[p.ID])}, p.payloadSize)
	f.Payload = p.Weighting.appendCount(f.Payload, p.samples)
	f.Payload = append(f.Payload, rawfloat.Bytes(p.averagedWhole())...)
	start := len(f.Payload)
	err := p.withTrainable(func(x []float32) (err error) {
		f.Payload, err = p.strategy.Share(f.Payload, t, x)
		return err
	})
	if limit := p.maxPayload(); err == nil && len(f.Payload) > limit {
		err = fmt.Errorf("its payload of %d bytes is over the limit of %d", len(f.Payload), limit)
	}
	if err != nil {
		return fmt.Errorf("the strategy of node %d failed in round %d: %w", p.ID, t+1, err)
	}
	p.payloadSize = len(f.Payload)
	if p.IndexBytes != nil && len(f.Payload) > start {
		p.IndexBytesSent += int64(p.IndexBytes(f.Payload[start:])) * int64(len(w.to[p.ID]))
	}
	p.Send(f, w.to[p.ID]...)
	p.shared = true
	return p.logError
}

// merge averages the received models in. One that is bad is left out, and counts as missed.
func (p *peer) merge(t int, w *wiring, received []arrival) error {
	for _, r := range received {
		defer r.frame.Release()
	}
	received = slices.Clone(received)
	for {
		err := p.mergeAll(t, w, received)
		if err == nil {
			break
		}
		bad, ok := errors.AsType[*sharing.MessageError](err)
		i := slices.IndexFunc(received, func(r arrival) bool { return ok && r.from == bad.From })
		if i < 0 {
			return fmt.Errorf("the strategy of node %d failed in round %d: %w", p.ID, t+1, err)
		}
		received = slices.Delete(received, i, i+1)
		p.Missed++
		if err := p.reject(t, bad.From, cmp.Or(bad.Err, errors.New("the strategy refused it"))); err != nil {
			return err
		}
	}
	if !kernel.Finite(p.params) {
		return p.Diverged(t)
	}
	return nil
}

func (p *peer) mergeAll(t int, w *wiring, received []arrival) (err error) {
	whole := p.averagedWhole()
	messages := make([]sharing.Message, len(received))
	theirs := make([][]float32, len(received))
	samples := make([]float64, len(received))
	for j, r := range received {
		var payload []byte
		if samples[j], payload, err = p.Weighting.cutCount(r.from, r.frame.Payload); err != nil {
			return &sharing.MessageError{From: r.from, Err: err}
		}
		split := min(4*len(whole), len(payload))
		messages[j] = sharing.Message{From: r.from, Payload: payload[split:]}
		if r.frame.Degree != len(w.to[r.from]) {
			return messages[j].Reject("the sender's degree is not the graph's")
		}
		if theirs[j], err = sparse.Values(payload[:split], len(whole)); err != nil {
			return &sharing.MessageError{From: r.from, Err: err}
		}
	}
	weights := make([]float32, len(received))
	for j, weight := range w.weights(p.ID, float64(p.samples), received, samples) {
		messages[j].Weight = weight
		weights[j] = float32(weight)
	}
	aggregate.Average(whole, theirs, weights)
	split := len(whole) - len(p.drift.y)
	statistics, tracked := whole[:split], whole[split:]
	if err := p.withTrainable(func(x []float32) error { return p.mergeTrainable(t, x, messages, tracked) }); err != nil {
		return err
	}
	flat.Scatter(p.params, statistics, p.Model.Layout().Statistics)
	return nil
}

// mergeTrainable has the strategy merge the messages into x, and the remedies for drift learn from what that did.
func (p *peer) mergeTrainable(t int, x []float32, messages []sharing.Message, tracked []float32) error {
	if !p.Drift.inUse() {
		return p.strategy.Merge(t, x, messages)
	}
	before := gathered.Get().(*[]float32)
	defer gathered.Put(before)
	*before = append((*before)[:0], x...)
	if err := p.strategy.Merge(t, x, messages); err != nil {
		return err
	}
	p.drift.afterMerging(x, *before, tracked)
	return nil
}
