package p2p

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	"github.com/multiformats/go-multiaddr"

	"github.com/starling-learn/starling/mapping"
)

// identity derives a node's key. It depends on the place and not on the id, so that
// machines which disagree about the number of nodes can still meet and say so.
func identity(secret []byte, place Place) crypto.PrivKey {
	mac := hmac.New(sha256.New, secret)
	fmt.Fprintf(mac, "starling identity %d %d", place.Machine, place.Rank)
	key, _, err := crypto.GenerateEd25519Key(bytes.NewReader(mac.Sum(nil)))
	if err != nil {
		panic(err) // the reader holds the 32 bytes that it needs
	}
	return key
}

// streamWindow lets a typical model cross without waiting for the receiver's word.
const streamWindow = 1 << 20

func (n *Network) newHost(id int, bind mapping.Address) (host.Host, error) {
	place, port := n.options.Places[id], 0
	if bind.FirstPort > 0 {
		port = bind.FirstPort + place.Rank
	}
	address, err := tcpAddress(bind.Host, port)
	if err != nil {
		return nil, err
	}
	resources, err := n.resources()
	if err != nil {
		return nil, err
	}
	muxer := *yamux.DefaultTransport
	muxer.InitialStreamWindowSize = streamWindow
	h, err := libp2p.New(
		libp2p.Identity(identity(n.options.Secret, place)),
		// With port reuse, two runs would share a port without an error.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.Security(libp2ptls.ID, libp2ptls.New),
		libp2p.Muxer(yamux.ID, &muxer),
		libp2p.ConnectionGater(gate{n, id}),
		libp2p.ResourceManager(resources),
		libp2p.ConnectionManager(connmgr.NullConnMgr{}), // the default one trims connections
		// Addresses come from the config alone, so none is advertised or learnt.
		libp2p.AddrsFactory(func([]multiaddr.Multiaddr) []multiaddr.Multiaddr { return nil }),
		libp2p.DisableIdentifyAddressDiscovery(), libp2p.IPv6BlackHoleSuccessCounter(nil),
		libp2p.NoListenAddrs, libp2p.DisableRelay(), libp2p.DisableMetrics(), libp2p.Ping(false),
	)
	if err != nil {
		return nil, fmt.Errorf("starting node %d's host: %w", id, err)
	}
	if err := h.Network().Listen(address); err != nil {
		return nil, errors.Join(listenError(err, id, bind.Of(port-bind.FirstPort)), h.Close())
	}
	return h, nil
}

// listenError goes by the text, as libp2p flattens the errors of Listen.
func listenError(err error, id int, address string) error {
	switch text := err.Error(); {
	case strings.Contains(text, syscall.EADDRINUSE.Error()):
		return fmt.Errorf("node %d cannot listen on %s: the port is in use; stop what holds it, or change cluster.machines", id, address)
	case strings.Contains(text, syscall.EADDRNOTAVAIL.Error()):
		return fmt.Errorf("node %d cannot listen on %s: this machine does not have that address; check --machine, or set cluster.listen", id, address)
	}
	return fmt.Errorf("node %d cannot listen on %s: %w", id, address, err)
}

// resources bounds what strangers can hold. libp2p's defaults admit 8 connections from
// one address and one new one every five seconds, which a machine of many nodes exceeds.
func (n *Network) resources() (network.ResourceManager, error) {
	if len(n.options.Addresses) == 0 {
		return &network.NullResourceManager{}, nil
	}
	connections := 2*len(n.options.Places) + 256
	limits := rcmgr.PartialLimitConfig{System: rcmgr.ResourceLimits{ConnsInbound: rcmgr.LimitVal(2 * connections)}}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithMetricsDisabled(), rcmgr.WithConnRateLimiters(&rate.Limiter{}),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: connections}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 128, ConnCount: connections}}))
}

// gate turns away, once TLS has proved who they are, all but a node's own peers.
type gate struct {
	*Network
	id int
}

func (g gate) InterceptSecured(_ network.Direction, remote peer.ID, _ network.ConnMultiaddrs) bool {
	other, known := g.nodes[remote]
	return known && (g.options.Linked(g.id, other) || g.betweenLeaders(g.id, other))
}

func (gate) InterceptPeerDial(peer.ID) bool                      { return true }
func (gate) InterceptAddrDial(peer.ID, multiaddr.Multiaddr) bool { return true }
func (gate) InterceptAccept(network.ConnMultiaddrs) bool         { return true }
func (gate) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) {
	return true, 0
}
