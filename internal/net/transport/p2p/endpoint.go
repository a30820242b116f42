package p2p

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/mapping"
)

// The node with the lower id opens a pair's stream. The other one can knock to ask for it.
var (
	linkProtocol  = protocol.ID(fmt.Sprint("/starling/link/", wire.Version))
	knockProtocol = protocol.ID(fmt.Sprint("/starling/knock/", wire.Version))
)

// endpoint is one node's host and sessions. It implements transport.Link.
type endpoint struct {
	*transport.Mailbox
	network *Network
	id      int
	host    *peerHost
	changed transport.Signal // a session connected, or emptied its queue
	started chan struct{}

	mu       sync.Mutex // taken after a session's, never before
	sessions map[int]*session
	active   map[*session]bool
	used     []int
}

func newEndpoint(n *Network, id int) (e *endpoint, err error) {
	e = &endpoint{
		Mailbox: transport.NewMailbox(), network: n, id: id, changed: transport.NewSignal(),
		started: make(chan struct{}), sessions: map[int]*session{}, active: map[*session]bool{},
	}
	e.host, err = n.newHost(n.options.Places[id], e.admit)
	return e, err
}

// admit returns the meter of a host that may connect, or nil. Those are the node's own peers, and
// for a machine's first node, the other machines' first nodes and the hosts that dial for the mesh.
func (e *endpoint) admit(remote peer.ID) *meter {
	n := e.network
	if other, isNode := n.nodes[remote]; isNode && n.options.Linked(e.id, other) {
		return &e.session(other).meter
	}
	place, known := n.places[remote]
	if known && n.options.Places[e.id].Rank == 0 && (place.Rank == 0 || place.Rank == meshRank) {
		return &n.machines[place.Machine].answered
	}
	return nil
}

func (e *endpoint) listen(bind mapping.Address) error {
	rank := e.network.options.Places[e.id].Rank
	if bind.FirstPort == 0 {
		rank = 0 // any port will do
	}
	address, err := tcpAddress(bind.Host, bind.FirstPort+rank)
	if err == nil {
		err = e.host.swarm.AddListenAddr(address) // Listen would keep only the text of the error
	}
	if err != nil {
		return listenError(err, e.id, bind.Of(rank))
	}
	return nil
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
	if e.network.endpoints[to] != nil {
		e.network.copies.merge(e.id, f.Hold()).Release()
	}
	e.session(to).send(f)
}

func (e *endpoint) Flush(ctx context.Context) error {
	sending := func(s *session) bool { return len(s.queue) > 0 }
	return e.changed.Until(ctx, func() bool { return e.find(sending) == nil })
}

// accept starts to take streams: links from the peers with lower ids, and knocks from those with higher ones.
func (e *endpoint) accept() {
	handle := func(id protocol.ID, fromLower bool, do func(*session, network.Stream)) {
		e.host.SetStreamHandler(id, func(stream network.Stream) {
			peer, isNode := e.network.nodes[stream.Conn().RemotePeer()]
			if !isNode || !e.network.options.Linked(e.id, peer) || (peer < e.id) != fromLower {
				_ = stream.Conn().Close()
				return
			}
			do(e.session(peer), stream)
		})
	}
	handle(linkProtocol, true, (*session).offer)
	handle(knockProtocol, false, (*session).knocked)
	close(e.started)
}

func (e *endpoint) open(ctx context.Context, peer int, id protocol.ID) (network.Stream, error) {
	address, err := e.network.address(peer)
	if err != nil {
		return nil, err
	}
	return e.host.open(ctx, e.network.ids[peer], address, id)
}

// hangUp closes every connection to a peer.
func (e *endpoint) hangUp(peer int) { _ = e.host.Network().ClosePeer(e.network.ids[peer]) }
