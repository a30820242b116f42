//go:build linux && system

package main

import "testing"

// The timeout is how long the tests with silent faults wait. A shorter one would fail on a busy machine.
const (
	faultyRun  = light + "rounds = 60\nnetwork.timeout = '8s'\n"
	faultRound = 5
)

var faultyModes = map[string]string{
	"gossip": faultyRun + "sharing.strategy = 'wavelet'\n", // its state never recovers from a lost message
	"fedavg": faultyRun + "mode = 'fedavg'\n",              // north has the coordinator
}

// addThreeBehindNAT returns the first of them, which has node 0.
func (c *consortium) addThreeBehindNAT() *member {
	north := c.add("north", 2, c.behindNAT())
	c.add("south", 1, c.behindNAT())
	c.add("east", 1, c.behindNAT())
	return north
}

// expectMidRun checks that a fault has not come too late to matter.
func expectMidRun(north *member) {
	north.t.Helper()
	if round := north.logged(0); round > 55 {
		north.t.Fatalf("the fault came only after round %d", round)
	}
}

func TestSystemLosingTheRelayInUseLosesNoMessage(t *testing.T) {
	t.Parallel()
	for fault, strike := range map[string]func(*testing.T, *member){
		"killed":  func(_ *testing.T, relay *member) { relay.kill() },
		"cut off": func(t *testing.T, relay *member) { block(t, relay.namespace, "meta nfproto ipv4") },
	} {
		for mode, config := range faultyModes {
			t.Run(fault+" under "+mode, func(t *testing.T) {
				t.Parallel()
				c := newConsortium(t, config)
				north := c.addThreeBehindNAT()
				busy := c.add("first", 0, c.public())
				spare := c.add("second", 0, c.public())
				busy.flags = []string{"--metrics", metricsAddress}
				spare.flags = busy.flags
				c.startAll()
				north.awaitRound(0, faultRound)
				if spare.metric("starling_relay_bytes_total") > busy.metric("starling_relay_bytes_total") {
					busy = spare
				}
				strike(t, busy)
				expectMidRun(north)
				c.expectExact(c.finish(busy))
			})
		}
	}
}

func TestSystemSitesWaitForTheirOnlyRelay(t *testing.T) {
	t.Parallel()
	for outage, wait := range map[string]func(*member){
		"briefly":            func(*member) {},
		"beyond the timeout": func(site *member) { site.awaitText("pauses for up to") },
	} {
		for mode, config := range faultyModes {
			t.Run(outage+" under "+mode, func(t *testing.T) {
				t.Parallel()
				c := newConsortium(t, config)
				north := c.addThreeBehindNAT()
				hub := c.add("hub", 0, c.public())
				c.startAll()
				north.awaitRound(0, faultRound)
				hub.kill()
				expectMidRun(north)
				wait(c.sites[1])
				c.start(hub)
				c.expectExact(c.finish())
			})
		}
	}
}

func TestSystemANATThatForgetsLosesNoMessage(t *testing.T) {
	t.Parallel()
	// A loose NAT maps the packets of an unknown connection anew, so the other end resets it. A strict one drops them.
	for name, loose := range map[string]int{"loose": 1, "strict": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newConsortium(t, faultyModes["gossip"])
			north := c.addThreeBehindNAT()
			c.add("hub", 0, c.public())
			c.setKernel(north.router, "netfilter/nf_conntrack_tcp_loose", loose)
			c.startAll()
			north.awaitRound(0, faultRound)
			c.renumber(north.router)
			expectMidRun(north)
			c.expectExact(c.finish())
		})
	}
}
