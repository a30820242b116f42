package p2p

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	libp2ptransport "github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	"github.com/multiformats/go-multiaddr"
	"github.com/multiformats/go-multistream"
)

// identity derives a host's key. It depends on the place and not on the id, so that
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

const (
	// streamWindow lets a typical model cross without waiting for the receiver's word.
	streamWindow = 1 << 20
	tlsRecord    = 16 << 10
	// never stands for a timeout that cannot be turned off.
	never = 100 * 365 * 24 * time.Hour
)

// connectTimeout bounds TCP's own handshake. The kernel doubles the gaps between its tries,
// so starting afresh this often is what finds a healed link soon.
func (o Options) connectTimeout() time.Duration { return o.Timeout / 4 }

// dialTimeout bounds one try at opening a stream, which takes four round trips and some arithmetic.
func (o Options) dialTimeout() time.Duration { return max(o.Timeout, 2*time.Second) }

// peerHost is a libp2p swarm and the protocols that it serves. libp2p's own hosts leave some timeouts out of reach.
// They also poll the machine's addresses and exchange identities on every connection, which nodes know beforehand.
type peerHost struct {
	swarm     *swarm.Swarm
	protocols *multistream.MultistreamMuxer[protocol.ID]
	timeout   time.Duration
}

// newHost returns a host that does not listen yet. It turns away the peers for which admit returns no meter.
func (n *Network) newHost(place Place, admit func(peer.ID) *meter) (*peerHost, error) {
	o := n.options
	key := identity(o.Secret, place)
	secure, err := newSecurity(key, admit)
	if err != nil {
		return nil, err
	}
	resources, err := n.resources()
	if err != nil {
		return nil, err
	}
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return nil, errors.Join(err, resources.Close())
	}
	s, err := swarm.NewSwarm(secure.local, peers, eventbus.NewBus(), swarm.WithResourceManager(resources),
		swarm.WithDialTimeout(o.dialTimeout()), swarm.WithDialTimeoutLocal(o.dialTimeout()),
		swarm.WithIPv6BlackHoleSuccessCounter(nil)) // it would stop dialling IPv6 during a partition
	if err != nil {
		return nil, errors.Join(err, peers.Close(), resources.Close())
	}
	h := &peerHost{swarm: s, protocols: multistream.NewMultistreamMuxer[protocol.ID](), timeout: o.dialTimeout()}
	s.SetStreamHandler(h.serve)
	err = errors.Join(peers.AddPrivKey(secure.local, key), peers.AddPubKey(secure.local, key.GetPublic()))
	if err == nil {
		err = n.addTCP(s, secure)
	}
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// Close ends the host's connections, and frees its port.
func (h *peerHost) Close() error {
	return errors.Join(h.swarm.Close(), h.swarm.Peerstore().Close(), h.swarm.ResourceManager().Close())
}

// handle has the streams that peers open for a protocol passed to a handler.
func (h *peerHost) handle(id protocol.ID, handler network.StreamHandler) {
	h.protocols.AddHandler(id, func(_ protocol.ID, stream io.ReadWriteCloser) error {
		handler(stream.(network.Stream))
		return nil
	})
}

// serve gives a peer that has opened a stream a while to name its protocol, and then calls that one's handler.
func (h *peerHost) serve(stream network.Stream) {
	_ = stream.SetDeadline(time.Now().Add(h.timeout))
	id, handler, err := h.protocols.Negotiate(stream)
	if err != nil {
		_ = stream.ResetWithError(network.StreamProtocolNegotiationFailed)
		return
	}
	_ = stream.SetDeadline(time.Time{})
	_ = handler(id, stream) // those of handle never fail
}

// newUpgrader returns what makes a secure connection with streams of a socket. A message of 0 leaves yamux's own size.
func (o Options) newUpgrader(
	secure *security, message uint32, resources network.ResourceManager,
) (libp2ptransport.Upgrader, error) {
	// Only silence ends a connection, and we judge that. To yamux a slow write or pong is a dead peer.
	muxer := *yamux.DefaultTransport
	muxer.EnableKeepAlive = false
	muxer.ConnectionWriteTimeout = never
	muxer.InitialStreamWindowSize = streamWindow
	muxer.MaxMessageSize = cmp.Or(message, muxer.MaxMessageSize)
	return upgrader.New([]sec.SecureTransport{secure}, []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: &muxer}},
		nil, resources, gate(secure.meter), upgrader.WithAcceptTimeout(o.dialTimeout()))
}

func (n *Network) addTCP(s *swarm.Swarm, secure *security) error {
	var message uint32
	if len(n.machines) > 1 {
		message = tlsRecord // yamux hands on only whole messages, so a cut wastes the last one
	}
	upgrade, err := n.options.newUpgrader(secure, message, s.ResourceManager())
	if err != nil {
		return err
	}
	dialler, err := tcp.NewTCPTransport(upgrade, s.ResourceManager(), nil,
		tcp.DisableReuseport(), tcp.WithConnectionTimeout(n.options.connectTimeout()))
	if err != nil {
		return err
	}
	return s.AddTransport(&tcpTransport{dialler, upgrade})
}

// dial returns the connection to a peer, and makes one if there is none.
func (h *peerHost) dial(ctx context.Context, remote peer.ID, address multiaddr.Multiaddr) (network.Conn, error) {
	h.swarm.Peerstore().AddAddr(remote, address, peerstore.PermanentAddrTTL)
	// libp2p's own backoff lasts up to five minutes. WithForceDirectDial would skip it too,
	// but such a dial panics if the host closes while it is under way.
	h.swarm.Backoff().Clear(remote)
	return h.swarm.DialPeer(network.WithDialPeerTimeout(ctx, h.timeout), remote)
}

// open returns a new stream. If the connection cannot give one it is closed, or libp2p would offer it again.
func (h *peerHost) open(
	ctx context.Context, remote peer.ID, address multiaddr.Multiaddr, id protocol.ID,
) (network.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, h.timeout)
	defer cancel()
	conn, err := h.dial(ctx, remote, address)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	stream, err := conn.NewStream(ctx)
	if err == nil {
		err = multistream.SelectProtoOrFail(id, stream)
	}
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return stream, nil
}

func (n *Network) resources() (network.ResourceManager, error) {
	if len(n.options.Addresses) == 0 {
		return &network.NullResourceManager{}, nil
	}
	return limitStrangers(2*len(n.options.Places) + 256)
}

// limitStrangers allows so many connections from one address, and twice that in all. libp2p's defaults
// admit 8 from one address and one new one every five seconds, which a machine of many nodes exceeds.
func limitStrangers(connections int) (network.ResourceManager, error) {
	limits := rcmgr.PartialLimitConfig{System: rcmgr.ResourceLimits{ConnsInbound: rcmgr.LimitVal(2 * connections)}}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithMetricsDisabled(), rcmgr.WithConnRateLimiters(&rate.Limiter{}),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: connections}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 128, ConnCount: connections}}))
}

// gate turns away, once TLS has proved who they are, the peers that have no meter.
type gate func(peer.ID) *meter

func (g gate) InterceptSecured(_ network.Direction, remote peer.ID, _ network.ConnMultiaddrs) bool {
	return g(remote) != nil
}

func (gate) InterceptPeerDial(peer.ID) bool                      { return true }
func (gate) InterceptAddrDial(peer.ID, multiaddr.Multiaddr) bool { return true }
func (gate) InterceptAccept(network.ConnMultiaddrs) bool         { return true }
func (gate) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) {
	return true, 0
}
