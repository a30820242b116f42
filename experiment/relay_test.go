package experiment_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/runlog"
)

func TestARelayEndsAsTheRunDoes(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, false, "").list("hub:0@0 north:1 south:1")
	hub, all := c.complete("")
	c.expectUnbroken(all["north"].summary, "nodes=2")
	_, err := os.Stat(c.folder("hub"))
	if s := hub.summary; s.Status != runlog.Complete || s.Rounds != 4 || *s.BytesRelayed == 0 || err == nil {
		t.Errorf("the relay's summary is %+v, and looking for its folder gives %v", s, err)
	}

	const endless = "rounds=1000000"
	hub = c.start("hub", endless, experiment.Options{})
	north := c.start("north", endless, experiment.Options{})
	underWay := make(chan struct{}, 1)
	south := c.start("south", endless, experiment.Options{Progress: func(experiment.Progress) {
		select {
		case underWay <- struct{}{}:
		default:
		}
	}})
	<-underWay
	south.interrupt()
	for _, r := range []*siteRun{hub, north, south} {
		r.wait()
		if !errors.Is(r.err, experiment.ErrInterrupted) || r.summary.Rounds != hub.summary.Rounds {
			t.Errorf("error %v after round %d, and at the relay after round %d", r.err, r.summary.Rounds, hub.summary.Rounds)
		}
	}
}

func TestARelayFailsWithTheRun(t *testing.T) {
	t.Parallel()
	hub := newConsortium(t, false, "train.lr=1e30").list("hub:0@0 north:1 south:1").run("")["hub"]
	if hub.err == nil || errors.Is(hub.err, experiment.ErrInterrupted) || hub.summary.Status != runlog.Failed {
		t.Errorf("error %v, summary %+v", hub.err, hub.summary)
	}
}

func TestARelayWithAnotherRosterIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, false, "")
	hub := c.list("hub:0@0 north:1 south:1").start("hub", "", experiment.Options{})
	north := c.list("hub:0@0 north:2").start("north", "", experiment.Options{})
	north.wait()
	expectRefusal(t, north.err, "site hub", "has another roster")
	hub.interrupt()
	hub.wait()
	if !errors.Is(hub.err, experiment.ErrInterrupted) || !strings.Contains(hub.err.Error(), "the other sites go on") {
		t.Errorf("error %v", hub.err)
	}
}
