// Package p2p links nodes over libp2p: one host per node, and one TCP+TLS stream per pair.
//
// A session on top of the stream numbers frames and keeps them until they are
// acknowledged, so that a broken connection is redialled and goes on from where it was cut.
// Any bytes from a peer show that it is alive, and heartbeats make sure that there are some.
//
// The machines' own questions and answers travel on the mesh, which has connections of its own.
package p2p

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multiaddr"

	"github.com/starling-learn/starling/internal/net/transport"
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
	// Judge gives the verdict on another machine, and nil means Present. It is called with no lock held.
	Judge func(machine int) transport.Verdict

	Timeout    time.Duration
	MaxPayload int
}

// Network is the libp2p hosts of one machine. It implements transport.Network.
type Network struct {
	options   Options
	ids       []peer.ID // by node
	nodes     map[peer.ID]int
	places    map[peer.ID]Place // of the nodes, and of the hosts that dial for the mesh
	machines  []*machine
	endpoints map[int]*endpoint
	copies    copies
	moved     atomic.Int64

	first   *peerHost // of this machine's node of rank 0, which answers on the mesh
	dialler *peerHost // asks on the mesh; nil if there is no other machine
	reply   atomic.Pointer[func(machine int, request []byte) []byte]

	ctx      context.Context
	stop     context.CancelFunc
	mu       sync.RWMutex // held to start a worker, and exclusively to stop
	workers  sync.WaitGroup
	watching atomic.Bool
}

var _ transport.Network = (*Network)(nil)

// Listen binds this machine's ports. No link is made or accepted before Start.
func Listen(o Options) (*Network, error) {
	n := &Network{options: o, nodes: map[peer.ID]int{}, places: map[peer.ID]Place{}, endpoints: map[int]*endpoint{}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	for id, place := range o.Places {
		n.ids = append(n.ids, n.introduce(place))
		n.nodes[n.ids[id]] = id
	}
	for number := range max(1, len(o.Addresses)) {
		m := &machine{first: n.introduce(Place{number, 0}), turn: make(chan struct{}, 1)}
		m.asked.machine = m
		m.answered.machine = m
		n.machines = append(n.machines, m)
		n.introduce(Place{number, meshRank})
	}
	if err := n.startHosts(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// introduce makes the host at a place known, and returns its id.
func (n *Network) introduce(place Place) peer.ID {
	id, err := peer.IDFromPrivateKey(identity(n.options.Secret, place))
	if err != nil {
		panic(err) // every Ed25519 key has an id
	}
	n.places[id] = place
	return id
}

func (n *Network) startHosts() error {
	bind, err := n.options.bindAddress()
	if err != nil {
		return err
	}
	for id, place := range n.options.Places {
		if place.Machine != n.options.Machine {
			continue
		}
		e, err := newEndpoint(n, id)
		if err != nil {
			return fmt.Errorf("starting node %d's host: %w", id, err)
		}
		n.endpoints[id] = e
		if place.Rank == 0 {
			n.first = e.host
		}
	}
	if len(n.machines) > 1 {
		if err := n.startMesh(); err != nil {
			return err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(n.endpoints)) {
		if err := n.endpoints[id].listen(bind); err != nil {
			return err
		}
	}
	return nil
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

// Connected waits until every link that is in use is up, apart from those to machines that are judged Gone.
func (n *Network) Connected(ctx context.Context) error {
	for _, e := range n.endpoints {
		var missing *session
		err := e.changed.Until(ctx, func() bool {
			verdicts := n.verdicts()
			missing = e.find(func(s *session) bool {
				return s.wanted && s.stream == nil && verdicts[s.machine] != transport.Gone
			})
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
	if n.dialler != nil {
		err = errors.Join(err, n.dialler.Close())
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

// judge returns the verdict on a machine.
func (n *Network) judge(machine int) transport.Verdict {
	if machine == n.options.Machine || n.options.Judge == nil {
		return transport.Present
	}
	return n.options.Judge(machine)
}

func (n *Network) verdicts() []transport.Verdict {
	verdicts := make([]transport.Verdict, len(n.machines))
	for machine := range verdicts {
		verdicts[machine] = n.judge(machine)
	}
	return verdicts
}

// keepTime drives the heartbeats of all sessions, so nothing that it calls may wait for the network.
func (n *Network) keepTime() {
	for {
		select {
		case <-time.After(n.options.tick()):
		case <-n.ctx.Done():
			return
		}
		verdicts := n.verdicts()
		for _, e := range n.endpoints {
			for _, s := range e.activeSessions() {
				s.tick(verdicts[s.machine])
			}
			e.changed.Raise() // a new verdict may be all that Connected waits for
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

// firstAddress returns where to dial a machine's first node.
func (n *Network) firstAddress(machine int) (multiaddr.Multiaddr, error) {
	address := n.options.Addresses[machine]
	return tcpAddress(address.Host, address.FirstPort)
}
