package gossip

import (
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/net/wire"
)

// inbox keeps the frames that have come early, and knows who is still worth waiting for.
// It does no I/O. In its methods, now is the round that its node is in.
//
// A link delivers in order, so a frame of one round shows that none of an earlier round will follow.
// Only frames within the window of a peer's newest are kept, which bounds the memory.
type inbox struct {
	rounds int // in the whole run
	window int // how far ahead a peer can be without having been away from us
	peers  map[int]*peerState
}

// peerState is what an inbox knows of one peer.
type peerState struct {
	at      int  // the round that it is in
	next    int  // it will send nothing for earlier rounds
	excused int  // earlier rounds are not waited for, because a frame was unreadable
	open    bool // frames may have been dropped, so its next one can be for any round
	lost    bool
	held    []*wire.Frame // in rising order of round
}

func newInbox(rounds, window int) *inbox {
	return &inbox{rounds: rounds, window: window, peers: map[int]*peerState{}}
}

func (b *inbox) peer(id int) *peerState {
	if b.peers[id] == nil {
		b.peers[id] = new(peerState)
	}
	return b.peers[id]
}

// lose stops the waiting for a peer, until it joins again.
func (b *inbox) lose(id int) { b.peer(id).lost = true }

// join reports whether the peer had been lost.
func (b *inbox) join(id int) (wasLost bool) {
	p := b.peer(id)
	wasLost = p.lost
	p.lost = false
	p.open = true
	return wasLost
}

// locate takes a peer's word that it is in a round, and whether it has already sent for it.
func (b *inbox) locate(id, round int, sent bool) {
	p := b.peer(id)
	p.at = round
	p.next = round
	p.open = false
	if sent {
		p.next++
	}
}

// end takes a peer's word that it has stopped after so many rounds.
func (b *inbox) end(id, round int) {
	b.locate(id, round, false)
	b.peer(id).next = b.rounds
}

// excuse counts an unusable frame as the one that the peer owed us next.
func (b *inbox) excuse(id, now int) {
	p := b.peer(id)
	owed := max(p.excused, p.next, now)
	p.excused = min(owed+1, now+2) // however many are bad, no round after the next is given up
}

// deliver takes a peer's model, or says why not. It holds the frame if it keeps it.
func (b *inbox) deliver(id int, f *wire.Frame, now int) error {
	p := b.peer(id)
	switch {
	case f.Round >= b.rounds || !p.open && f.Round > max(p.next, now+b.window):
		b.excuse(id, now)
		return fmt.Errorf("it is for round %d, far in the future", f.Round+1)
	case !p.open && f.Round < p.next:
		return errors.New("it is a repeat")
	}
	b.locate(id, f.Round, true)
	oldest := max(now, f.Round-b.window)
	// What is held for this round or later is from before the peer restarted.
	p.drop(func(held *wire.Frame) bool { return held.Round < oldest || held.Round >= f.Round })
	if f.Round >= now {
		p.held = append(p.held, f.Hold())
	}
	return nil
}

func (p *peerState) drop(unwanted func(*wire.Frame) bool) {
	p.held = slices.DeleteFunc(p.held, func(f *wire.Frame) bool {
		if !unwanted(f) {
			return false
		}
		f.Release()
		return true
	})
}

func (p *peerState) find(round int) int {
	return slices.IndexFunc(p.held, func(f *wire.Frame) bool { return f.Round == round })
}

// peek returns a peer's model of this round, or nil, and keeps it.
func (b *inbox) peek(id, now int) *wire.Frame {
	p := b.peer(id)
	if i := p.find(now); i >= 0 {
		return p.held[i]
	}
	return nil
}

// awaits reports whether a peer's model of this round can still come.
func (b *inbox) awaits(id, now int) bool {
	p := b.peer(id)
	return !p.lost && p.next <= now && p.excused <= now && p.find(now) < 0
}

// take hands over a peer's model of this round. If there is none, because the peer went on
// without us, it returns the round that the peer has reached.
func (b *inbox) take(id, now int) (f *wire.Frame, reached int) {
	p := b.peer(id)
	if i := p.find(now); i >= 0 {
		f = p.held[i].Hold()
	} else if !p.lost {
		reached = p.at
	}
	p.drop(func(held *wire.Frame) bool { return held.Round <= now })
	return f, reached
}
