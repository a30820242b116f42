package gossip

import (
	"errors"
	"slices"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/sharing"
)

// sendWindow is how many of a node's models may be on their way to one neighbour. That bounds the backlog of a slow
// link or a frozen receiver. One would leave a link idle while the answer travels, and more would only arrive staler.
const sendWindow = 2

// neighbour is what a peer without the barrier knows of another.
type neighbour struct {
	untaken  int // the models sent to it that it has not said it has taken
	lost     bool
	mergedAt int // this node's age when it last merged a model of that one

	// latest is its newest model, unless that has been merged. frame holds its memory, if it is a view.
	latest *message
	frame  *wire.Frame
	// ended is set if that model is of its last round. It then counts in every merge,
	// or a slow node would spend the rest of its rounds drifting towards its own data.
	ended bool
}

func (n *neighbour) keep(m *message, f *wire.Frame) {
	if n.frame != nil {
		n.frame.Release()
	}
	n.latest = m
	n.frame = f
}

// unmerged returns the models that the next merge would take, in order of sender.
func (a *asyncPeer) unmerged() (messages []message) {
	for _, id := range a.wiring.from[a.ID] {
		if m := a.neighbours[id].latest; m != nil {
			messages = append(messages, *m)
		}
	}
	return messages
}

func (a *asyncPeer) markMerged() {
	for _, n := range a.neighbours {
		if n.latest != nil && !n.ended {
			n.mergedAt = a.age
			n.keep(nil, nil)
		}
	}
}

// receivers returns the neighbours to send round t's model to. The last round's goes out whatever the window.
func (a *asyncPeer) receivers(t int) []int {
	if a.Away(a.ID) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.wiring.to[a.ID]), func(id int) bool {
		n := a.neighbours[id]
		return n.lost || n.untaken >= sendWindow && t+1 < a.Machine.Rounds || a.Away(id)
	})
}

// forgetLinks is for a resume without the frames that were on their way. The neighbours have gone back to
// checkpoints of other moments than this node's, so nothing is known of what they have.
func (a *asyncPeer) forgetLinks() {
	for id, n := range a.neighbours {
		n.untaken = 0
		a.distrust(id)
	}
}

// distrust makes the next message to a neighbour one that builds on nothing.
func (a *asyncPeer) distrust(id int) {
	if s, ok := a.strategy.(sharing.Resynchroniser); ok && a.journal == nil {
		s.Missed(id)
	}
	a.journal.distrust(id)
}

// takeReady takes the events that have come already. The window bounds how many there can be.
func (a *asyncPeer) takeReady() error {
	for range 4 * (sendWindow + 1) * len(a.neighbours) { // even from a neighbour that does not heed it
		e, ready := transport.Poll(a.Link)
		if !ready {
			break
		}
		if err := a.take(e); err != nil {
			return err
		}
	}
	return nil
}

// take handles an event. It may run while the node trains, and so does not touch the model.
func (a *asyncPeer) take(e transport.Event) error {
	if e.Frame != nil {
		defer e.Frame.Release()
	}
	t := a.Totals.Rounds
	n := a.neighbours[e.From]
	switch {
	case n == nil:
		return a.NoteRejection(t, e.From, errors.New("it is not a neighbour"))
	case e.Kind == transport.Lost:
		n.lost = true
		if n.ended {
			return nil
		}
		a.Missed++
		return a.NoteLoss(t, e.From)
	case e.Kind == transport.Joined:
		n.untaken = 0 // any answers may have been dropped
		if !n.lost {
			return nil
		}
		n.lost = false
		a.distrust(e.From)
		return a.Note(t, "back", e.From, "")
	case e.Kind == transport.Rejected:
		a.Tell(wire.Taken, t, e.From)
		return a.miss(t, e.From, e.Err)
	}
	switch e.Frame.Kind {
	case wire.Model:
		a.Tell(wire.Taken, t, e.From)
		return a.takeModel(t, arrival{e.From, e.Frame})
	case wire.Dropped:
		a.Tell(wire.Taken, t, e.From)
		a.Missed++
	case wire.Taken:
		n.untaken = max(0, n.untaken-1)
	case wire.Missed:
		a.distrust(e.From)
	default:
		return a.NoteRejection(t, e.From, errors.New("it is not a message of gossip without the barrier"))
	}
	return nil
}

// takeModel decodes a model at once, since one that is never merged may still be needed to read the next.
func (a *asyncPeer) takeModel(t int, r arrival) error {
	if !has(a.wiring.from[a.ID], r.from) {
		return a.NoteRejection(t, r.from, errors.New("it does not send to this node"))
	}
	m, err := a.read(r, a.wiring)
	if err != nil {
		return a.miss(t, r.from, err)
	}
	a.guard.remember(m)
	n := a.neighbours[r.from]
	n.keep(&m, r.frame.Hold())
	n.ended = r.frame.Round+1 >= a.Machine.Rounds
	return nil
}

// Answer implements role.Role. A neighbour that has restarted needs this node's last model again.
func (a *asyncPeer) Answer(e transport.Event) {
	asks := e.Kind == transport.Joined || e.Frame != nil && e.Frame.Kind == wire.Missed
	if asks && a.Totals.Rounds == a.Machine.Rounds && has(a.wiring.to[a.ID], e.From) {
		a.distrust(e.From)
		_ = a.share(a.Totals.Rounds-1, a.wiring, []int{e.From}) // its own results are saved, whatever comes of this
	}
}
