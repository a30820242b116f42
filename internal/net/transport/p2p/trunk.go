package p2p

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	libp2ptransport "github.com/libp2p/go-libp2p/core/transport"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/multiformats/go-multistream"

	"github.com/starling-learn/starling/internal/net/socket"
)

// Each end of a trunk sends a byte at every tick, on a stream of this protocol. That also keeps NATs and proxies open.
const beatProtocol protocol.ID = "/starling/beat"

func discardBeats(stream network.Stream) {
	_, _ = io.Copy(io.Discard, stream) // until the trunk ends
	_ = stream.Reset()
}

// trunk is a connection between two sites with no relay in between.
type trunk struct {
	*plane
	site  int
	conn  libp2ptransport.CapableConn
	meter *meter // of this connection alone, or a new trunk would keep a dead one alive
}

// keepTrunk dials a site whenever there is no trunk to it.
func (p *plane) keepTrunk(site int) {
	for pause := firstPause; ; pause = min(2*pause, lastPause, p.options.tick()) {
		if p.until(p.ctx, func() bool { return p.routes[site].trunks == 0 }) != nil {
			return
		}
		t, err := p.dial(site)
		p.update(func() { p.routes[site].dialErr = err })
		if err == nil {
			t.serve()
			pause = firstPause
		}
		select {
		case <-time.After(pause):
		case <-p.ctx.Done():
			return
		}
	}
}

func (p *plane) dial(site int) (*trunk, error) {
	ctx, cancel := context.WithTimeout(p.ctx, p.options.dialTimeout())
	defer cancel()
	s := p.options.Sites[site]
	conn, err := socket.Dial(ctx, s.Address, p.options.connectTimeout())
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{p.number}); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return p.shakeHands(ctx, conn, network.DirOutbound, s.ID)
}

// shakeHands makes a trunk of a connection, or closes it. expected is empty for one that has come in.
func (p *plane) shakeHands(ctx context.Context, conn net.Conn, way network.Direction, expected peer.ID) (t *trunk, err error) {
	defer func() {
		if err != nil {
			_ = conn.Close()
		}
	}()
	t = &trunk{plane: p}
	secure := *p.security
	secure.meter = func(remote peer.ID) *meter {
		if t.meter == nil {
			t.meter = p.newMeter(remote)
		}
		return t.meter
	}
	upgrader, err := p.options.newUpgrader(&secure, trunkMessage, &network.NullResourceManager{})
	if err != nil {
		return nil, err
	}
	addressed, err := manet.WrapNetConn(conn)
	if err != nil {
		return nil, err
	}
	if t.conn, err = upgrader.Upgrade(ctx, p.intake, addressed, way, expected, &network.NullScope{}); err != nil {
		return nil, err
	}
	t.site = p.numbers[t.conn.RemotePeer()]
	return t, nil
}

// serve puts the trunk to use, and returns when it has ended.
func (t *trunk) serve() {
	t.update(func() { t.routes[t.site].trunks++ })
	t.intake.add(t.conn)
	ctx, cancel := context.WithCancel(t.ctx)
	var helpers sync.WaitGroup
	helpers.Go(func() { t.sendBeats(ctx) })
	if t.options.Sites[t.site].Address.Exists() {
		t.spawn(func() { t.keepReserved(ctx, t.site) })
	}
	fellSilent := t.watch()
	_ = t.conn.Close()
	cancel()
	helpers.Wait()
	t.update(func() {
		r := &t.routes[t.site]
		r.trunks--
		r.ended = !fellSilent && t.ctx.Err() == nil // a relay that is closing must not say that the others have ended
		if fellSilent && t.options.Sites[t.site].Address.Exists() {
			r.dialErr = errSilent // so that a relay is tried at once, and not only when the next dial has failed
		}
	})
}

// watch waits until the trunk is closed, or has been silent for so long that a new one is worth a try.
func (t *trunk) watch() (fellSilent bool) {
	var quiet silence
	for {
		tick, cancel := context.WithTimeout(t.ctx, t.options.tick())
		err := t.until(tick, t.conn.IsClosed)
		cancel()
		if err == nil || t.ctx.Err() != nil {
			return false
		}
		quiet.tick(t.meter.read.Load(), t.meter.machine.frames())
		if quiet.stalled() {
			return true
		}
	}
}

func (t *trunk) sendBeats(ctx context.Context) {
	stream, err := t.conn.OpenStream(ctx)
	if err != nil {
		return
	}
	beats := multistream.NewMSSelect(stream, beatProtocol)
	for {
		if _, err := beats.Write([]byte{stillHere}); err != nil {
			return
		}
		select {
		case <-time.After(t.options.tick()):
		case <-ctx.Done():
			return
		}
	}
}

// presence says whether a site can be reached through this one.
func (p *plane) presence(site int) verdict {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch r := p.routes[site]; {
	case r.trunks > 0:
		return granted
	case r.ended:
		return ended
	}
	return absent
}
