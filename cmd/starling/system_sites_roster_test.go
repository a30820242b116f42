//go:build linux && system

// This file runs the sites of a roster on the hosts of an internet, each in a folder of its own.

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/runlog"
)

// consortium is a config, and the sites that run it.
type consortium struct {
	*internet
	dir, config string
	sites       []*member
}

// member is a site, and its latest process.
type member struct {
	*host
	*process
	name, dir, id, address string
	nodes                  int
	flags                  []string
}

func newConsortium(t testing.TB, config string) *consortium {
	return &consortium{internet: newInternet(t), dir: t.TempDir(), config: config}
}

// add puts a site at the end of the roster. One on a public host gets an address.
func (c *consortium) add(name string, nodes int, h *host) *member {
	m := &member{host: h, name: name, nodes: nodes, dir: filepath.Join(c.dir, name)}
	if h.ip != "" {
		m.address = h.ip + ":4000"
	}
	if err := os.Mkdir(m.dir, 0o700); err != nil {
		c.t.Fatal(err)
	}
	m.id = strings.TrimSpace(starling(c.t, m.dir, "keygen", "--site", "site.key").expect(0))
	c.sites = append(c.sites, m)
	return m
}

func (c *consortium) start(sites ...*member) {
	config := c.config + "cluster.key_file = 'site.key'\ncluster.start_timeout = '2m'\nnetwork.patience = '2m'\n"
	for _, m := range c.sites {
		config += fmt.Sprintf("[[cluster.sites]]\nname = %q\nid = %q\nnodes = %d\n", m.name, m.id, m.nodes)
		if m.address != "" {
			config += fmt.Sprintf("address = %q\n", m.address)
		}
	}
	for _, m := range sites {
		writeFile(c.t, m.dir, "run.toml", config)
		wrapper := slices.Concat([]string{"ip", "netns", "exec", m.namespace, "env", "NO_PROXY=", "no_proxy="}, m.env)
		m.process = launch(c.t, m.dir, wrapper, append([]string{"run", "run.toml", "--out", "out"}, m.flags...)...)
	}
}

func (c *consortium) startAll() { c.start(c.sites...) }

// finish waits for all sites but some to succeed, and returns the summary of a run that is complete.
func (c *consortium) finish(except ...*member) *runlog.Summary {
	c.t.Helper()
	var summary *runlog.Summary
	for _, m := range c.sites {
		if slices.Contains(except, m) {
			continue
		}
		m.expect(0)
		if found, err := runlog.ReadSummary(filepath.Join(m.dir, "out")); summary == nil && err == nil {
			summary = found
		}
	}
	if summary == nil || summary.Status != runlog.Complete {
		for _, m := range c.sites {
			c.t.Logf("%s:\n%s", m.name, m.stderr)
		}
		c.t.Fatalf("the run is not complete: %+v", summary)
	}
	return summary
}

// alone runs the config in one process without sockets, into the folder "alone".
func (c *consortium) alone(assignments ...string) *runlog.Summary {
	nodes := 0
	for _, m := range c.sites {
		nodes += m.nodes
	}
	writeFile(c.t, c.dir, "run.toml", c.config)
	flags := set(append(assignments, fmt.Sprint("nodes=", nodes), "network.latency=0s", "network.transport=memory")...)
	starling(c.t, c.dir, append([]string{"run", "run.toml", "--out", "alone"}, flags...)...).expect(0)
	return readSummary(c.t, c.dir, "alone")
}

// expectExact compares every node's model, traffic and missed messages with those of one process.
func (c *consortium) expectExact(summary *runlog.Summary) {
	c.t.Helper()
	describe := func(s *runlog.Summary) (text string) {
		nodes := s.Nodes
		if s.Coordinator != nil {
			nodes = append(nodes, *s.Coordinator)
		}
		for _, n := range nodes {
			text += fmt.Sprintln(n.ID, n.ModelSHA256, "rounds", n.Rounds, "sent", n.BytesSent, "missed", n.Missed)
		}
		return text
	}
	if got, want := describe(summary), describe(c.alone()); got != want {
		c.t.Errorf("the run differs from that of one process:\n%swant\n%s", got, want)
	}
}

// running waits a moment, and reports whether the site's process still runs.
func (m *member) running() bool {
	select {
	case <-m.exited:
		return false
	case <-time.After(50 * time.Millisecond):
		return true
	}
}

// logged returns the last round in the log of one of the site's nodes.
func (m *member) logged(node any) (round int) {
	log := filepath.Join(runlog.NodeDir(filepath.Join(m.dir, "out"), node), runlog.MetricsFile)
	_ = runlog.EachLine(log, func(line runlog.Metrics) { round = line.Round }) // there may be no log yet
	return round
}

func (m *member) awaitRound(node any, round int) {
	m.t.Helper()
	for m.logged(node) < round {
		if !m.running() {
			m.t.Fatalf("%s ended too soon:\n%s", m.name, m.stderr)
		}
	}
}

const metricsAddress = "127.0.0.1:9100"

// metric returns a value from a site that was started with --metrics.
func (m *member) metric(name string) float64 {
	m.t.Helper()
	client := http.Client{Transport: &http.Transport{DialContext: m.dial, DisableKeepAlives: true}}
	response, err := client.Get("http://" + metricsAddress + "/metrics")
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		m.t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		m.t.Fatalf("%s has no %s:\n%s", m.name, name, page)
	}
	return value
}
