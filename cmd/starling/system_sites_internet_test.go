//go:build linux && system

// This file makes a small internet of namespaces: public hosts, NATs and a web proxy. Nothing in it reaches the host.

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/starling-learn/starling/internal/net/transport/transporttest"
)

// internet is a bridge between public addresses.
type internet struct {
	t      testing.TB
	bridge string
	used   int // addresses
}

// host is a namespace whose interface eth0 leads to the internet.
type host struct {
	namespace string
	ip        string // empty behind a router
	router    *host
	env       []string // for the processes on it
}

// Every private network has the same addresses, as in real life.
const routerIP, privateIP = "192.168.1.1", "192.168.1.2"

func newInternet(t testing.TB) *internet {
	n := &internet{t: t, bridge: newNamespace(t)}
	shell(t, "ip -n %s link add br0 type bridge; ip -n %[1]s link set br0 up", n.bridge)
	return n
}

func (n *internet) newAddress() string {
	n.used++
	return fmt.Sprint("198.51.100.", n.used)
}

// public adds a host that all can reach.
func (n *internet) public() *host {
	h := &host{namespace: newNamespace(n.t), ip: n.newAddress()}
	shell(n.t, `ip -n %s link add %s type veth peer name eth0 netns %s; ip -n %[1]s link set %[2]s master br0 up
		ip -n %[3]s address add %[4]s/24 dev eth0; ip -n %[3]s link set eth0 up`, n.bridge, h.ip, h.namespace, h.ip)
	return h
}

// private adds a host that can reach only a router of its own, which forwards nothing.
func (n *internet) private() *host {
	h := &host{namespace: newNamespace(n.t), router: n.public()}
	shell(n.t, `ip -n %s link add lan type veth peer name eth0 netns %s
		ip -n %[1]s address add %[3]s/24 dev lan; ip -n %[1]s link set lan up
		ip -n %[2]s address add %[4]s/24 dev eth0; ip -n %[2]s link set eth0 up`,
		h.router.namespace, h.namespace, routerIP, privateIP)
	return h
}

// Each connection gets a random port, and only answers come in. No hole can be punched through that.
const natRules = `table ip nat {
	chain out { type nat hook postrouting priority 100; oifname eth0 masquerade fully-random; }
	chain in { type filter hook input priority 0; policy drop; }
	chain through {
		type filter hook forward priority 0; policy drop
		ct state established accept
		iifname lan ct state new accept
	}
}`

// behindNAT adds a host that can dial any public one, and that none can dial.
func (n *internet) behindNAT() *host {
	h := n.private()
	shell(n.t, "ip -n %s route add default via %s", h.namespace, routerIP)
	shell(n.t, "ip netns exec %s nft '%s'", h.router.namespace, natRules)
	n.setKernel(h.router, "ipv4/ip_forward", 1)
	return h
}

func (n *internet) setKernel(h *host, key string, value int) {
	shell(n.t, "ip netns exec %s sh -c 'echo %d >/proc/sys/net/%s'", h.namespace, value, key)
}

// renumber gives a router a new public address. The kernel then forgets its mappings, and no old connection can go on.
func (n *internet) renumber(router *host) {
	router.ip = n.newAddress()
	shell(n.t, "ip -n %s -4 address flush dev eth0; ip -n %[1]s address add %s/24 dev eth0", router.namespace, router.ip)
}

// shape limits the line of a public host, or of a private one's router, in both directions.
func (n *internet) shape(h *host, megabits int) {
	if h.router != nil {
		h = h.router
	}
	bucket := fmt.Sprintf("root tbf rate %dmbit burst %dkb latency 50ms", megabits, max(128, megabits))
	shell(n.t, "tc -n %s qdisc add dev eth0 %s; tc -n %s qdisc add dev %s %[2]s", h.namespace, bucket, n.bridge, h.ip)
}

// behindProxy adds a host with no route and no name server, whose router is a web proxy.
// That proxy opens tunnels only to the one name and port, which it takes to be the target's.
func (n *internet) behindProxy(allowed, target string) *host {
	h := n.private()
	listener, err := inside(h.router, func() (net.Listener, error) { return net.Listen("tcp", routerIP+":3128") })
	if err != nil {
		n.t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != allowed {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		tunnel(w, h.router, target)
	})}
	go func() { _ = server.Serve(listener) }()
	n.t.Cleanup(func() { _ = server.Close() })
	h.env = []string{"HTTPS_PROXY=http://" + listener.Addr().String()}
	return h
}

func tunnel(w http.ResponseWriter, from *host, target string) {
	server, err := from.dial(context.Background(), "tcp", target)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	transporttest.BothWays(client, server, func(to, from net.Conn) { _, _ = io.Copy(to, from) })
}

// dial connects from a host to an IP address and port.
func (h *host) dial(ctx context.Context, network, address string) (net.Conn, error) {
	return inside(h, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// inside opens a socket on a host. A socket stays in the namespace of the thread that made it.
func inside[T any](h *host, open func() (T, error)) (socket T, err error) {
	namespace, err := os.Open("/run/netns/" + h.namespace)
	if err != nil {
		return socket, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // and never unlocked, so that the thread ends with the goroutine
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}
