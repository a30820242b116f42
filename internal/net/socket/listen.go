package socket

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/net/netutil"
)

// Limits bound what strangers can hold of a WebSocket's server.
type Limits struct {
	Connections int
	Handshake   time.Duration
}

// Serve binds an address, whose host must be an IP address, and calls take with each connection.
// take must not block. Closing the result frees the port, and leaves those connections open.
func Serve(a Address, limits Limits, take func(net.Conn)) (io.Closer, error) {
	ip, err := netip.ParseAddr(a.Host)
	if err != nil {
		return nil, err
	}
	listener, err := ListenTCP(net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, uint16(a.Port))))
	if err != nil {
		return nil, err
	}
	if a.Scheme == "" {
		go acceptAll(listener, take)
		return listener, nil
	}
	listener = netutil.LimitListener(listener, limits.Connections)
	if a.Scheme == "wss" {
		certificate, err := selfSigned()
		if err != nil {
			_ = listener.Close()
			return nil, err
		}
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	}
	upgrader := websocket.Upgrader{HandshakeTimeout: limits.Handshake, WriteBufferSize: messageSize}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if conn, err := upgrader.Upgrade(w, r, nil); err == nil { // or else it has answered
				take(&webStream{Conn: conn})
			}
		}),
		ReadTimeout: limits.Handshake, MaxHeaderBytes: 16 << 10, ErrorLog: log.New(io.Discard, "", 0),
	}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	return webServer{server, listener}, nil
}

type webServer struct {
	server   *http.Server
	listener net.Listener
}

// Close also closes the listener, of which the server knows only once its goroutine has begun.
func (w webServer) Close() error {
	err := w.server.Close()
	_ = w.listener.Close()
	return err
}

func acceptAll(listener net.Listener, take func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			take(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default: // descriptors have run out, say
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// ListenTCP binds both IPv4 and IPv6 when it is given either wildcard. Its connections drop unsent bytes when closed.
func ListenTCP(address *net.TCPAddr) (net.Listener, error) {
	bind := *address
	if bind.IP.IsUnspecified() {
		bind.IP = nil
	}
	listener, err := net.ListenTCP("tcp", &bind)
	if err != nil {
		return nil, err
	}
	return droppingListener{listener}, nil
}

type droppingListener struct{ *net.TCPListener }

func (l droppingListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	dropWhenClosed(conn)
	return conn, nil
}

// selfSigned returns a certificate that only makes the connection look like the web's. No dialler checks it.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(1, 0, 0)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
