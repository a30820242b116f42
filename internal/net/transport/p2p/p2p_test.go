package p2p

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"go.uber.org/goleak"

	"github.com/starling-learn/starling/internal/net/porttest"
	"github.com/starling-learn/starling/internal/net/transport"
	. "github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/mapping"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func options(nodes int) Options {
	o := Options{Secret: []byte("secret"), Linked: func(a, b int) bool { return a != b }, Timeout: time.Minute, MaxPayload: MaxPayload}
	for rank := range nodes {
		o.Places = append(o.Places, Place{0, rank})
	}
	return o
}

// twoMachines has one node on each.
func twoMachines(t *testing.T) Options {
	o, port := options(0), porttest.Reserve(t, 2)
	o.Places = []Place{{0, 0}, {1, 0}}
	o.Addresses = []mapping.Address{{Host: "localhost", FirstPort: port}, {Host: "127.0.0.1", FirstPort: port + 1}}
	return o
}

func start(t testing.TB, o Options, machine int) *Network {
	t.Helper()
	o.Machine = machine
	n, err := Listen(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	for id, e := range n.endpoints {
		var peers []int
		for peer := range o.Places {
			if o.IdleLinks == 0 && o.Linked(id, peer) {
				peers = append(peers, peer)
			}
		}
		e.Use(peers)
	}
	n.Start()
	return n
}

func hostsOf(n *Network) *nodeHosts { return n.carrier.(*nodeHosts) }

func connected(t testing.TB, networks ...*Network) {
	t.Helper()
	for _, n := range networks {
		if err := n.Connected(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

func expectEvents(t *testing.T, link transport.Link, kinds ...transport.EventKind) {
	t.Helper()
	for _, want := range kinds {
		if e, err := link.Receive(t.Context()); err != nil || e.Kind != want {
			t.Fatalf("event %+v, error %v, want kind %d", e, err, want)
		}
	}
}

func TestConformance(t *testing.T) {
	Run(t, func(t *testing.T, nodes int) (links []transport.Link) {
		n := start(t, options(nodes), 0)
		for id := range nodes {
			links = append(links, n.Link(id))
		}
		return links
	})
}

func TestOnlyLoopbackIsBound(t *testing.T) {
	bound := hostsOf(start(t, options(1), 0)).first.swarm.ListenAddresses()
	if len(bound) != 1 || !strings.HasPrefix(bound[0].String(), "/ip4/127.0.0.1/tcp/") {
		t.Errorf("bound %v", bound)
	}
}

func TestNoFrameIsLostOrRepeatedByReconnects(t *testing.T) {
	n := start(t, options(2), 0)
	const frames, size = 300, 100_000
	for round := range frames {
		Send(n.Link(0), 0, 1, round, size)
		Send(n.Link(1), 1, 0, round, size)
	}
	expectEvents(t, n.Link(0), transport.Joined)
	expectEvents(t, n.Link(1), transport.Joined)
	for round := range frames {
		if round%7 == 0 {
			n.carrier.hangUp(round%2, 1-round%2)
		}
		for id := range 2 {
			e, _ := n.Link(id).Receive(t.Context())
			Expect(t, e, round, size)
		}
	}
}

func TestALostPeerIsReportedAndCanRejoin(t *testing.T) {
	for gone := range 2 { // the end that dials, and the one that accepts
		o := twoMachines(t)
		o.Timeout = byHand
		stays, leaves := start(t, o, 1-gone), start(t, o, gone)
		connected(t, stays, leaves)
		stays.Watch()
		link := stays.Link(1 - gone)
		_ = leaves.Close()
		Send(link, 1-gone, gone, 1, 10)
		ticks(stays.endpoints[1-gone].session(gone), 2*ticksPerTimeout, transport.Present)
		expectEvents(t, link, transport.Joined, transport.Lost)
		Send(link, 1-gone, gone, 2, 10)
		if err := link.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}

		back := start(t, o, gone)
		expectEvents(t, link, transport.Joined)
		Send(link, 1-gone, gone, 3, 10)
		Expect(t, Next(t, back.Link(gone)), 3, 10)
	}
}

func TestAPeerThatLetsTooMuchPileUpIsLost(t *testing.T) {
	link, f := start(t, twoMachines(t), 0).Link(0), wire.New(wire.Header{Kind: wire.Model}, MaxPayload)
	f.Payload = f.Payload[:MaxPayload]
	for range maxQueueBytes/MaxPayload + 3 {
		link.Send(1, f)
	}
	if e, ok := transport.Poll(link); !ok || e.Kind != transport.Lost {
		t.Errorf("event %+v", e)
	}
}

func TestStrangersAndNonNeighboursAreTurnedAway(t *testing.T) {
	o := twoMachines(t)
	o.Places = append(o.Places, Place{1, 1})
	o.Addresses[1].FirstPort = porttest.Reserve(t, 2)
	o.Linked = func(a, b int) bool { return a+b == 1 }
	home, away := start(t, o, 0), start(t, o, 1)
	connected(t, home, away)

	outsider := options(1)
	outsider.Secret = []byte("another")
	address, _ := hostsOf(home).address(0)
	for name, n := range map[string]*Network{"a non-neighbour": away, "a stranger": start(t, outsider, 0)} {
		// A node's own gate would stop it, so this host admits everyone.
		intruder, err := n.newHost(o.Places[2], func(peer.ID) *meter { return &meter{machine: new(machine)} })
		if err != nil {
			t.Fatal(err)
		}
		if _, err := intruder.open(t.Context(), hostsOf(home).ids[0], address, knockProtocol); err == nil {
			t.Errorf("%s got a stream", name)
		}
		_ = intruder.Close()
	}
	Send(away.Link(1), 1, 0, 1, 10)
	Expect(t, Next(t, home.Link(0)), 1, 10)
}

func TestAStreamThatNamesNoProtocolIsReset(t *testing.T) {
	n := hostsOf(start(t, options(2), 0))
	connected(t, n.Network)
	hasty := &peerHost{protocols: n.hosts[1].protocols, timeout: time.Millisecond}
	n.hosts[1].swarm.SetStreamHandler(hasty.serve)
	stream, err := n.hosts[0].swarm.NewStream(t.Context(), n.ids[1])
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(stream); !errors.Is(err, network.ErrReset) {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestUnreadableFramesAreRejectedAndTheLinkGoesOn(t *testing.T) {
	o := options(2)
	o.MaxPayload = 100
	n := start(t, o, 0)
	Send(n.Link(0), 0, 1, 1, 200)    // skipped
	Send(n.Link(0), 0, 1, 2, 50_000) // costs the connection
	Send(n.Link(0), 0, 1, 3, 100)
	for _, want := range []error{wire.ErrOversized, wire.ErrGarbled} {
		if e := Next(t, n.Link(1)); e.Kind != transport.Rejected || !errors.Is(e.Err, want) {
			t.Errorf("got %+v, want %v", e, want)
		}
	}
	Expect(t, Next(t, n.Link(1)), 3, 100)
}

func TestConnectionsStayBoundedAsPeersChange(t *testing.T) {
	const nodes = 24
	o := options(nodes)
	o.IdleLinks = 3
	n := start(t, o, 0)
	for round := range 2 * nodes {
		hop := 1 + round%(nodes-1)
		for id := range nodes {
			n.Link(id).Use([]int{(id + hop) % nodes, (id + nodes - hop) % nodes})
			Send(n.Link(id), id, (id+hop)%nodes, round, 1000)
		}
		for id := range nodes {
			Expect(t, Next(t, n.Link(id)), round, 1000)
		}
	}
	for _, host := range hostsOf(n).hosts {
		closed := transport.NewSignal()
		host.swarm.Notify(&network.NotifyBundle{DisconnectedF: func(network.Network, network.Conn) { closed.Raise() }})
		if err := closed.Until(t.Context(), func() bool { return len(host.swarm.Peers()) <= o.IdleLinks }); err != nil {
			t.Fatal(err)
		}
	}
}
