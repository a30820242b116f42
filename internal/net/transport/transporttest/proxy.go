package transporttest

import (
	"context"
	"net"
	"sync"
	"testing"
)

// Proxy accepts connections at the address that it returns, and connects each to another, until the test ends.
// It gives both ends to a function, which decides what passes between them, and then closes them.
func Proxy(t *testing.T, to string, carry func(client, server net.Conn)) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { connect(t, client, to, carry) })
		}
	})
	return listener.Addr().String()
}

func connect(t *testing.T, client net.Conn, to string, carry func(client, server net.Conn)) {
	defer client.Close()
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(t.Context(), func() {
		_ = client.Close()
		_ = server.Close()
	})()
	carry(client, server)
}

// BothWays runs a copy in each direction, and returns when either has ended.
// The other ends when Proxy closes the connections.
func BothWays(client, server net.Conn, copyTo func(to, from net.Conn)) {
	ended := make(chan struct{}, 2)
	for _, ends := range [][2]net.Conn{{server, client}, {client, server}} {
		go func() {
			copyTo(ends[0], ends[1])
			ended <- struct{}{}
		}()
	}
	<-ended
}
