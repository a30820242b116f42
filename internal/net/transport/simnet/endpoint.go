package simnet

import (
	"context"
	"slices"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// endpoint is one node's end of its links. It implements transport.Link.
type endpoint struct {
	process  *process
	id       int
	mailbox  *transport.Mailbox
	changed  transport.Signal // a session connected, emptied its queue, or was judged Gone
	sessions []*session       // in order of first use; guarded by the world's lock
}

func newEndpoint(p *process, id int) *endpoint {
	return &endpoint{process: p, id: id, mailbox: transport.NewMailbox(), changed: transport.NewSignal()}
}

func (e *endpoint) Use(peers []int) {
	verdicts := e.process.verdicts()
	e.process.world.mu.Lock()
	defer e.process.world.mu.Unlock()
	for _, s := range e.sessions {
		if !slices.Contains(peers, s.peer) {
			s.wanted = false
		}
	}
	for _, peer := range peers {
		s := e.session(peer)
		s.want(verdicts[s.machine])
	}
}

func (e *endpoint) Send(to int, f *wire.Frame) {
	e.process.world.mu.Lock()
	defer e.process.world.mu.Unlock()
	e.session(to).send(f)
}

func (e *endpoint) Receive(ctx context.Context) (transport.Event, error) {
	defer e.process.waitWhileFrozen()
	return e.mailbox.Receive(ctx)
}

func (e *endpoint) Flush(ctx context.Context) error {
	defer e.process.waitWhileFrozen()
	return e.changed.Until(ctx, func() bool {
		return e.find(func(s *session) bool { return len(s.queue) > 0 }) == nil
	})
}

// session returns the node's session with a peer, and makes it if need be. The caller holds the lock.
func (e *endpoint) session(peer int) *session {
	for _, s := range e.sessions {
		if s.peer == peer {
			return s
		}
	}
	s := newSession(e, peer)
	e.sessions = append(e.sessions, s)
	return s
}

// find returns a session that matches, or nil. It calls match under the lock.
func (e *endpoint) find(match func(*session) bool) *session {
	e.process.world.mu.Lock()
	defer e.process.world.mu.Unlock()
	if i := slices.IndexFunc(e.sessions, match); i >= 0 {
		return e.sessions[i]
	}
	return nil
}

// crowded reports whether the node has more links open than IdleLinks allows. The caller holds the lock.
func (e *endpoint) crowded() bool {
	open := 0
	for _, s := range e.sessions {
		if s.connected() {
			open++
		}
	}
	return e.process.IdleLinks > 0 && open > e.process.IdleLinks
}
