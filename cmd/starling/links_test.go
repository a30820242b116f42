//go:build unix

package main

import (
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/net/porttest"
	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/mapping"
)

// startBehindProxies starts two machines of one node each, with a proxy at each address that the other dials.
func startBehindProxies(t *testing.T, config string, carry func(client, server net.Conn), more ...string) (*site, []*process) {
	t.Parallel()
	hidden := mapping.Address{Host: "127.0.0.1", FirstPort: porttest.Reserve(t, 2)}
	s := siteAt(t, config, []string{transporttest.Proxy(t, hidden.Of(0), carry), transporttest.Proxy(t, hidden.Of(1), carry)})
	var all []*process
	for m := range 2 {
		all = append(all, s.start(m, append(set("cluster.listen="+hidden.Of(m)), more...)...))
	}
	return s, all
}

// resetter carries connections until it is told to reset them.
type resetter struct {
	mu   sync.Mutex
	ends [2][]*net.TCPConn // of the clients, and of the servers
}

func (r *resetter) carry(client, server net.Conn) {
	r.mu.Lock()
	r.ends[0] = append(r.ends[0], client.(*net.TCPConn))
	r.ends[1] = append(r.ends[1], server.(*net.TCPConn))
	r.mu.Unlock()
	transporttest.BothWays(client, server, func(to, from net.Conn) { _, _ = io.Copy(to, from) })
	time.Sleep(300 * time.Millisecond) // the other end learns of it late
}

// reset ends every connection at one side.
func (r *resetter) reset(side int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.ends[side] {
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
}

func TestARunSurvivesAnyNumberOfResets(t *testing.T) {
	const resets = 6
	args := set("nodes=2", "rounds=120", "network.timeout=6s")
	var r resetter
	s, all := startBehindProxies(t, paced, r.carry, args...)
	for i := range resets {
		s.awaitRound(all[0], 0, min(120, s.saved(0)+10))
		r.reset(i % 2)
	}
	expectAll(all, 0)
	if summary := s.summary(); summary.Status != runlog.Complete || len(summary.Nodes) != 2 {
		t.Errorf("status %s, with %d nodes:\n%s", summary.Status, len(summary.Nodes), all[0].stderr)
	}
	s.expectExact(args...)
}

func TestALinkLocalMachineIsRefusedAsSuch(t *testing.T) {
	siteAt(t, paced, []string{"[fe80::1%eth0]:7000", "[fe80::2%eth0]:7000"}).start(0).expect(2, "link-local")
}
