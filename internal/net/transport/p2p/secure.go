package p2p

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"errors"
	"math/big"
	"net"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
)

// security is libp2p's TLS handshake, on a metered socket and with a certificate that is valid at any date.
// libp2p's own transport cannot be given a certificate, and the one that it makes is not valid
// for a peer whose clock is more than an hour behind. The date proves nothing here: the key does.
type security struct {
	local    peer.ID
	identity *libp2ptls.Identity
	meter    func(remote peer.ID) *meter
	// betweenSites has writes batched, and the end that was dialled say whether the other is a member.
	// One who is not then learns why it was turned away.
	betweenSites bool
}

func newSecurity(key crypto.PrivKey, meter func(peer.ID) *meter) (*security, error) {
	local, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return nil, err
	}
	identity, err := libp2ptls.NewIdentity(key, libp2ptls.WithCertTemplate(&x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{SerialNumber: "1"},
		NotBefore:    time.Date(1960, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:     time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}))
	return &security{local: local, identity: identity, meter: meter}, err
}

func (*security) ID() protocol.ID { return libp2ptls.ID }

func (s *security) SecureInbound(ctx context.Context, raw net.Conn, remote peer.ID) (sec.SecureConn, error) {
	conn, err := s.shakeHands(ctx, raw, remote, tls.Server)
	if err == nil && s.betweenSites {
		err = conn.tellAdmission(ctx)
	}
	return conn, err
}

func (s *security) SecureOutbound(ctx context.Context, raw net.Conn, remote peer.ID) (sec.SecureConn, error) {
	conn, err := s.shakeHands(ctx, raw, remote, tls.Client)
	if err == nil && s.betweenSites {
		err = conn.hearAdmission(ctx)
	}
	return conn, err
}

// shakeHands leaves it to libp2p's upgrader to close the connection after an error.
func (s *security) shakeHands(
	ctx context.Context, raw net.Conn, expected peer.ID, side func(net.Conn, *tls.Config) *tls.Conn,
) (*secureConn, error) {
	config, verified := s.identity.ConfigForPeer(expected)
	config.NextProtos = append([]string{yamux.ID}, config.NextProtos...) // naming it here saves a round trip
	socket := &meteredSocket{Conn: raw}
	conn := &secureConn{socket: socket, local: s.local}
	if s.betweenSites {
		conn.batcher = &batcher{Conn: socket}
		conn.Conn = side(conn.batcher, config)
	} else {
		conn.Conn = side(socket, config)
	}
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	conn.key = <-verified // both sides demand a certificate, so a handshake that succeeds has sent it
	remote, err := peer.IDFromPublicKey(conn.key)
	if err != nil {
		return nil, err
	}
	conn.remote = remote
	socket.meter = s.meter(remote)
	return conn, nil
}

// secureConn implements sec.SecureConn.
type secureConn struct {
	*tls.Conn
	socket        *meteredSocket
	batcher       *batcher // nil unless it is between sites
	local, remote peer.ID
	key           crypto.PubKey
}

func (c *secureConn) Write(p []byte) (int, error) {
	if c.batcher == nil {
		return c.Conn.Write(p)
	}
	return c.batcher.writeThrough(c.Conn, p)
}

// tellAdmission sends one byte, which is 1 for a member.
func (c *secureConn) tellAdmission(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	member := c.socket.meter != nil
	if err := binary.Write(c, binary.LittleEndian, member); err != nil || member {
		return err
	}
	_, _ = c.Read(make([]byte, 1)) // closing first could lose the answer
	return errors.New("it is not a member")
}

func (c *secureConn) hearAdmission(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	var member bool
	if err := binary.Read(c, binary.LittleEndian, &member); err != nil || member {
		return err
	}
	return errUnlisted
}

func (c *secureConn) LocalPeer() peer.ID             { return c.local }
func (c *secureConn) RemotePeer() peer.ID            { return c.remote }
func (c *secureConn) RemotePublicKey() crypto.PubKey { return c.key }

func (c *secureConn) ConnState() network.ConnectionState {
	if c.ConnectionState().NegotiatedProtocol != yamux.ID {
		return network.ConnectionState{}
	}
	return network.ConnectionState{StreamMultiplexer: yamux.ID, UsedEarlyMuxerNegotiation: true}
}

// Close skips TLS's closing message, which would wait five seconds for room in a socket that is stuck.
func (c *secureConn) Close() error { return c.socket.Close() }
