package gossip

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/transport"
	"github.com/starling-learn/starling/internal/wire"
	"github.com/starling-learn/starling/sharing"
)

// arrival is a neighbour's model of this round.
type arrival struct {
	from  int
	frame *wire.Frame
}

// collect waits for round t's models, and returns them in order of sender, so that the order
// of arrival cannot change the bits. It also returns the furthest round of a neighbour that has left us behind.
func (p *peer) collect(ctx context.Context, t int, w *wiring) (received []arrival, reached int, err error) {
	// A peer that has been answered for can become due again, by coming back. So go round until none is.
	awaited := func(id int) bool { return p.inbox.awaits(id, t) }
	for i := 0; i >= 0; i = slices.IndexFunc(w.from[p.ID], awaited) {
		for _, id := range w.from[p.ID][i:] {
			if err := p.handleWhile(ctx, t, func() bool { return awaited(id) }); err != nil {
				return nil, 0, err
			}
		}
	}
	// A node that waits for nobody, as when all its peers are lost, must still hear of their return.
	if err := p.handleReady(ctx, t); err != nil {
		return nil, 0, err
	}
	for _, id := range w.from[p.ID] {
		f, ahead := p.inbox.take(id, t)
		if reached = max(reached, ahead); f != nil {
			received = append(received, arrival{id, f})
		} else {
			p.Missed++
		}
	}
	return received, reached, nil
}

func (p *peer) handleWhile(ctx context.Context, t int, waiting func() bool) error {
	for waiting() {
		e, err := p.Link.Receive(ctx)
		if err == nil {
			err = p.handle(t, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *peer) handleReady(ctx context.Context, t int) error {
	for e, ok := transport.Poll(p.Link); ok && ctx.Err() == nil; e, ok = transport.Poll(p.Link) {
		if err := p.handle(t, e); err != nil {
			return err
		}
	}
	return nil
}

// handle takes an event that comes after this node has sent its model of round t.
func (p *peer) handle(t int, e transport.Event) error {
	switch e.Kind {
	case transport.Lost:
		p.inbox.lose(e.From)
		return p.NoteLoss(t, e.From)
	case transport.Joined:
		if p.Tell(wire.Past, t, e.From); p.inbox.join(e.From) {
			return p.Note(t, "back", e.From, "")
		}
		return nil
	case transport.Rejected:
		p.inbox.excuse(e.From, t)
		return p.reject(t, e.From, e.Err)
	default:
		defer e.Frame.Release()
		return p.handleFrame(t, e.From, e.Frame)
	}
}

func (p *peer) handleFrame(t, from int, f *wire.Frame) error {
	switch f.Kind {
	case wire.Model:
		if !p.Topology.Linked(p.ID, from) {
			return p.NoteRejection(t, from, errors.New("it is not a neighbour"))
		}
		if err := p.inbox.deliver(from, f, t); err != nil {
			return p.reject(t, from, err)
		}
	case wire.At, wire.Past:
		p.inbox.locate(from, f.Round, f.Kind == wire.Past)
	case wire.Missed:
		p.Tell(wire.Past, t, from) // it may not know which round the frame was for
		if s, ok := p.strategy.(sharing.Resynchroniser); ok {
			s.Missed(from)
		}
	default:
		return p.NoteRejection(t, from, errors.New("it is not a gossip message"))
	}
	return nil
}

func (p *peer) reject(t, from int, reason error) error {
	p.Tell(wire.Missed, t, from)
	return p.NoteRejection(t, from, reason)
}

// catchUp returns the round to do next. After an absence that is the neighbours' round,
// and those who expect this node's models of the rounds between are told not to wait.
func (p *peer) catchUp(next, reached int) (int, error) {
	if reached <= next {
		return next, nil
	}
	expecting := p.Topology.Peers(p.ID, next)
	if p.Topology.Changes() {
		expecting = nil
		for t, everyone := next, p.Topology.First().Nodes()-1; t < reached && len(expecting) < everyone; t++ {
			expecting = slices.Compact(slices.Sorted(slices.Values(append(expecting, p.Topology.round(t).to[p.ID]...))))
		}
	}
	p.Tell(wire.At, reached, expecting...)
	p.Skipped += reached - next
	gap := fmt.Sprintf("rounds %d to %d", next+1, reached)
	p.Notify("skipped", fmt.Sprintf("%s was behind its neighbours, and skipped %s", p.Name(p.ID), gap))
	return reached, p.Note(next, "skipped", -1, gap)
}

func (p *peer) Answer(e transport.Event) {
	if e.Kind == transport.Joined || e.Kind == transport.Received && e.Frame.Kind == wire.Missed {
		p.Tell(wire.At, p.Machine.Rounds, e.From) // even if it stopped early: nothing more will come
	}
}
