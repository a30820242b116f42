package p2p

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/multiformats/go-multiaddr"
)

// relayService is libp2p's circuit relay for the members of a roster, and the count of what it passes on.
type relayService struct {
	*relay.Relay
	plane    *plane
	circuits atomic.Int64
	bytes    atomic.Int64
}

func startRelay(p *plane) (s *relayService, err error) {
	sites := len(p.options.Sites)
	// libp2p's defaults are for strangers. They cut a circuit after 2 minutes or 128 KiB, and allow 8 sites an address.
	resources := relay.Resources{
		Limit:           nil,
		ReservationTTL:  never, // a site would refuse one that has expired by its own clock
		MaxReservations: sites, MaxReservationsPerIP: sites, MaxReservationsPerASN: sites,
		MaxCircuits: 4 * sites, // both ends may dial at once, and a circuit may outlive its replacement
		BufferSize:  trunkMessage,
	}
	s = &relayService{plane: p}
	s.Relay, err = relay.New(p.host, relay.WithResources(resources), relay.WithACL(s), relay.WithMetricsTracer(s))
	return s, err
}

func (s *relayService) isMember(id peer.ID) bool {
	_, member := s.plane.numbers[id]
	return member
}

// AllowReserve and AllowConnect implement relay.ACLFilter. They back up the handshake, which admits only members.
func (s *relayService) AllowReserve(id peer.ID, _ multiaddr.Multiaddr) bool { return s.isMember(id) }

func (s *relayService) AllowConnect(from peer.ID, _ multiaddr.Multiaddr, to peer.ID) bool {
	return s.isMember(from) && s.isMember(to)
}

// These implement relay.MetricsTracer.

func (s *relayService) ConnectionOpened() { s.circuits.Add(1) }

func (s *relayService) ConnectionClosed(time.Duration) {
	s.plane.update(func() { s.circuits.Add(-1) })
}

func (s *relayService) BytesTransferred(count int)        { s.bytes.Add(int64(count)) }
func (*relayService) RelayStatus(bool)                    {}
func (*relayService) ConnectionRequestHandled(pb.Status)  {}
func (*relayService) ReservationAllowed(bool)             {}
func (*relayService) ReservationClosed(int)               {}
func (*relayService) ReservationRequestHandled(pb.Status) {}

// Route is how a site is reached now.
type Route struct {
	Connected bool
	// Relay is the site through which it is reached, or −1 if there is none in between.
	Relay int
}

// Route returns how another site's mesh is reached. Machines that share a secret are always reached directly.
func (n *Network) Route(machine int) Route {
	g, isGateway := n.carrier.(*gateway)
	if !isGateway {
		return Route{Connected: true, Relay: -1}
	}
	p := g.planes[meshPlane]
	conn := p.connection(machine)
	if conn == nil || !isCircuit(conn) {
		return Route{Connected: conn != nil, Relay: -1}
	}
	text, _ := conn.RemoteMultiaddr().ValueForProtocol(multiaddr.P_P2P) // a circuit's address names its relay
	id, _ := peer.Decode(text)
	return Route{Connected: true, Relay: p.numbers[id]}
}

// relays returns this site's services, if it has an address.
func (n *Network) relays() (services []*relayService) {
	if g, isGateway := n.carrier.(*gateway); isGateway && g.planes[meshPlane].relay != nil {
		for _, p := range g.planes {
			services = append(services, p.relay)
		}
	}
	return services
}

// Relayed returns how many circuits pass through this site now, and how many bytes have in all.
func (n *Network) Relayed() (circuits, bytes int64) {
	for _, s := range n.relays() {
		circuits += s.circuits.Load()
		bytes += s.bytes.Load()
	}
	return circuits, bytes
}

// Linger waits until no circuit passes through this site, or ctx ends. Others' last words may still need it.
func (n *Network) Linger(ctx context.Context) {
	for _, s := range n.relays() {
		_ = s.plane.until(ctx, func() bool { return s.circuits.Load() == 0 })
	}
}
