// Package p2p links nodes over libp2p. A carrier gives each pair a pipe, which is a stream under TLS.
//
// A session on top of the pipe numbers frames and keeps them until they are
// acknowledged, so that a broken connection is redialled and goes on from where it was cut.
// Any bytes from a peer show that it is alive, and heartbeats make sure that there are some.
//
// The machines' own questions and answers travel on the mesh, which has connections of its own.
package p2p

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"

	"github.com/starling-learn/starling/internal/net/roster"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/mapping"
)

// Place is where a node runs.
type Place struct{ Machine, Rank int }

// Options describes the whole run, and which part of it this process is.
type Options struct {
	// Places is indexed by node id.
	Places  []Place
	Machine int
	// Listen is the host or host:first_port to bind, if not this machine's address. A site may give a URL too.
	Listen string

	// Secret is what every node's identity derives from, unless there are Sites.
	Secret []byte
	// Addresses is indexed by machine. Without it and Sites, all nodes are here, on free ports of 127.0.0.1.
	Addresses []mapping.Address

	// Sites, if there are any, are the machines, and Key is this one's.
	Sites roster.Roster
	Key   crypto.PrivKey
	// DialOnly keeps a site from listening on its address.
	DialOnly bool

	// Linked says which nodes may exchange frames.
	Linked func(a, b int) bool
	// IdleLinks, if above 0, says that peers change. Either end may then ask for a link, and
	// a node with more links than this closes those that neither end uses.
	IdleLinks int
	// Shortcut hands frames between this machine's own nodes over in memory. Nodes that never wait need that:
	// with short rounds, they would keep the cores from the sockets, and most of their messages would never be sent.
	Shortcut bool
	// Judge gives the verdict on another machine, and nil means Present. It is called with no lock held.
	Judge func(machine int) transport.Verdict

	Timeout    time.Duration
	MaxPayload int
}

// Network is one machine's sessions and its end of the mesh. It implements transport.Network.
type Network struct {
	options   Options
	carrier   carrier
	machines  []*machine
	endpoints map[int]*endpoint
	copies    copies
	moved     atomic.Int64
	reply     atomic.Pointer[func(machine int, request []byte) []byte]

	ctx      context.Context
	stop     context.CancelFunc
	mu       sync.RWMutex // held to start a worker, and exclusively to stop
	workers  sync.WaitGroup
	watching atomic.Bool
}

var _ transport.Network = (*Network)(nil)

// Listen binds this machine's ports. No link is made or accepted before Start.
func Listen(o Options) (*Network, error) {
	n := &Network{options: o, endpoints: map[int]*endpoint{}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	for range max(1, len(o.Addresses), len(o.Sites)) {
		m := &machine{turn: make(chan struct{}, 1)}
		m.asked.machine = m
		m.answered.machine = m
		n.machines = append(n.machines, m)
	}
	for id, place := range o.Places {
		if place.Machine == o.Machine {
			n.endpoints[id] = newEndpoint(n, id)
		}
	}
	if len(o.Sites) > 0 {
		n.carrier = &gateway{Network: n}
	} else {
		n.carrier = newNodeHosts(n)
	}
	if err := n.carrier.start(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// Link returns the link of a node on this machine.
func (n *Network) Link(id int) transport.Link { return n.endpoints[id] }

// Start lets the nodes dial and accept links.
func (n *Network) Start() {
	n.carrier.acceptLinks()
	for _, e := range n.endpoints {
		close(e.started)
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
	err := n.carrier.close()
	n.workers.Wait()
	return err
}

// spawn runs work unless the network is closed, and has Close wait for it.
func (n *Network) spawn(work func()) (started bool) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if n.ctx.Err() != nil {
		return false
	}
	n.workers.Go(work)
	return true
}

// mayCall reports whether one node may open a link to another, or knock there.
// The node with the lower id opens a pair's pipe, and the other one can knock to ask for it.
func (n *Network) mayCall(from, to int, knocks bool) bool {
	return n.options.Linked(from, to) && (from > to) == knocks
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
