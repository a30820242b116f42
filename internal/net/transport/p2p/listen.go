package p2p

import (
	"errors"
	"net"
	"sync/atomic"

	libp2ptransport "github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/starling-learn/starling/internal/net/socket"
)

// tcpTransport is libp2p's, but listens on IPv4 and IPv6 with one socket when it is given either wildcard.
type tcpTransport struct {
	*tcp.TcpTransport
	upgrader libp2ptransport.Upgrader
}

func (t *tcpTransport) Listen(address multiaddr.Multiaddr) (libp2ptransport.Listener, error) {
	local, err := manet.ToNetAddr(address)
	if err != nil {
		return nil, err
	}
	sockets, err := socket.ListenTCP(local.(*net.TCPAddr))
	if err != nil {
		return nil, err
	}
	listener, err := manet.WrapNetListener(sockets)
	if err != nil {
		return nil, errors.Join(err, sockets.Close())
	}
	return &quietListener{Listener: t.upgrader.UpgradeGatedMaListener(t, t.upgrader.GateMaListener(listener))}, nil
}

// quietListener always reports its closing as such. libp2p's sometimes gives another
// error if it is closed soon after it began, and the swarm prints that on stderr.
type quietListener struct {
	libp2ptransport.Listener
	closed atomic.Bool
}

func (l *quietListener) Accept() (libp2ptransport.CapableConn, error) {
	conn, err := l.Listener.Accept()
	if err != nil && l.closed.Load() {
		return nil, libp2ptransport.ErrListenerClosed
	}
	return conn, err
}

func (l *quietListener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}
