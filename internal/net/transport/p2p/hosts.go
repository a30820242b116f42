package p2p

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multiaddr"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/mapping"
)

var (
	linkProtocol  = protocol.ID(fmt.Sprint("/starling/link/", wire.Version))
	knockProtocol = protocol.ID(fmt.Sprint("/starling/knock/", wire.Version))
	meshProtocol  = protocol.ID(fmt.Sprint("/starling/mesh/", wire.Version))
)

// meshRank is the rank from which the identity of a machine's dialling host derives.
const meshRank = -1

// nodeHosts is the carrier of machines that share a secret. Every node has a host, and every pipe a connection.
// For the mesh, each machine has one more host, which only dials the other machines' first nodes.
type nodeHosts struct {
	*Network
	ids    []peer.ID // by node
	firsts []peer.ID // by machine: its node of rank 0
	nodes  map[peer.ID]int
	places map[peer.ID]Place // of the nodes, and of the hosts that dial for the mesh

	hosts   map[int]*peerHost // of this machine's nodes
	first   *peerHost
	dialler *peerHost // nil if there is no other machine
}

func newNodeHosts(n *Network) *nodeHosts {
	h := &nodeHosts{Network: n, nodes: map[peer.ID]int{}, places: map[peer.ID]Place{}, hosts: map[int]*peerHost{}}
	for id, place := range n.options.Places {
		h.ids = append(h.ids, h.introduce(place))
		h.nodes[h.ids[id]] = id
	}
	for number := range n.machines {
		h.firsts = append(h.firsts, h.introduce(Place{number, 0}))
		h.introduce(Place{number, meshRank})
	}
	return h
}

// introduce makes the host at a place known, and returns its id.
func (h *nodeHosts) introduce(place Place) peer.ID {
	id, err := peer.IDFromPrivateKey(identity(h.options.Secret, place))
	if err != nil {
		panic(err) // every Ed25519 key has an id
	}
	h.places[id] = place
	return id
}

func (h *nodeHosts) start() error {
	bind, err := h.options.bindAddress()
	if err != nil {
		return err
	}
	local := slices.Sorted(maps.Keys(h.endpoints))
	for _, id := range local {
		place := h.options.Places[id]
		host, err := h.newHost(place, func(remote peer.ID) *meter { return h.admit(id, remote) })
		if err != nil {
			return fmt.Errorf("starting node %d's host: %w", id, err)
		}
		h.hosts[id] = host
		if place.Rank == 0 {
			h.first = host
		}
	}
	if len(h.machines) > 1 {
		if err := h.startMesh(); err != nil {
			return err
		}
	}
	for _, id := range local {
		if err := h.listen(id, bind); err != nil {
			return err
		}
	}
	return nil
}

// admit returns the meter of a host that may connect to a node, or nil. Those are the node's own peers, and
// for a machine's first node, the other machines' first nodes and the hosts that dial for the mesh.
func (h *nodeHosts) admit(id int, remote peer.ID) *meter {
	if other, isNode := h.nodes[remote]; isNode && h.options.Linked(id, other) {
		return &h.endpoints[id].session(other).meter
	}
	place, known := h.places[remote]
	if known && h.options.Places[id].Rank == 0 && (place.Rank == 0 || place.Rank == meshRank) {
		return &h.machines[place.Machine].answered
	}
	return nil
}

func (h *nodeHosts) listen(id int, bind mapping.Address) error {
	rank := h.options.Places[id].Rank
	if bind.FirstPort == 0 {
		rank = 0 // any port will do
	}
	address, err := tcpAddress(bind.Host, bind.FirstPort+rank)
	if err == nil {
		err = h.hosts[id].swarm.AddListenAddr(address) // Listen would keep only the text of the error
	}
	if err != nil {
		return listenError(err, id, bind.Of(rank))
	}
	return nil
}

func (h *nodeHosts) startMesh() (err error) {
	h.dialler, err = h.newHost(Place{h.options.Machine, meshRank}, func(remote peer.ID) *meter {
		if place, known := h.places[remote]; known {
			return &h.machines[place.Machine].asked
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("starting the host that dials other machines: %w", err)
	}
	h.first.handle(meshProtocol, func(stream network.Stream) {
		defer stream.Conn().Close()
		if place := h.places[stream.Conn().RemotePeer()]; place.Rank == meshRank {
			h.serveMesh(place.Machine, ownConnection{stream})
		}
	})
	h.first.handle(helloProtocol, h.serveHello)
	return nil
}

func (h *nodeHosts) acceptLinks() {
	for id, host := range h.hosts {
		handle := func(name protocol.ID, knocks bool, do func(*session, network.Stream)) {
			host.handle(name, func(stream network.Stream) {
				from, isNode := h.nodes[stream.Conn().RemotePeer()]
				if !isNode || !h.mayCall(from, id, knocks) {
					_ = stream.Conn().Close()
					return
				}
				do(h.endpoints[id].session(from), stream)
			})
		}
		handle(linkProtocol, false, func(s *session, stream network.Stream) { s.offer(ownConnection{stream}) })
		handle(knockProtocol, true, func(s *session, stream network.Stream) {
			_ = stream.Close()
			s.knocked()
		})
	}
}

func (h *nodeHosts) open(ctx context.Context, from, to int, name protocol.ID) (network.Stream, error) {
	address, err := h.address(to)
	if err != nil {
		return nil, err
	}
	return h.hosts[from].open(ctx, h.ids[to], address, name)
}

func (h *nodeHosts) openLink(ctx context.Context, from, to int) (pipe, error) {
	stream, err := h.open(ctx, from, to, linkProtocol)
	if err != nil {
		return nil, err
	}
	return ownConnection{stream}, nil
}

func (h *nodeHosts) knock(ctx context.Context, from, to int) error {
	stream, err := h.open(ctx, from, to, knockProtocol)
	if err == nil {
		_ = stream.Close()
	}
	return err
}

func (h *nodeHosts) openMesh(ctx context.Context, machine int) (pipe, error) {
	m := h.machines[machine]
	address, err := h.firstAddress(machine)
	if err != nil {
		return nil, err
	}
	stream, err := h.dialler.open(ctx, h.firsts[machine], address, meshProtocol)
	if err == nil {
		m.otherVersion.Store(0)
		return ownConnection{stream}, nil
	}
	err = explain(err)
	// A machine that has our secret and hangs up may be another version. One that we have met is not asked:
	// the question would wait behind the first nodes' models, and its timeout would cut them.
	unrelated := causes{transport.ErrRefused, errSilent, errNoRoute, errStranger}
	if !m.met && !unrelated.match(err) {
		h.askVersion(ctx, machine, address)
	}
	if version := m.otherVersion.Swap(0); version != 0 {
		return nil, errOtherVersion(version)
	}
	return nil, err
}

// hangUp closes every connection between the two, as a knock may have left a second one.
func (h *nodeHosts) hangUp(from, to int) { _ = h.hosts[from].swarm.ClosePeer(h.ids[to]) }

func (*nodeHosts) watchesPipes() bool { return false }

func (h *nodeHosts) close() (err error) {
	for _, host := range h.hosts {
		err = errors.Join(err, host.Close())
	}
	if h.dialler != nil {
		err = errors.Join(err, h.dialler.Close())
	}
	return err
}

// address returns where to dial a node.
func (h *nodeHosts) address(id int) (multiaddr.Multiaddr, error) {
	if host, here := h.hosts[id]; here {
		return host.localAddress()
	}
	place := h.options.Places[id]
	machine := h.options.Addresses[place.Machine]
	return tcpAddress(machine.Host, machine.FirstPort+place.Rank)
}

// firstAddress returns where to dial a machine's first node.
func (h *nodeHosts) firstAddress(machine int) (multiaddr.Multiaddr, error) {
	address := h.options.Addresses[machine]
	return tcpAddress(address.Host, address.FirstPort)
}

// ownConnection is a pipe that has a connection to itself.
type ownConnection struct{ network.Stream }

// abort closes the whole connection. On one that is stuck, a reset would wait for room to be sent,
// and would not wake a writer that waits too.
func (c ownConnection) abort() { _ = c.Conn().Close() }

func (c ownConnection) broken() bool { return c.Conn().IsClosed() }
