package gossip

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing"
)

// A Model frame's payload is the model's age, if there is no barrier, then the sender's number of samples, if the weights
// go by that, then batch norm's running statistics, if there are any, then the vector of gradient tracking, if that is on,
// and then the strategy's. Statistics bypass the strategy: averaged whole, a variance cannot turn negative.

const ageSize = 4 // bytes

// overhead returns the bytes of a payload that are neither the strategy's nor statistics.
func (o *options) overhead() int {
	size := o.Weighting.overhead() + o.Drift.overhead(o.Model.Layout().Parameters())
	if o.Asynchronous {
		size += ageSize
	}
	return size
}

// maxPayload returns the largest payload that a peer may send.
func (o *options) maxPayload() int { return o.overhead() + 16*o.Model.Layout().Size + 1<<20 }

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

// share encodes round t's message once, and sends it to the receivers, who are some or all of the round's.
func (p *peer) share(t int, w *wiring, receivers []int) error {
	f := wire.New(wire.Header{Kind: wire.Model, Round: t, Degree: len(w.to[p.ID])}, p.payloadSize)
	if p.Asynchronous {
		f.Payload = binary.LittleEndian.AppendUint32(f.Payload, uint32(p.age))
	}
	f.Payload = p.Weighting.appendCount(f.Payload, p.samples)
	f.Payload = append(f.Payload, rawfloat.Bytes(p.averagedWhole())...)
	start := len(f.Payload)
	err := p.withTrainable(func(x []float32) (err error) {
		if p.liar != nil {
			f.Payload, err = p.shareLie(f.Payload, t, x)
		} else {
			f.Payload, err = p.strategy.Share(f.Payload, t-p.unshared, x)
		}
		return err
	})
	if limit := p.maxPayload(); err == nil && len(f.Payload) > limit {
		err = fmt.Errorf("its payload of %d bytes is over the limit of %d", len(f.Payload), limit)
	}
	if err != nil {
		return p.strategyFailed(t, err)
	}
	p.payloadSize = len(f.Payload)
	p.journal.add(f.Payload[start:], w.to[p.ID])
	lost := p.deliver(f, start, receivers)
	p.shared = true
	// A strategy without a journal has only one way to make up for a message that some neighbour did not get.
	if s, ok := p.strategy.(sharing.Resynchroniser); ok && p.journal == nil {
		for _, id := range w.to[p.ID] {
			if !has(receivers, id) || slices.Contains(lost, id) {
				s.Missed(id)
			}
		}
	}
	return p.logError
}

func (p *peer) strategyFailed(t int, err error) error {
	return fmt.Errorf("the strategy of node %d failed in round %d: %w", p.ID, t+1, err)
}

// deliver sends and releases a message whose strategy's part begins at start. A receiver that has missed earlier
// ones gets a repair in place of that part. It returns those for whom a simulated fault has lost the message.
func (p *peer) deliver(f *wire.Frame, start int, receivers []int) (lost []int) {
	defer f.Release()
	indexBytes := 0
	if p.IndexBytes != nil && len(f.Payload) > start {
		indexBytes = p.IndexBytes(f.Payload[start:])
	}
	for _, id := range receivers {
		own := f.Hold()
		if p.journal.owes(id) {
			own.Release()
			own = wire.New(f.Header, 2*len(f.Payload))
			own.Payload = p.journal.appendRepair(append(own.Payload, f.Payload[:start]...), id)
		}
		before := p.BytesSent
		if p.Send(own, id) == nil {
			p.journal.delivered(id)
		} else {
			lost = append(lost, id)
		}
		if p.BytesSent > before {
			p.IndexBytesSent += int64(indexBytes)
		}
	}
	return lost
}

// message is a neighbour's Model frame, taken apart. Its slices are views of the frame.
type message struct {
	from    int
	age     int
	samples float64
	whole   []float32 // what bypasses the strategy
	payload []byte    // the strategy's
	// vector is the sender's trainable parameters, once a sharing.Decoder has read the payload.
	vector []float32
}

// open takes a frame apart, or says what is wrong with it.
func (p *peer) open(r arrival, w *wiring) (m message, err error) {
	m.from = r.from
	payload := r.frame.Payload
	if p.Asynchronous {
		if len(payload) < ageSize {
			return m, errors.New("it lacks the model's age")
		}
		m.age = int(binary.LittleEndian.Uint32(payload))
		payload = payload[ageSize:]
	}
	if m.samples, payload, err = p.Weighting.cutCount(r.from, payload); err != nil {
		return m, err
	}
	if r.frame.Degree != len(w.to[r.from]) {
		return m, errors.New("the sender's degree is not the graph's")
	}
	layout := p.Model.Layout()
	values := layout.Size - layout.Parameters() + len(p.drift.y)
	split := min(4*values, len(payload))
	m.payload = payload[split:]
	m.whole, err = sparse.Values(payload[:split], values)
	return m, err
}
