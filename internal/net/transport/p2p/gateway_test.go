package p2p

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/starling-learn/starling/internal/net/porttest"
	"github.com/starling-learn/starling/internal/net/roster"
	"github.com/starling-learn/starling/internal/net/socket"
	"github.com/starling-learn/starling/internal/net/transport"
	. "github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/wire"
)

func keyOf(name string) crypto.PrivKey { return identity([]byte(name), Place{}) }

func idOf(name string) peer.ID {
	id, _ := peer.IDFromPrivateKey(keyOf(name))
	return id
}

// sites makes a roster from words such as "tcp:0" and "none:2", each a kind of address and a number of nodes.
func sites(t testing.TB, words string) Options {
	o := options(0)
	port := porttest.Reserve(t, 4)
	for number, word := range strings.Fields(words) {
		kind, nodes, _ := strings.Cut(word, ":")
		s := roster.Site{Name: fmt.Sprint("s", number), Nodes: int(nodes[0] - '0')}
		s.ID = idOf(s.Name)
		if kind != "none" {
			s.Address = socket.Address{Scheme: strings.TrimPrefix(kind, "tcp"), Host: "127.0.0.1", Port: port}
			port++
		}
		o.Sites = append(o.Sites, s)
		for rank := range s.Nodes {
			o.Places = append(o.Places, Place{number, rank})
		}
	}
	return o
}

func startSite(t testing.TB, o Options, site int) *Network {
	t.Helper()
	o.Key = keyOf(o.Sites[site].Name)
	n := start(t, o, site)
	n.Answer(func(from int, request []byte) []byte { return fmt.Appendf(nil, "%d to %d: %s", from, site, request) })
	return n
}

func startSites(t testing.TB, o Options) (all []*Network) {
	t.Helper()
	for site := range o.Sites {
		all = append(all, startSite(t, o, site))
	}
	return all
}

// withAddress returns options in which one site is dialled elsewhere.
func withAddress(t testing.TB, o Options, site int, address string) Options {
	t.Helper()
	o.Sites = append(roster.Roster{}, o.Sites...)
	var err error
	if o.Sites[site].Address, err = socket.Parse(address); err != nil {
		t.Fatal(err)
	}
	return o
}

// askUntil asks a site until the error is the wanted one, which may be none. The test's own limit ends a wait in vain.
func askUntil(t testing.TB, n *Network, site int, want error) {
	t.Helper()
	for {
		reply, err := n.Ask(t.Context(), site, []byte("hello"))
		if expected := fmt.Sprintf("%d to %d: hello", n.options.Machine, site); err == nil && string(reply) != expected {
			t.Fatalf("the reply is %q, and not %q", reply, expected)
		}
		if errors.Is(err, want) {
			return
		}
		time.Sleep(firstPause)
	}
}

func linkPlaneOf(n *Network) *plane { return n.carrier.(*gateway).planes[linkPlane] }

func TestSitesConform(t *testing.T) {
	for name, layout := range map[string]func(nodes int) string{
		"in one site": func(nodes int) string { return fmt.Sprint("none:", nodes) },
		"direct":      func(nodes int) string { return fmt.Sprint("none:1 tcp:", nodes-1) },
		"relayed":     func(nodes int) string { return "tcp:0" + strings.Repeat(" none:1", nodes) },
		"web":         func(nodes int) string { return "wss:1" + strings.Repeat(" none:1", nodes-1) },
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(t *testing.T, nodes int) (links []transport.Link) {
				o := sites(t, layout(nodes))
				all := startSites(t, o)
				for id, place := range o.Places {
					links = append(links, all[place.Machine].Link(id))
				}
				return links
			})
		})
	}
}

func TestPeersThatChangeKnockAcrossARelay(t *testing.T) {
	o := sites(t, "tcp:0 none:3 none:3")
	o.IdleLinks = 2
	all := startSites(t, o)
	link := func(id int) transport.Link { return all[o.Places[id].Machine].Link(id) }
	for round := range 10 {
		hop := 1 + round%5
		for id := range 6 {
			link(id).Use([]int{(id + hop) % 6})
			Send(link(id), id, (id+hop)%6, round, 1000)
		}
		for id := range 6 {
			Expect(t, Next(t, link(id)), round, 1000)
		}
	}
}

// crossFrames has nodes 0 and 1 swap frames, with a fault in the middle. Each must come once, and nobody be lost.
func crossFrames(t *testing.T, a, b *Network, fault func()) {
	t.Helper()
	const frames, size = 200, 200_000
	links := []transport.Link{a.Link(0), b.Link(1)}
	connected(t, a, b)
	a.Watch()
	b.Watch()
	for id, link := range links {
		expectEvents(t, link, transport.Joined)
		for round := range frames {
			Send(link, id, 1-id, round, size)
		}
	}
	for round := range frames {
		if round == 10 { // the mailboxes hold under 100, so most are still to cross
			fault()
		}
		for _, link := range links {
			e, _ := link.Receive(t.Context())
			Expect(t, e, round, size)
		}
	}
}

func TestNoFrameIsLostWhenTheRelayInUseEnds(t *testing.T) {
	all := startSites(t, sites(t, "tcp:0 ws:0 none:1 none:1"))
	crossFrames(t, all[2], all[3], func() {
		for _, relay := range all[:2] {
			if _, bytes := relay.Relayed(); bytes > 1e6 {
				_ = relay.Close()
				return
			}
		}
		t.Fatal("no relay is in use")
	})
	for number, relay := range all[:2] {
		if _, bytes := relay.Relayed(); bytes < 1e6 {
			t.Errorf("relay %d passed on only %d bytes", number, bytes)
		}
	}
}

// freezable returns an address that leads to a site until the flag is set. It then keeps its sockets open.
func freezable(t *testing.T, o Options, site int) (string, *atomic.Bool) {
	frozen := new(atomic.Bool)
	return Proxy(t, o.Sites[site].Address.String(), func(client, server net.Conn) {
		BothWays(client, server, func(to, from net.Conn) {
			buffer := make([]byte, 64<<10)
			for {
				n, err := from.Read(buffer)
				if frozen.Load() {
					<-t.Context().Done()
				}
				if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
					return
				}
			}
		})
	}), frozen
}

func TestNoFrameIsLostWhenTheRelayInUseFreezes(t *testing.T) {
	t.Parallel()
	o := sites(t, "tcp:0 tcp:0 none:1 none:1")
	o.Timeout = 2 * time.Second
	o.Judge = func(int) transport.Verdict { return transport.Awaited } // however busy this machine is
	address, frozen := freezable(t, o, 0)
	startSite(t, o, 0)
	through := withAddress(t, o, 0, address)
	a, b := startSite(t, through, 2), startSite(t, through, 3)
	crossFrames(t, a, b, func() {
		frozen.Store(true)
		startSite(t, o, 1)
	})
	askUntil(t, a, 3, nil)
	if route := a.Route(3); route != (Route{Connected: true, Relay: 1}) {
		t.Errorf("the route is %+v", route)
	}
}

func TestOnlyASiteThatClosesItsTrunkIsKnownToHaveEnded(t *testing.T) {
	t.Parallel()
	o := sites(t, "tcp:0 none:1 none:1 none:1")
	o.Timeout = time.Second
	address, frozen := freezable(t, o, 0)
	asker := startSite(t, o, 1)
	askUntil(t, asker, 2, errNoRelay)
	askUntil(t, asker, 0, transport.ErrRefused)
	relay := startSite(t, o, 0)
	askUntil(t, asker, 2, errAbsent)

	leaver := startSite(t, o, 2)
	startSite(t, withAddress(t, o, 0, address), 3)
	askUntil(t, asker, 2, nil)
	askUntil(t, asker, 3, nil)
	_ = leaver.Close()
	frozen.Store(true)
	for _, n := range []*Network{asker, relay} {
		askUntil(t, n, 2, transport.ErrRefused)
		askUntil(t, n, 3, errAbsent)
	}
}

func TestASiteWhoseAddressCannotBeDialledIsReachedThroughAnother(t *testing.T) {
	o := sites(t, "tcp:0 tcp:1 none:1")
	startSite(t, o, 0)
	startSite(t, o, 1)
	closed := fmt.Sprint("127.0.0.1:", porttest.Reserve(t, 1))
	walled := startSite(t, withAddress(t, o, 1, closed), 2)
	connected(t, walled)
	askUntil(t, walled, 1, nil)
	if direct, relayed := walled.Route(0), walled.Route(1); direct.Relay != -1 || relayed.Relay != 0 {
		t.Errorf("the routes are %+v and %+v", direct, relayed)
	}
}

func TestAnUnlistedKeyGetsNeitherAConnectionNorARelaySlot(t *testing.T) {
	o := sites(t, "tcp:0 none:1 none:1")
	relay, member := startSite(t, o, 0), startSite(t, o, 1)
	askUntil(t, member, 0, nil)

	own := o // its own roster lists it, in the place of a member
	own.Sites = append(roster.Roster{}, o.Sites...)
	own.Sites[2] = roster.Site{Name: "stranger", ID: idOf("stranger"), Nodes: 1}
	stranger := startSite(t, own, 2)
	askUntil(t, stranger, 0, errUnlisted)
	askUntil(t, stranger, 1, errNoRelay)
	for _, p := range relay.carrier.(*gateway).planes {
		id := idOf("stranger")
		if len(p.host.Network().ConnsToPeer(id)) > 0 || p.relay.AllowReserve(id, nil) || p.relay.AllowConnect(id, nil, idOf("s1")) {
			t.Error("the relay has room for the stranger")
		}
	}

	// Nor does it help if a relay has it in its roster, as long as the site at the other end has not.
	_ = relay.Close()
	startSite(t, own, 0)
	askUntil(t, stranger, 0, nil)
	askUntil(t, stranger, 1, errUnlisted)
}

func TestAnotherKeyAtASitesAddressIsNamed(t *testing.T) {
	o := sites(t, "tcp:1 none:1")
	replaced := o
	replaced.Sites = append(roster.Roster{}, o.Sites...)
	replaced.Sites[0].Name = "other"
	replaced.Sites[0].ID = idOf("other")
	startSite(t, replaced, 0)
	askUntil(t, startSite(t, o, 1), 0, errOtherKey)
}

func TestASiteCannotSendAsAnothersNode(t *testing.T) {
	o := sites(t, "none:1 none:1 tcp:2")
	o.Linked = func(a, b int) bool { return a != b && a+b != 4 } // nodes 1 and 3 are no neighbours
	all := startSites(t, o)
	connected(t, all...)
	for name, r := range map[string]request{
		"another's node":        {Kind: linkRequest, From: 0, To: 2},
		"the receiver's own":    {Kind: linkRequest, From: 2, To: 3},
		"a knock for another":   {Kind: knockRequest, From: 3, To: 2},
		"to a node elsewhere":   {Kind: knockRequest, From: 1, To: 0},
		"to a non-neighbour":    {Kind: linkRequest, From: 1, To: 3},
		"a node that is not":    {Kind: linkRequest, From: 1, To: 1 << 31},
		"a kind that is not":    {Kind: 99},
		"a site that is absent": {Kind: presenceRequest, To: 3},
	} {
		if _, err := linkPlaneOf(all[1]).open(t.Context(), 2, r); !errors.Is(err, errForbidden) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	Send(all[0].Link(0), 0, 2, 1, 10)
	Expect(t, Next(t, all[2].Link(2)), 1, 10)
}

// tappedHost keeps all that a relay reads from those who dial through it, which is as clear as it ever gets there.
type tappedHost struct {
	host.Host
	mu   sync.Mutex
	read bytes.Buffer
}

type tappedStream struct {
	network.Stream
	host *tappedHost
}

func (h *tappedHost) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(s network.Stream) { handle(tappedStream{s, h}) })
}

func (s tappedStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	s.host.read.Write(p[:n])
	return n, err
}

func TestARelayReadsOnlyCiphertext(t *testing.T) {
	o := sites(t, "tcp:0 none:1 none:1")
	p := linkPlaneOf(startSite(t, o, 0))
	tap := &tappedHost{Host: p.host}
	tapped, err := startRelay(&plane{gateway: p.gateway, host: tap, numbers: p.numbers, changed: make(chan struct{})})
	if err != nil {
		t.Fatal(err)
	}
	defer tapped.Close()
	a, b := startSite(t, o, 1), startSite(t, o, 2)
	f := wire.New(wire.Header{Kind: wire.Model}, 0)
	f.Payload = bytes.Repeat([]byte("a model's weights"), 10_000)
	a.Link(0).Send(1, f)
	if e := Next(t, b.Link(1)); !bytes.Equal(e.Frame.Payload, f.Payload) {
		t.Error("the model has changed")
	}
	tap.mu.Lock()
	defer tap.mu.Unlock()
	if tap.read.Len() < len(f.Payload) || bytes.Contains(tap.read.Bytes(), []byte("weights")) {
		t.Errorf("the relay read %d bytes, and they are too few or hold the model", tap.read.Len())
	}
}

func TestAWebAddressIsDialledThroughTheProxyWhichResolvesIt(t *testing.T) {
	for _, scheme := range []string{"ws", "wss"} {
		o := sites(t, scheme+":0 none:1 none:1")
		var open atomic.Bool
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", o.Sites[0].Address.Port))
			if err != nil {
				http.Error(w, "", http.StatusBadGateway)
				return
			}
			defer server.Close()
			if r.Method != http.MethodConnect || r.Host != "relay.invalid:443" || !open.Load() {
				http.Error(w, "", http.StatusProxyAuthRequired)
				return
			}
			client, _, _ := http.NewResponseController(w).Hijack()
			defer client.Close()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			BothWays(client, server, func(to, from net.Conn) { _, _ = io.Copy(to, from) })
		}))
		t.Cleanup(proxy.Close)
		t.Setenv("HTTPS_PROXY", proxy.URL)
		t.Setenv("NO_PROXY", "")
		startSite(t, o, 0)
		walled := startSite(t, withAddress(t, o, 0, scheme+"://relay.invalid:443/starling"), 1)
		_, err := walled.Ask(t.Context(), 0, nil)
		if err == nil || errors.Is(err, transport.ErrRefused) || !strings.Contains(err.Error(), "Proxy Authentication Required") {
			t.Errorf("got %v", err)
		}
		open.Store(true)
		other := startSite(t, o, 2)
		Send(walled.Link(0), 0, 1, 1, MaxPayload)
		Expect(t, Next(t, other.Link(1)), 1, MaxPayload)
	}
}

func TestFiftySitesFromOneAddressAllGetARelaySlot(t *testing.T) {
	o := sites(t, "tcp:0"+strings.Repeat(" none:1", 50))
	o.Linked = func(a, b int) bool { return (a == 0) != (b == 0) } // a star, whose hub needs 49 circuits
	all := startSites(t, o)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	connected(t, all...)
	if circuits, _ := all[0].Relayed(); circuits < 49 {
		t.Errorf("there are %d circuits", circuits)
	}
	all[0].Linger(ctx) // it ends with its context
	for _, n := range all[1:] {
		_ = n.Close()
	}
	all[0].Linger(t.Context()) // and with the last circuit
}

func TestASiteBindsAllInterfacesUnlessItsAddressIsLoopbackOrListenSaysOtherwise(t *testing.T) {
	for _, c := range [][3]string{
		{"north.invalid:4000", "", "0.0.0.0:4000"},
		{"192.0.2.1:4000", "", "0.0.0.0:4000"},
		{"127.0.0.1:4000", "", "127.0.0.1:4000"},
		{"wss://north.invalid", "127.0.0.1", "wss://127.0.0.1:443"},
		{"wss://north.invalid", "[::]:8443", "wss://[::]:8443"},
		{"wss://north.invalid/starling", "ws://127.0.0.1:8080", "ws://127.0.0.1:8080/starling"},
	} {
		o := withAddress(t, Options{Sites: roster.Roster{{}}, Listen: c[1]}, 0, c[0])
		if bind, err := o.siteBindAddress(); err != nil || bind.String() != c[2] {
			t.Errorf("%q: got %v, %v", c, bind, err)
		}
	}
}

// BenchmarkModelBetweenSites sends 100 MB directly and through a relay, with all sites in this process.
func BenchmarkModelBetweenSites(b *testing.B) {
	const size = 100_000_000
	for _, layout := range [][2]string{{"direct", "none:1 tcp:1"}, {"relayed", "none:1 none:1 tcp:0"}} {
		b.Run(layout[0], func(b *testing.B) {
			o := sites(b, layout[1])
			o.MaxPayload = size
			all := startSites(b, o)
			connected(b, all...)
			b.SetBytes(size)
			for round := 0; b.Loop(); round++ {
				f := wire.New(wire.Header{Kind: wire.Job, Round: round}, size)
				f.Payload = f.Payload[:size]
				all[0].Link(0).Send(1, f)
				f.Release()
				var e transport.Event
				for e.Frame == nil {
					e, _ = all[1].Link(1).Receive(b.Context())
				}
				e.Frame.Release()
			}
		})
	}
}
