package p2p

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	libp2ptransport "github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	"github.com/multiformats/go-multiaddr"

	"github.com/starling-learn/starling/internal/net/transport"
)

// startCircuits lets the plane dial and accept circuits, and relay others' if the site has an address.
func (p *plane) startCircuits(connections *swarm.Swarm) error {
	upgrader, err := p.options.newUpgrader(p.security, circuitMessage, &network.NullResourceManager{})
	if err != nil {
		return err
	}
	if p.circuits, err = client.New(p.host, upgrader); err != nil {
		return err
	}
	if err := connections.AddTransport(quietCircuits{p.circuits}); err != nil {
		return err
	}
	if err := connections.AddListenAddr(multiaddr.StringCast("/p2p-circuit")); err != nil {
		return err
	}
	p.circuits.Start()
	if !p.options.Sites[p.options.Machine].Address.Exists() {
		return nil
	}
	if p.relay, err = startRelay(p); err != nil {
		return err
	}
	p.closers = append(p.closers, p.relay)
	return nil
}

// quietCircuits is libp2p's transport with a quietListener.
type quietCircuits struct{ *client.Client }

func (c quietCircuits) Listen(address multiaddr.Multiaddr) (libp2ptransport.Listener, error) {
	listener, err := c.Client.Listen(address)
	return &quietListener{Listener: listener}, err
}

// keepReserved has a relay pass circuits on to this site, for as long as a trunk lasts. A reservation does not
// expire, but the relay drops it when an earlier trunk ends at the wrong moment, so it is renewed now and then.
func (p *plane) keepReserved(ctx context.Context, relay int) {
	id := p.options.Sites[relay].ID
	for pause := firstPause; ; pause = min(2*pause, p.options.Timeout) {
		if p.until(ctx, func() bool { return p.trunkTo(relay) != nil }) != nil {
			return
		}
		if _, err := client.Reserve(network.WithNoDial(ctx, "trunk"), p.host, peer.AddrInfo{ID: id}); err == nil {
			pause = p.options.Timeout / 2
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// search is one look for a circuit to a site, which all who need one share.
type search struct {
	done bool
	err  error
}

// reach returns a connection to a site: one that is there, or else a new circuit.
func (p *plane) reach(ctx context.Context, site int) (conn network.Conn, err error) {
	var own *search
	waitErr := p.until(ctx, func() bool {
		conn = p.connection(site)
		r := &p.routes[site]
		if conn != nil || own != nil {
			return conn != nil || own.done
		}
		// Unless its address has been tried, a trunk is likely to come at any moment.
		if r.trunks > 0 || p.options.Sites[site].Address.Exists() && r.dialErr == nil {
			return false
		}
		if r.seeking == nil {
			r.seeking = new(search)
			p.spawn(func() { p.seek(site) })
		}
		own = r.seeking
		return false
	})
	switch {
	case conn != nil:
		return conn, nil
	case waitErr != nil:
		return nil, waitErr
	}
	return nil, cmp.Or(own.err, errBroken)
}

// seek tries the relays in the roster's order, and records the outcome.
func (p *plane) seek(site int) {
	ctx, cancel := context.WithTimeout(p.ctx, p.options.dialTimeout())
	defer cancel()
	err := errNoRelay
	if p.relay != nil {
		err = cmp.Or(p.presence(site).err(), errBroken)
	}
	for relay, s := range p.options.Sites {
		if relay == site || !s.Address.Exists() || err == nil {
			continue
		}
		if trunk := p.trunkTo(relay); trunk != nil {
			err = moreTelling(err, p.dialCircuit(ctx, trunk, site))
		}
	}
	p.update(func() {
		r := &p.routes[site]
		if err != nil && r.dialErr != nil {
			err = moreTelling(err, r.dialErr)
		}
		r.seeking.done = true
		r.seeking.err = err
		r.seeking = nil
	})
}

// moreTelling returns the outcome that says more about a site, of two ways to it. Of equals, it is the later.
func moreTelling(earlier, later error) error {
	rank := func(err error) int {
		switch {
		case err == nil:
			return 4
		case errors.Is(err, transport.ErrIncompatible):
			return 3
		case errors.Is(err, errEnded):
			return 2
		case errors.Is(err, errNoRelay):
			return 0
		}
		return 1
	}
	if rank(earlier) > rank(later) {
		return earlier
	}
	return later
}

// dialCircuit returns once a circuit to a site is in the swarm.
func (p *plane) dialCircuit(ctx context.Context, trunk network.Conn, site int) error {
	question, err := openStream(ctx, trunk, request{Kind: presenceRequest, To: uint32(site)})
	if errors.Is(err, transport.ErrIncompatible) { // that is the relay's fault, and not the site's
		return errNoRelay
	} else if err != nil {
		return err
	}
	question.abort()
	through := multiaddr.StringCast("/p2p/" + trunk.RemotePeer().String() + "/p2p-circuit")
	conn, err := p.circuits.Dial(network.WithNoDial(ctx, "trunk"), through, p.options.Sites[site].ID)
	if err != nil && strings.Contains(err.Error(), pb.Status_NO_RESERVATION.String()) { // libp2p keeps only the text
		return errUnreserved
	} else if err != nil {
		return err
	}
	p.intake.add(conn)
	return p.until(ctx, func() bool { return p.connection(site) != nil || conn.IsClosed() })
}
