package p2p

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// endpoint is one node's sessions. It implements transport.Link.
type endpoint struct {
	*transport.Mailbox
	network *Network
	id      int
	changed transport.Signal // a session connected, or emptied its queue
	started chan struct{}

	mu       sync.Mutex // taken after a session's, never before
	sessions map[int]*session
	active   map[*session]bool
	used     []int
}

func newEndpoint(n *Network, id int) *endpoint {
	return &endpoint{
		Mailbox: transport.NewMailbox(), network: n, id: id, changed: transport.NewSignal(),
		started: make(chan struct{}), sessions: map[int]*session{}, active: map[*session]bool{},
	}
}

func (e *endpoint) session(peer int) *session {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sessions[peer] == nil {
		e.sessions[peer] = newSession(e, peer)
	}
	return e.sessions[peer]
}

func (e *endpoint) setActive(s *session, active bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if active {
		e.active[s] = true
	} else {
		delete(e.active, s)
	}
}

func (e *endpoint) activeSessions() []*session {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.active))
}

func (e *endpoint) activeCount() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.active)
}

// find returns an active session that matches, or nil. It calls match with the session locked.
func (e *endpoint) find(match func(*session) bool) *session {
	for _, s := range e.activeSessions() {
		s.mu.Lock()
		found := match(s)
		s.mu.Unlock()
		if found {
			return s
		}
	}
	return nil
}

func (e *endpoint) Use(peers []int) {
	peers = slices.Sorted(slices.Values(peers))
	e.mu.Lock()
	before := e.used
	e.used = peers
	e.mu.Unlock()
	for _, peer := range peers {
		e.session(peer).want(true)
	}
	for _, peer := range before {
		if _, still := slices.BinarySearch(peers, peer); !still {
			e.session(peer).want(false)
		}
	}
	limit := e.network.options.IdleLinks
	if limit > 0 && e.activeCount() > limit {
		for _, s := range e.activeSessions() {
			s.wake.Raise() // those that are idle will close
		}
	}
}

func (e *endpoint) Send(to int, f *wire.Frame) {
	local := e.network.endpoints[to]
	if local != nil && e.network.options.Shortcut {
		local.Put(transport.Event{From: e.id, Frame: f.Hold()})
		return
	}
	if local != nil {
		e.network.copies.merge(e.id, f.Hold()).Release()
	}
	e.session(to).send(f)
}

func (e *endpoint) Flush(ctx context.Context) error {
	sending := func(s *session) bool { return len(s.queue) > 0 }
	return e.changed.Until(ctx, func() bool { return e.find(sending) == nil })
}
