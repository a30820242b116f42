// Package p2p links nodes over libp2p: one host per node, and one TCP+TLS stream per pair.
//
// A session on top of the stream numbers frames and keeps them until they are
// acknowledged, so that a broken connection is redialled and nothing is lost. Heartbeats
// on the same stream tell a slow peer from a dead one.
package p2p

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multiaddr"

	"github.com/starling-learn/starling/internal/transport"
	"github.com/starling-learn/starling/mapping"
)

// Place is where a node runs.
type Place struct{ Machine, Rank int }

// Options describes the whole run, and which part of it this process is.
type Options struct {
	// Secret is what every node's identity derives from.
	Secret []byte
	// Places is indexed by node id.
	Places  []Place
	Machine int
	// Addresses is indexed by machine. If it is empty, all nodes are here, on free ports of 127.0.0.1.
	Addresses []mapping.Address
	// Listen is the host or host:first_port to bind, if not this machine's address.
	Listen string

	// Linked says which nodes may exchange frames.
	Linked func(a, b int) bool
	// IdleLinks, if above 0, says that peers change. Either end may then ask for a link, and
	// a node with more links than this closes those that neither end uses.
	IdleLinks int
	// Gone, if set, reports machines that are known to be silent, so that a new link to one need not time out.
	Gone func(machine int) bool

	Timeout    time.Duration
	MaxPayload int
}

// Network is the libp2p hosts of one machine's nodes.
type Network struct {
	options   Options
	ids       []peer.ID
	nodes     map[peer.ID]int
	leaders   map[int]int // each machine's node of rank 0
	endpoints map[int]*endpoint
	copies    copies

	ctx      context.Context
	stop     context.CancelFunc
	mu       sync.RWMutex // held to start a worker, and exclusively to stop
	workers  sync.WaitGroup
	watching atomic.Bool
}

// Listen binds this machine's ports. No link is made or accepted before Start.
func Listen(o Options) (*Network, error) {
	n := &Network{options: o, nodes: map[peer.ID]int{}, leaders: map[int]int{}, endpoints: map[int]*endpoint{}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	for id, place := range o.Places {
		peerID, err := peer.IDFromPrivateKey(identity(o.Secret, place))
		if err != nil {
			return nil, err
		}
		n.ids, n.nodes[peerID] = append(n.ids, peerID), id
		if place.Rank == 0 {
			n.leaders[place.Machine] = id
		}
	}
	bind, err := o.bindAddress()
	if err != nil {
		return nil, err
	}
	for id, place := range o.Places {
		if place.Machine != o.Machine {
			continue
		}
		h, err := n.newHost(id, bind)
		if err != nil {
			return nil, errors.Join(err, n.Close())
		}
		n.endpoints[id] = newEndpoint(n, id, h)
	}
	return n, nil
}

// Link returns the link of a node on this machine.
func (n *Network) Link(id int) transport.Link { return n.endpoints[id] }

// Start lets the nodes dial and accept links.
func (n *Network) Start() {
	for _, e := range n.endpoints {
		e.accept()
	}
	n.spawn(n.keepTime)
}

// Connected waits until every link that is in use is up.
func (n *Network) Connected(ctx context.Context) error {
	for _, e := range n.endpoints {
		var missing *session
		err := e.changed.Until(ctx, func() bool {
			missing = e.find(func(s *session) bool { return s.wanted && s.stream == nil })
			return missing == nil
		})
		if err != nil {
			return fmt.Errorf("node %d has no link to node %d%s", e.id, missing.peer, missing.trouble())
		}
	}
	return nil
}

// Watch starts to report silent peers as lost. Until then they may be still starting.
func (n *Network) Watch() { n.watching.Store(true) }

// Close ends all links at once, and frees the ports.
func (n *Network) Close() error {
	n.mu.Lock()
	n.stop()
	n.mu.Unlock()
	var err error
	for _, e := range n.endpoints {
		err = errors.Join(err, e.host.Close())
	}
	n.workers.Wait()
	return err
}

// spawn runs work unless the network is closed, and has Close wait for it.
func (n *Network) spawn(work func()) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if n.ctx.Err() == nil {
		n.workers.Go(work)
	}
}

// keepTime drives the heartbeats. Silence is counted in ticks and not by the clock, so a
// process that was itself suspended does not wake to find all its peers dead.
func (n *Network) keepTime() {
	for {
		select {
		case <-time.After(n.options.Timeout / ticksPerTimeout):
		case <-n.ctx.Done():
			return
		}
		for _, e := range n.endpoints {
			for _, s := range e.activeSessions() {
				s.tick()
			}
		}
	}
}

// address returns where to dial a node.
func (n *Network) address(id int) (multiaddr.Multiaddr, error) {
	if e, here := n.endpoints[id]; here {
		return e.localAddress()
	}
	place := n.options.Places[id]
	machine := n.options.Addresses[place.Machine]
	return tcpAddress(machine.Host, machine.FirstPort+place.Rank)
}

// betweenLeaders reports whether two nodes' connection also carries the cluster's own traffic.
func (n *Network) betweenLeaders(a, b int) bool {
	return n.options.Places[a].Rank == 0 && n.options.Places[b].Rank == 0
}

// Leader returns the host that speaks for this machine. The other machines' leaders may connect to it.
func (n *Network) Leader() host.Host { return n.endpoints[n.leaders[n.options.Machine]].host }

// MachineOf returns the machine whose node has a peer id.
func (n *Network) MachineOf(id peer.ID) (int, bool) {
	node, known := n.nodes[id]
	return n.options.Places[node].Machine, known
}

// DialLeader connects this machine's leader to another's, and returns that one's id.
func (n *Network) DialLeader(ctx context.Context, machine int) (peer.ID, error) {
	return n.ids[n.leaders[machine]], n.endpoints[n.leaders[n.options.Machine]].dial(ctx, n.leaders[machine])
}
