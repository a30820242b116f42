//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/net/porttest"
	"github.com/starling-learn/starling/internal/runlog"
)

// site is a folder with a config, run.toml, and the processes that run it into "out".
type site struct {
	*testing.T
	dir       string
	addresses []string
	wrapper   func(machine int) []string
}

// newSite spreads a config over machines on 127.0.0.1.
func newSite(t *testing.T, config string, machines int) *site {
	t.Parallel()
	var addresses []string
	for m, port := 0, porttest.Reserve(t, 12*machines); m < machines && machines > 1; m++ {
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", port+12*m))
	}
	return siteAt(t, config, addresses)
}

func siteAt(t *testing.T, config string, addresses []string) *site {
	s := &site{T: t, dir: t.TempDir(), addresses: addresses, wrapper: func(int) []string { return nil }}
	if addresses != nil {
		config += `cluster.secret_file = "secret"` + "\ncluster.machines = " + strings.ReplaceAll(
			fmt.Sprintf("%q\n", addresses),
			" ",
			", ",
		)
	}
	writeFile(t, s.dir, "secret", strings.Repeat("s", 32))
	writeFile(t, s.dir, "run.toml", config)
	return s
}

func (s *site) start(machine int, more ...string) *process {
	return launch(
		s.T,
		s.dir,
		s.wrapper(machine),
		append([]string{"run", "run.toml", "--out", "out", "--machine", fmt.Sprint(machine)}, more...)...)
}

func (s *site) startAll(more ...string) (all []*process) {
	for machine := range max(1, len(s.addresses)) {
		all = append(all, s.start(machine, more...))
	}
	return all
}

func expectAll(all []*process, status int, texts ...string) {
	for _, p := range all {
		p.expect(status, texts...)
	}
}

func (s *site) summary() *runlog.Summary { return readSummary(s.T, s.dir, "out") }

// unbroken runs the config in one process, without faults.
func (s *site) unbroken(more ...string) *runlog.Summary {
	single := set("cluster.machines=[]", "network.latency=0s", "network.transport=memory", "log.checkpoint_every=0")
	starling(s.T, s.dir, slices.Concat([]string{"run", "run.toml", "--out", "unbroken"}, more, single)...).expect(0)
	return readSummary(s.T, s.dir, "unbroken")
}

// expectExact compares the run's models, traffic and logged rounds with those of an unbroken one.
func (s *site) expectExact(more ...string) {
	s.Helper()
	describe := func(run string, summary *runlog.Summary) (text string) {
		nodes := summary.Nodes
		if summary.Coordinator != nil {
			nodes = append(nodes, *summary.Coordinator)
		}
		for _, n := range nodes {
			folder := map[bool]any{true: n.ID, false: runlog.Coordinator}[n.ID < len(summary.Nodes)]
			text += fmt.Sprintln(summary.Status, n.ID, n.ModelSHA256, n.BytesSent)
			for _, line := range lines[runlog.Metrics](s, run, folder, runlog.MetricsFile) {
				text += fmt.Sprintln(line.Round, line.BytesSent, *line.TrainLoss)
			}
		}
		return text
	}
	got := describe("out", s.summary())
	want := describe("unbroken", s.unbroken(more...))
	if got != want {
		s.Errorf("the run differs from an unbroken one:\n%.600s\nwant\n%.600s", got, want)
	}
}

func lines[T any](s *site, run string, node any, log string) (all []T) {
	err := runlog.EachLine(
		filepath.Join(runlog.NodeDir(filepath.Join(s.dir, run), node), log),
		func(line T) { all = append(all, line) },
	)
	if err != nil {
		s.Fatal(err)
	}
	return all
}

// saved returns the newest round that a node has a checkpoint of.
func (s *site) saved(node any) (newest int) {
	entries, _ := os.ReadDir(runlog.NodeDir(filepath.Join(s.dir, "out"), node))
	for _, entry := range entries {
		var round int
		_, err := fmt.Sscanf(entry.Name(), "checkpoint-%d.bin", &round)
		if err == nil && strings.HasSuffix(entry.Name(), ".bin") {
			newest = max(newest, round)
		}
	}
	return newest
}

// await watches for a condition, such as a file that gives no other sign, while a process lives.
func (s *site) await(p *process, happened func() bool) {
	s.Helper()
	for !happened() {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-p.exited:
			if !happened() {
				s.Fatalf("it ended too soon:\n%s", p.stderr)
			}
		}
	}
}

func (s *site) awaitRound(p *process, node any, round int) {
	s.Helper()
	s.await(p, func() bool { return s.saved(node) >= round })
}

// count returns how often a node has logged an event.
func (s *site) count(node any, event string) int {
	return len(
		slices.DeleteFunc(
			lines[runlog.Event](s, "out", node, runlog.EventsFile),
			func(e runlog.Event) bool { return e.Event != event },
		),
	)
}

func (p *process) signal(signal os.Signal) {
	if err := p.Process.Signal(signal); err != nil {
		p.t.Fatalf("%v:\n%s", err, p.stderr)
	}
}
