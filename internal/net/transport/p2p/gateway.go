package p2p

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/starling-learn/starling/internal/net/socket"
)

// gateway is the carrier of sites with keys of their own. It has one identity and at most one port for all its nodes.
//
// It keeps a connection, called a trunk, to every site that has an address. Any other site is reached on a circuit
// through one of those, inside which the two ends shake hands again, so the relay sees only ciphertext. Pipes are
// streams on trunks and circuits, and those between two nodes of this site stay in memory.
//
// All of that exists twice, in two planes, so that the mesh never waits behind a model.
type gateway struct {
	*Network
	planes [2]*plane
	// strangers bounds the handshakes that are under way with whoever has dialled.
	strangers network.ResourceManager
	listener  io.Closer // nil if the site listens on nothing
	accepting atomic.Bool
}

// The planes. A dialler sends the number as the first byte of a trunk.
const (
	meshPlane = iota
	linkPlane
)

func (g *gateway) start() (err error) {
	for number := range g.planes {
		if g.planes[number], err = newPlane(g, byte(number)); err != nil {
			return fmt.Errorf("starting the site's host: %w", err)
		}
	}
	if err := g.listen(); err != nil {
		return err
	}
	for site, s := range g.options.Sites {
		if site == g.options.Machine || !s.Address.Exists() {
			continue
		}
		for _, p := range g.planes {
			g.spawn(func() { p.keepTrunk(site) })
		}
	}
	return nil
}

func (g *gateway) listen() error {
	o := g.options
	if !o.Sites[o.Machine].Address.Exists() || o.DialOnly {
		return nil
	}
	bind, err := o.siteBindAddress()
	if err != nil {
		return err
	}
	// All sites may be behind one address, each with a trunk and its replacement in both planes.
	connections := 2*len(g.planes)*len(o.Sites) + 256
	if g.strangers, err = limitStrangers(connections); err != nil {
		return err
	}
	limits := socket.Limits{Connections: 2 * connections, Handshake: o.dialTimeout()}
	g.listener, err = socket.Serve(bind, limits, func(conn net.Conn) {
		if !g.spawn(func() { g.accept(conn) }) {
			_ = conn.Close()
		}
	})
	if err != nil {
		return siteListenError(err, bind)
	}
	return nil
}

// accept serves a connection that has come in, if it turns out to be a member's trunk.
func (g *gateway) accept(conn net.Conn) {
	defer conn.Close()
	if t, err := g.greet(conn); err == nil {
		t.serve()
	}
}

func (g *gateway) greet(conn net.Conn) (*trunk, error) {
	remote, err := manet.FromNetAddr(conn.RemoteAddr())
	if err != nil {
		return nil, err
	}
	slot, err := g.strangers.OpenConnection(network.DirInbound, true, remote)
	if err != nil {
		return nil, err
	}
	defer slot.Done()
	ctx, cancel := context.WithTimeout(g.ctx, g.options.dialTimeout())
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var number [1]byte
	if _, err := io.ReadFull(conn, number[:]); err != nil {
		return nil, err
	}
	if int(number[0]) >= len(g.planes) {
		return nil, errors.New("it is not a site")
	}
	return g.planes[number[0]].shakeHands(ctx, conn, network.DirInbound, "")
}

func (g *gateway) openLink(ctx context.Context, from, to int) (pipe, error) {
	return g.call(ctx, request{Kind: linkRequest, From: uint32(from), To: uint32(to)})
}

func (g *gateway) knock(ctx context.Context, from, to int) error {
	p, err := g.call(ctx, request{Kind: knockRequest, From: uint32(from), To: uint32(to)})
	if err == nil {
		p.abort()
	}
	return err
}

// call opens a pipe from a node of this site to any other.
func (g *gateway) call(ctx context.Context, r request) (pipe, error) {
	site := g.options.Places[r.To].Machine
	own := &g.endpoints[int(r.From)].session(int(r.To)).meter
	if site != g.options.Machine {
		p, err := g.planes[linkPlane].open(ctx, site, r)
		if err != nil {
			return nil, err
		}
		return metered{p, own}, nil
	}
	if err := g.judgeCall(site, r).err(); err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	g.takeCall(r, inMemory{far})
	return metered{inMemory{near}, own}, nil
}

// judgeCall decides on a site's request for a link or its knock. A site can speak only for its own nodes.
func (g *gateway) judgeCall(site int, r request) verdict {
	places := g.options.Places
	switch {
	case !g.accepting.Load():
		return notYet
	case int64(r.From) >= int64(len(places)) || int64(r.To) >= int64(len(places)):
		return forbidden
	case places[r.From].Machine != site || places[r.To].Machine != g.options.Machine:
		return forbidden
	case !g.mayCall(int(r.From), int(r.To), r.Kind == knockRequest):
		return forbidden
	}
	return granted
}

// takeCall hands a pipe that was granted to its session.
func (g *gateway) takeCall(r request, p pipe) {
	s := g.endpoints[int(r.To)].session(int(r.From))
	if r.Kind == knockRequest {
		s.knocked() // the other end aborts the pipe
		return
	}
	s.offer(metered{p, &s.meter})
}

func (g *gateway) openMesh(ctx context.Context, machine int) (pipe, error) {
	p, err := g.planes[meshPlane].open(ctx, machine, request{Kind: meshRequest})
	if err != nil {
		return nil, explainSite(err)
	}
	return metered{p, &g.machines[machine].asked}, nil
}

// hangUp has nothing to do, as a link is only a stream.
func (*gateway) hangUp(int, int) {}

func (g *gateway) acceptLinks() { g.accepting.Store(true) }

// watchesPipes holds since every trunk is watched, and a relay resets the circuits on a trunk that ends.
func (*gateway) watchesPipes() bool { return true }

func (g *gateway) close() (err error) {
	if g.listener != nil {
		err = g.listener.Close()
	}
	for _, p := range g.planes {
		if p != nil {
			err = errors.Join(err, p.close())
		}
	}
	if g.strangers != nil {
		err = errors.Join(err, g.strangers.Close())
	}
	return err
}

// metered is a pipe that counts what it reads, since the socket below it carries other pipes too.
type metered struct {
	pipe
	meter *meter
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.pipe.Read(p)
	m.meter.count(int64(n))
	return n, err
}

// inMemory is a pipe between two nodes of one site.
type inMemory struct{ net.Conn }

func (m inMemory) abort()     { _ = m.Close() }
func (inMemory) broken() bool { return false }

// sharedConnection is a pipe that is one of the streams on a trunk or a circuit.
type sharedConnection struct{ network.Stream }

// abort leaves the reset to a goroutine, as it may wait for room on the connection. The deadline wakes a writer.
func (c sharedConnection) abort() {
	_ = c.SetDeadline(time.Now())
	go func() { _ = c.Reset() }()
}

func (c sharedConnection) broken() bool { return c.Conn().IsClosed() }
