//go:build linux && system

// These tests need root, iproute2, nftables, Open MPI and Fashion-MNIST. .ci/run installs those and runs them.

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

func shell(t testing.TB, format string, args ...any) string {
	t.Helper()
	out, err := exec.Command("sh", "-ec", fmt.Sprintf(format, args...)).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", fmt.Sprintf(format, args...), err, out)
	}
	return string(out)
}

var namespaceCount atomic.Int32

func newNamespace(t testing.TB) string {
	name := fmt.Sprintf("starling-%d-%d", os.Getpid(), namespaceCount.Add(1))
	shell(t, "ip netns add %s; ip -n %[1]s link set lo up", name)
	t.Cleanup(func() { shell(t, "ip netns delete %s", name) })
	return name
}

// network gives each machine a namespace. Their bridge has one too, so nothing can reach the host's network.
func network(t *testing.T, config string, ipv6 bool, machines int) (s *site, namespaces []string) {
	bridge := newNamespace(t)
	shell(t, "ip -n %s link add br0 type bridge; ip -n %[1]s link set br0 up", bridge)
	var addresses []string
	for m := range machines {
		ns := newNamespace(t)
		ip := fmt.Sprintf("10.77.0.%d/24", m+1)
		address := fmt.Sprintf("10.77.0.%d:7000", m+1)
		if ipv6 {
			ip = fmt.Sprintf("fd77::%d/64 nodad", m+1)
			address = fmt.Sprintf("[fd77::%d]:7000", m+1)
		}
		shell(t, `ip -n %s link add p%d type veth peer name eth0 netns %s; ip -n %[1]s link set p%[2]d master br0 up
			ip -n %[3]s address add %[4]s dev eth0; ip -n %[3]s link set eth0 up`, bridge, m, ns, ip)
		namespaces = append(namespaces, ns)
		addresses = append(addresses, address)
	}
	s = siteAt(t, config, addresses)
	s.wrapper = func(m int) []string { return []string{"ip", "netns", "exec", namespaces[m]} }
	return s, namespaces
}

func TestSystemUnevenSharesOverThreeNamespacesGiveTheSameBits(t *testing.T) {
	for _, ipv6 := range []bool{false, true} {
		s, _ := network(t, "rounds = 20\nsharing.strategy = 'wavelet'\ncluster.nodes_per_machine = [2, 9, 5]\n", ipv6, 3)
		expectAll(s.startAll(), 0)
		s.expectExact()
	}
}

func TestSystemHundredsOfNodesReachOneFromOneAddress(t *testing.T) {
	// Of a pair, the lower id dials. So the hub of a star dials its leaves, and clients dial their coordinator.
	for _, shape := range []string{"graph.kind = 'star'\ncluster.nodes_per_machine = [1, 299]", "mode = 'fedavg'\ncluster.nodes_per_machine = [0, 300]"} {
		s, _ := network(
			t,
			"rounds = 3\nmodel.name = 'linear'\neval.samples = 10\ncluster.start_timeout = '1m'\n"+shape+"\n",
			false,
			2,
		)
		expectAll(s.startAll(), 0)
		if s.summary().Status != runlog.Complete || len(s.summary().Nodes) != 300 {
			t.Errorf("%s: status %s", shape, s.summary().Status)
		}
	}
}

func block(t *testing.T, namespace string, rules ...string) (heal func()) {
	script := "add table inet cut; add chain inet cut in { type filter hook input priority 0; }; add chain inet cut out { type filter hook output priority 0; }"
	for _, rule := range rules {
		script += "; add rule inet cut in " + rule + " drop; add rule inet cut out " + rule + " drop"
	}
	shell(t, "ip netns exec %s nft '%s'", namespace, script)
	return func() { shell(t, "ip netns exec %s nft delete table inet cut", namespace) }
}

func TestSystemAMinorityWaitsAndCatchesUp(t *testing.T) {
	for name, c := range map[string]struct {
		setting string
		rules   []string
	}{
		"both ways": {"sharing.strategy=delta", []string{
			"ip saddr 10.77.0.3 ip daddr != 10.77.0.3", "ip daddr 10.77.0.3 ip saddr != 10.77.0.3",
		}},
		"one way": {"graph.kind=dynamic", []string{"ip saddr 10.77.0.3 ip daddr != 10.77.0.3"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, namespaces := network(t, paced, false, 3)
			all := s.startAll(append(set(c.setting), endless...)...)
			s.awaitRound(all[2], 7, 10)
			heal := block(t, namespaces[2], c.rules...)
			all[0].awaitText("has been silent")
			all[2].awaitText("pauses for up to")
			paused := s.saved(7)
			s.awaitRound(all[0], 0, paused+200)
			if s.saved(7) > paused+5 {
				t.Errorf("the minority went on from round %d to %d", paused, s.saved(7))
			}
			heal()
			all[0].awaitText("is back")
			s.awaitRound(all[2], 6, paused+200)
			s.awaitRound(all[2], 7, paused+200)
			s.awaitRound(all[0], 0, s.saved(0)+200)
			all[0].signal(os.Interrupt)
			expectAll(all, 130)

			summary := s.summary()
			for _, n := range summary.Nodes {
				log := lines[runlog.Metrics](s, "out", n.ID, runlog.MetricsFile)
				if n.Rounds != summary.Rounds || log[len(log)-1].Missed != log[len(log)-10].Missed {
					t.Errorf("node %d has not recovered: %+v", n.ID, n)
				}
				if minority := n.ID >= 6; minority != (n.Skipped > 0) || minority != (n.Adopted > 0) {
					t.Errorf("node %d has %+v", n.ID, n)
				}
			}
			if len(summary.Nodes) != 8 || summary.CutOff != nil {
				t.Errorf("summary %+v", summary)
			}
		})
	}
}

func TestSystemOneCutLinkHangsNobody(t *testing.T) {
	// Machine 2 still passes on the statuses of 0 and 1, so only the link itself can tell.
	s, namespaces := network(t, paced+"graph.kind = 'full'\n", false, 3)
	all := s.startAll(set("nodes=3")...)
	s.awaitRound(all[1], 1, 10)
	block(t, namespaces[0], "ip saddr 10.77.0.2", "ip daddr 10.77.0.2")
	expectAll(all, 0)
	summary := s.summary()
	if summary.Status != runlog.Degraded || summary.Rounds != 200 || s.count(0, "lost") != 1 || s.count(2, "lost") != 0 {
		t.Errorf("summary %+v", summary)
	}
}

func TestSystemBytesSentMatchesTheSockets(t *testing.T) {
	for _, strategy := range []string{"full", "wavelet"} {
		ns := newNamespace(t)
		dir := t.TempDir()
		launch(
			t,
			dir,
			[]string{"ip", "netns", "exec", ns},
			"run",
			"reference",
			"--out",
			"out",
			"--set",
			"sharing.strategy="+strategy,
		).expect(0)
		var links []struct {
			Stats64 struct{ Tx struct{ Bytes float64 } }
		}
		if err := json.Unmarshal([]byte(shell(t, "ip -n %s -s -j link show lo", ns)), &links); err != nil {
			t.Fatal(err)
		}
		ratio := links[0].Stats64.Tx.Bytes / float64(readSummary(t, dir, "out").BytesSent)
		t.Logf("%s: the interface carried %.4f times bytes_sent", strategy, ratio)
		if math.Abs(ratio-1) > 0.03 {
			t.Fail()
		}
	}
}

func TestSystemAFullDiskLeavesTheLastCheckpointIntact(t *testing.T) {
	s := siteAt(t, tiny+"log.checkpoint_every = 5\neval.every = 10\n", nil)
	out := filepath.Join(s.dir, "out")
	longer := append(set("rounds=20"), "--resume")
	shell(t, "mkdir %s; mount -t tmpfs -o size=4m tmpfs %[1]s", out)
	t.Cleanup(func() { shell(t, "umount %s", out) })
	s.start(0).expect(0)
	shell(t, "head -c 40000 /dev/zero >%s/room; rm -f %[1]s/report.html; cat /dev/zero >%[1]s/ballast || rm %[1]s/room", out)
	s.start(0, longer...).expect(1, "no space left on device")
	shell(t, "rm %s/ballast", out)
	s.start(0, longer...).expect(0, "resuming after round 10")
	s.expectExact(longer...)
}

func TestSystemMpirun(t *testing.T) {
	s := siteAt(t, tiny, []string{"localhost:7000", "localhost:7100"})
	mpirun := strings.Fields(
		"ip netns exec " + newNamespace(t) + " mpirun --allow-run-as-root --oversubscribe --bind-to none -np 2",
	)
	launch(t, s.dir, mpirun, "run", "run.toml", "--out", "out").expect(0)
	s.expectExact()
}
