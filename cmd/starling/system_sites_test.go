//go:build linux && system

package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// light is a run that costs next to nothing but waiting.
const light = `model.name = "linear"
train.steps = 2
train.lr = 0.01
eval.every = 0
eval.samples = 10
network.latency = "40ms"
`

const tinyScaleFL = `mode = "scalefl"
rounds = 2
model.name = "resnet8"
data.resize = 8
eval.samples = 10
train.steps = 1
train.batch = 2
federated.widths = [0.5, 1]
federated.exits = [2]
`

func TestSystemSitesBehindNATGiveTheSameBits(t *testing.T) {
	t.Parallel()
	const gossip, fedavg = light + "rounds = 20\n", light + "rounds = 20\nmode = 'fedavg'\n"
	for name, run := range map[string]struct {
		config string
		nodes  [4]int
		public int // the site that has an address
	}{
		"gossip through a site without nodes":   {gossip + "sharing.strategy = 'wavelet'\n", [4]int{0, 3, 1, 2}, 0},
		"gossip through a site with nodes":      {gossip + "graph.kind = 'dynamic'\n", [4]int{1, 2, 2, 1}, 2},
		"fedavg with a public coordinator":      {fedavg, [4]int{0, 2, 1, 1}, 0},
		"fedavg with the coordinator behind it": {fedavg, [4]int{0, 2, 1, 0}, 3},
		"scalefl":                               {tinyScaleFL, [4]int{0, 1, 1, 2}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newConsortium(t, run.config)
			for i, name := range []string{"west", "north", "south", "east"} {
				if i == run.public {
					c.add(name, run.nodes[i], c.public())
				} else {
					c.add(name, run.nodes[i], c.behindNAT())
				}
			}
			c.startAll()
			for i, ports := range watchPorts(c) {
				want := map[bool]string{true: "tcp *:4000"}[i == run.public]
				if got := strings.Join(slices.Sorted(maps.Keys(ports)), ", "); got != want {
					t.Errorf("%s has listened on %q, want %q", c.sites[i].name, got, want)
				}
			}
			c.expectExact(c.finish())
		})
	}
}

// watchPorts returns, by site, the TCP and UDP addresses that were seen bound while the first site ran.
func watchPorts(c *consortium) []map[string]bool {
	var ports []map[string]bool
	for range c.sites {
		ports = append(ports, map[string]bool{})
	}
	for c.sites[0].running() {
		for i, m := range c.sites {
			for line := range strings.Lines(shell(c.t, "ss -N %s -Hlntu", m.namespace)) {
				fields := strings.Fields(line)
				ports[i][fields[0]+" "+fields[4]] = true
			}
		}
	}
	return ports
}

func TestSystemASiteThatReachesOnlyAProxyGivesTheSameBits(t *testing.T) {
	t.Parallel()
	for scheme, port := range map[string]string{"ws": ":80", "wss": ":443"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			c := newConsortium(t, light+"rounds = 20\n")
			hub := c.add("hub", 0, c.public())
			c.add("north", 2, c.behindNAT())
			c.add("south", 1, c.behindNAT())
			east := c.add("east", 1, c.behindProxy("hub.example"+port, hub.ip+port))
			// Only the proxy knows the name. Each site may have its own address for another.
			hub.address = scheme + "://" + hub.ip
			c.start(c.sites[:3]...)
			hub.address = scheme + "://hub.example"
			c.start(east)
			c.expectExact(c.finish())
		})
	}
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+ kB)`)

func TestSystemFiftySitesBehindOneAddressAllConnect(t *testing.T) {
	c := newConsortium(t, light+"rounds = 3\n")
	hub := c.add("hub", 0, c.public())
	office := c.behindNAT()
	for i := range 50 {
		c.add(fmt.Sprint("site", i), 1, office)
	}
	c.startAll()
	var peak string
	for hub.running() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", hub.Process.Pid)) // it may just have ended
		if found := peakMemory.FindSubmatch(status); found != nil {
			peak = string(found[1])
		}
	}
	c.expectExact(c.finish())
	t.Logf("the relay took %s of memory, and %v of CPU", peak, hub.ProcessState.UserTime()+hub.ProcessState.SystemTime())
}
