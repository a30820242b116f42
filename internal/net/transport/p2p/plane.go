package p2p

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	libp2ptransport "github.com/libp2p/go-libp2p/core/transport"
	blankhost "github.com/libp2p/go-libp2p/p2p/host/blank"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/multiformats/go-multiaddr"
)

// plane is a libp2p host with the site's key, and its trunks and circuits.
//
// libp2p's swarm holds the connections, since the relay needs it, but it dials none. It would resolve names that
// only a proxy can, back off for minutes, and keep to a circuit although a trunk could be had.
type plane struct {
	*gateway
	number   byte
	host     host.Host
	security *security
	numbers  map[peer.ID]int // of the other sites
	intake   *intake
	circuits *client.Client
	relay    *relayService // nil if the site has no address
	closers  []io.Closer

	mu      sync.Mutex
	routes  []route       // by site
	changed chan struct{} // closed, and replaced, whenever a connection or a route changes
}

// route is what is known of the way to one site. The plane's lock guards it.
type route struct {
	trunks  int   // that are being served
	dialErr error // why the last dial failed; nil until one has, and after one succeeds
	ended   bool  // its last trunk was closed by the other end
	// seeking is the search for a circuit that is under way, or nil.
	seeking *search
}

func newPlane(g *gateway, number byte) (_ *plane, err error) {
	o := g.options
	p := &plane{
		gateway: g, number: number, numbers: map[peer.ID]int{}, intake: newIntake(),
		routes: make([]route, len(o.Sites)), changed: make(chan struct{}),
	}
	for site, s := range o.Sites {
		if site != o.Machine {
			p.numbers[s.ID] = site
		}
	}
	if err := p.startHost(); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *plane) startHost() (err error) {
	if p.security, err = newSecurity(p.options.Key, p.newMeter); err != nil {
		return err
	}
	p.security.betweenSites = true
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return err
	}
	p.closers = append(p.closers, peers)
	if err := peers.AddPrivKey(p.security.local, p.options.Key); err != nil {
		return err
	}
	bus := eventbus.NewBus()
	connections, err := swarm.NewSwarm(p.security.local, peers, bus)
	if err != nil {
		return err
	}
	p.closers = append(p.closers, connections)
	p.host = blankhost.NewBlankHost(connections, blankhost.WithEventBus(bus))
	p.host.SetStreamHandler(siteProtocol, p.serveRequest)
	p.host.SetStreamHandler(beatProtocol, discardBeats)
	connections.Notify(&network.NotifyBundle{ConnectedF: p.connected, DisconnectedF: p.disconnected})
	if err := connections.AddTransport(p.intake); err != nil {
		return err
	}
	if err := connections.AddListenAddr(p.intake.Multiaddr()); err != nil {
		return err
	}
	return p.startCircuits(connections)
}

// newMeter returns one for a connection of a member, and nil for anyone else.
func (p *plane) newMeter(remote peer.ID) *meter {
	site, member := p.numbers[remote]
	if !member {
		return nil
	}
	return &meter{machine: p.machines[site]}
}

// close goes backwards, as each part uses those before it.
func (p *plane) close() (err error) {
	for _, part := range slices.Backward(p.closers) {
		err = errors.Join(err, part.Close())
	}
	return err
}

// update changes the routes, and wakes whoever waits.
func (p *plane) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	close(p.changed)
	p.changed = make(chan struct{})
}

// until waits for a condition, which it checks with the lock held.
func (p *plane) until(ctx context.Context, done func() bool) error {
	for {
		p.mu.Lock()
		met := done()
		changed := p.changed
		p.mu.Unlock()
		if met {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// connected moves a site's pipes off any circuit once there is a trunk. Their sessions lose nothing by that.
func (p *plane) connected(connections network.Network, conn network.Conn) {
	p.update(func() {})
	if isCircuit(conn) {
		return
	}
	for _, other := range connections.ConnsToPeer(conn.RemotePeer()) {
		if isCircuit(other) {
			p.spawn(func() { _ = other.Close() })
		}
	}
}

func (p *plane) disconnected(network.Network, network.Conn) { p.update(func() {}) }

func isCircuit(conn network.Conn) bool {
	_, err := conn.RemoteMultiaddr().ValueForProtocol(multiaddr.P_CIRCUIT)
	return err == nil
}

// connection returns the best one to a site, or nil. That is a trunk if there is one, and of several the newest,
// since an older one may be left from a process that has died.
func (p *plane) connection(site int) (best network.Conn) {
	for _, conn := range p.host.Network().ConnsToPeer(p.options.Sites[site].ID) {
		if !conn.IsClosed() && (best == nil || isCircuit(best) || !isCircuit(conn)) {
			best = conn
		}
	}
	return best
}

// trunkTo returns a trunk to a site, or nil.
func (p *plane) trunkTo(site int) network.Conn {
	if conn := p.connection(site); conn != nil && !isCircuit(conn) {
		return conn
	}
	return nil
}

// intake is how connections that were made outside the swarm get into it: as a transport that only listens.
type intake struct {
	arrivals chan libp2ptransport.CapableConn
	closed   chan struct{}
	once     sync.Once
}

func newIntake() *intake {
	return &intake{arrivals: make(chan libp2ptransport.CapableConn), closed: make(chan struct{})}
}

// add gives a connection to the swarm, or closes it if that has ended.
func (i *intake) add(conn libp2ptransport.CapableConn) {
	select {
	case i.arrivals <- conn:
	case <-i.closed:
		_ = conn.Close()
	}
}

func (i *intake) Accept() (libp2ptransport.CapableConn, error) {
	select {
	case conn := <-i.arrivals:
		return conn, nil
	case <-i.closed:
		return nil, libp2ptransport.ErrListenerClosed
	}
}

func (i *intake) Close() error {
	i.once.Do(func() { close(i.closed) })
	return nil
}

func (i *intake) Listen(multiaddr.Multiaddr) (libp2ptransport.Listener, error) { return i, nil }

func (*intake) Dial(context.Context, multiaddr.Multiaddr, peer.ID) (libp2ptransport.CapableConn, error) {
	return nil, errors.ErrUnsupported
}

func (*intake) Multiaddr() multiaddr.Multiaddr   { return multiaddr.StringCast("/memory/0") }
func (*intake) Addr() net.Addr                   { return &net.TCPAddr{} }
func (*intake) CanDial(multiaddr.Multiaddr) bool { return false }
func (*intake) Protocols() []int                 { return []int{multiaddr.P_MEMORY} }
func (*intake) Proxy() bool                      { return false }
