//go:build linux && system

package main

import (
	"bytes"
	"fmt"
	"net"
	"regexp"
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/runlog"
)

var lossBased = regexp.MustCompile("cubic|reno")

// A model takes longer than network.timeout to cross, and longer than any of libp2p's own timeouts.
// The cost is checked in bytes on the link, which a busy machine does not change as it does seconds.
func TestSystemASlowLinkCarriesARoundOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kilobits, crossing int // crossing counts the models that go each way
		config             string
	}{
		{512, 16, "nodes = 8\ngraph.kind = 'full'\nmodel.hidden = [48]\n"},
		{128, 1, "nodes = 2\nmodel.hidden = [200]\n"},
	} {
		t.Run(fmt.Sprint(c.kilobits, " kbit"), func(t *testing.T) {
			t.Parallel()
			s, namespaces := network(t, "rounds = 1\n"+c.config, false, 2)
			for _, ns := range namespaces {
				shell(t, "tc -n %s qdisc add dev eth0 root tbf rate %dkbit burst 4kb latency 300ms", ns, c.kilobits)
				shell(t, "ip -n %s route replace 10.77.0.0/24 dev eth0 congctl bbr || true", ns) // where the kernel has it
			}
			all := s.startAll()
			if c.crossing > 1 {
				s.await(all[0], func() bool { // a crowded connection leaves BBR, under which it could crawl
					time.Sleep(time.Second)
					return lossBased.MatchString(shell(t, "ss -N %s -ti dst 10.77.0.2", namespaces[0]))
				})
			}
			expectAll(all, 0)
			summary := s.summary()
			if summary.Status != runlog.Complete {
				t.Fatalf("summary %+v", summary)
			}
			neighbours := len(summary.Nodes) - 1
			needed := float64(c.crossing) * float64(summary.Nodes[0].BytesSent) / float64(neighbours)
			for _, ns := range namespaces {
				var carried float64
				_, err := fmt.Sscanf(shell(t, "tc -n %s -s qdisc show dev eth0 | grep Sent", ns), " Sent %f", &carried)
				if err != nil {
					t.Fatal(err)
				}
				t.Logf("the link carried %.2f times the models' bytes, in %.2f times what they need",
					carried/needed, summary.Seconds/(8*needed/float64(1000*c.kilobits)))
				if carried > 1.3*needed {
					t.Fail()
				}
			}
		})
	}
}

// delay copies what comes, each part after a latency.
func delay(to, from net.Conn, latency time.Duration) {
	type part struct {
		due  time.Time
		data []byte
	}
	parts := make(chan part, 1024)
	go func() {
		defer close(parts)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			parts <- part{time.Now().Add(latency), bytes.Clone(buffer[:n])}
		}
	}()
	for p := range parts {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the copy the other way sees the end too
	}
}

func TestSystemARoundTripOfSecondsConnects(t *testing.T) {
	const roundTrip = 2800 * time.Millisecond
	const config = "nodes = 2\nrounds = 1\nmodel.name = 'linear'\nnetwork.timeout = '2m'\ncluster.start_timeout = '2m'\n"
	s, all := startBehindProxies(t, config, func(client, server net.Conn) {
		time.Sleep(roundTrip) // for TCP's handshake, which the proxy has cut short
		transporttest.BothWays(client, server, func(to, from net.Conn) { delay(to, from, roundTrip/2) })
	})
	all[0].expect(0) // a proxy never refuses, so the other machine may need a timeout to see that this one has left
	if summary := s.summary(); summary.Status != runlog.Complete || len(summary.Nodes) != 2 {
		t.Errorf("summary %+v", summary)
	}
}
