package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/net/http/httpproxy"
)

// WebError is a failure of a proxy, or an answer of a web server. It says nothing about the site behind them.
type WebError struct{ text string }

func (e WebError) Error() string { return e.text }

// Dial connects to an address, and gives TCP's handshake the timeout. A WebSocket goes through the proxy in
// HTTPS_PROXY, unless NO_PROXY lists its host. The proxy then resolves the name, which this machine may be unable to.
func Dial(ctx context.Context, a Address, timeout time.Duration) (net.Conn, error) {
	if a.Scheme == "" {
		return dialTCP(ctx, a.hostAndPort(), timeout)
	}
	proxy, err := a.Proxy()
	if err != nil {
		return nil, err
	}
	opened := false
	keep := func() bool { return true }
	dialler := websocket.Dialer{
		Proxy: http.ProxyURL(proxy), WriteBufferSize: messageSize,
		NetDialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			conn, err := dialTCP(ctx, address, timeout)
			if err == nil {
				opened = true
				keep = context.AfterFunc(ctx, func() { _ = conn.Close() }) // the library heeds only a deadline
			}
			return conn, err
		},
		// The site's key is checked inside this layer. So any certificate will do, even that of a proxy which inspects TLS.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	conn, response, err := dialler.DialContext(ctx, a.String(), nil)
	keep()
	if response != nil {
		_ = response.Body.Close() // it is only a copy in memory
	}
	switch {
	case err == nil:
		return &webStream{Conn: conn}, nil
	case errors.Is(err, websocket.ErrBadHandshake):
		return nil, WebError{fmt.Sprintf("a web server answers there with %.60q, and not the site", response.Status)}
	case proxy != nil && !opened:
		return nil, WebError{fmt.Sprintf("the proxy %s (HTTPS_PROXY) cannot be reached: %v", proxy.Host, err)}
	case proxy != nil:
		return nil, WebError{fmt.Sprintf("the proxy %s (HTTPS_PROXY) does not get through: %.200v", proxy.Host, err)}
	}
	return nil, err
}

// Proxy returns the one through which a WebSocket at this host and port is dialled, or nil.
func (a Address) Proxy() (*url.URL, error) {
	// Both schemes need a tunnel, which is what the proxy for HTTPS gives.
	return httpproxy.FromEnvironment().ProxyFunc()(&url.URL{Scheme: "https", Host: a.hostAndPort()})
}

func dialTCP(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err == nil {
		dropWhenClosed(conn.(*net.TCPConn))
	}
	return conn, err
}

// dropWhenClosed has a connection drop its unsent bytes. They would compete with the connection that replaces it.
func dropWhenClosed(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // it fails only if the connection has ended already
}
