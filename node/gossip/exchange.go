package gossip

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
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
	if waiting := p.Topology.passedOver(p.ID, w); len(waiting) > 0 {
		p.Tell(wire.Past, t, waiting...)
	}
	awaited := p.Topology.awaited(p.ID, w)
	// Under a hurried stop, the round ends with the models that have come.
	if err := p.awaitModels(ctx, t, awaited); err != nil && !errors.Is(err, role.ErrHurried) {
		return nil, 0, err
	}
	// A node that waits for nobody, as when all its peers are lost, must still hear of their return.
	if err := p.handleReady(ctx, t); err != nil {
		return nil, 0, err
	}
	var claims []int
	for _, id := range awaited {
		f, ahead := p.inbox.take(id, t)
		if ahead > t+1 {
			claims = append(claims, ahead)
		}
		sends := has(w.from[p.ID], id)
		switch {
		case sends && f != nil:
			received = append(received, arrival{id, f})
		case sends:
			p.Missed++
		case f != nil:
			f.Release()
			if err := p.NoteRejection(t, id, errors.New("it does not send to this node in this round")); err != nil {
				return nil, 0, err
			}
		}
	}
	return received, p.believedRound(claims), nil
}

// paceInterval is how often a node that is too far ahead looks whether it still is.
const paceInterval = 100 * time.Millisecond

// keepPace waits before round t while this node lacks a neighbour to hold it back, and is ahead of the rest.
// It goes on handling events, as the rest may need an answer to get on.
func (p *peer) keepPace(ctx context.Context, t int, w *wiring) error {
	lost := func(id int) bool { return p.inbox.peer(id).lost }
	loose := func() bool { return p.Topology.paced || slices.ContainsFunc(p.Topology.awaited(p.ID, w), lost) }
	for p.Virtual == nil && loose() && p.Control.Ahead(t) { // the virtual clock sets the pace by itself
		err := p.handleNext(ctx, t, p.Now().Add(paceInterval))
		if errors.Is(err, role.ErrHurried) {
			return nil
		}
		if err != nil && !errors.Is(err, role.ErrDeadline) {
			return err
		}
	}
	return nil
}

// awaitModels handles events until no sender's model of round t can still come.
// A sender that was lost is awaited again if it comes back, so the list is gone through until none is.
func (p *peer) awaitModels(ctx context.Context, t int, senders []int) error {
	awaited := func(id int) bool { return p.inbox.awaits(id, t) }
	for slices.ContainsFunc(senders, awaited) {
		for _, id := range senders {
			for awaited(id) {
				if err := p.handleNext(ctx, t, time.Time{}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// handleNext waits for one event, until a deadline unless that is zero, and handles it.
func (p *peer) handleNext(ctx context.Context, t int, deadline time.Time) error {
	e, err := p.Receive(ctx, deadline)
	if err != nil {
		return err
	}
	return p.handle(t, e)
}

// handleReady handles the events that have come already.
func (p *peer) handleReady(ctx context.Context, t int) error {
	for ctx.Err() == nil {
		e, ready := transport.Poll(p.Link)
		if !ready {
			break
		}
		if err := p.handle(t, e); err != nil {
			return err
		}
	}
	return nil
}

// handle takes an event that comes in round t.
func (p *peer) handle(t int, e transport.Event) error {
	switch e.Kind {
	case transport.Lost:
		p.inbox.lose(e.From)
		p.updateSearch(e)
		return p.NoteLoss(t, e.From)
	case transport.Joined:
		p.tellPosition(t, e.From)
		p.updateSearch(e)
		wasLost := p.inbox.join(e.From)
		if wasLost {
			return p.Note(t, "back", e.From, "")
		}
		return nil
	case transport.Rejected:
		p.inbox.excuse(e.From, t)
		p.excuseCopy(e.From)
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
	case wire.At, wire.Past, wire.Dropped:
		p.inbox.locate(from, f.Round, f.Kind != wire.At)
	case wire.End:
		p.inbox.end(from, f.Round)
	case wire.Want:
		p.takeWant(t, from, f.Header)
	case wire.Copy:
		return p.takeCopy(t, from, f)
	case wire.Missed:
		p.tellPosition(t, from) // it may not know which round the frame was for
		// Before it has shared, the strategy may not be told. The peer will reject the next message too, and say so.
		if s, ok := p.strategy.(sharing.Resynchroniser); ok && p.shared {
			s.Missed(from)
		}
	default:
		return p.NoteRejection(t, from, errors.New("it is not a gossip message"))
	}
	return nil
}

// reject counts a bad frame, and tells its sender, whose strategy may have relied on its arrival.
func (p *peer) reject(t, from int, reason error) error {
	p.Tell(wire.Missed, t, from)
	return p.NoteRejection(t, from, reason)
}

// tellPosition tells a peer which of this node's models it can still expect, in round t.
func (p *peer) tellPosition(t, to int) {
	if p.shared {
		p.Tell(wire.Past, t, to)
	} else {
		p.Tell(wire.At, t, to)
	}
}

// signOff settles with the peers at the end of Run. After a stop, some may go on to a later round.
func (p *peer) signOff() {
	t := p.Totals.Rounds
	p.sendCopy(t, slices.Collect(maps.Keys(p.wants))...)
	if t < p.Machine.Rounds {
		p.Tell(wire.End, t, p.Topology.Peers(p.ID, t)...)
	}
}

// Answer implements role.Role. Whoever may still wait for this node is told that it has ended, or given its model.
func (p *peer) Answer(e transport.Event) {
	t := p.Totals.Rounds
	switch {
	case e.Kind == transport.Joined:
		p.Tell(wire.End, t, e.From)
	case e.Frame == nil:
	case e.Frame.Kind == wire.Want:
		p.sendCopy(t, e.From)
	case e.Frame.Kind == wire.Missed, e.Frame.Kind == wire.Model && e.Frame.Round >= t:
		p.Tell(wire.End, t, e.From)
	}
}
