//go:build unix

package main

import (
	"os"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

const unwaiting = `nodes = 3
rounds = 1000000
graph.kind = "ring"
model.name = "linear"
train.steps = 1
train.lr = 0.01
eval.every = 0
eval.samples = 200
log.checkpoint_every = 5
sharing.synchronous = false
sharing.strategy = "delta"
faults.slow = 1
faults.slowdown = 30
`

func TestWithoutTheBarrierAClusterOutlivesAKillAndEndsAtItsDuration(t *testing.T) {
	s := newSite(t, unwaiting, 2)
	all := s.startAll()
	s.awaitRound(all[1], 2, 10)
	all[1].kill()
	s.awaitRound(all[0], 0, s.saved(0)+20) // long before the timeout
	all[1] = s.start(1, "--resume")
	s.awaitRound(all[1], 2, s.saved(2)+20)
	all[0].signal(os.Interrupt)
	expectAll(all, 130)
	stopped := s.summary()

	expectAll(s.startAll(append(set("duration=1ms"), "--resume")...), 0, "each node after a round of its own")
	ended := s.summary()
	for id, n := range ended.Nodes {
		log := lines[runlog.Metrics](s, "out", id, runlog.MetricsFile)
		if n.Rounds < stopped.Nodes[id].Rounds || len(log) != n.Rounds || n.Accuracy == nil || *n.Accuracy < 30 {
			t.Errorf("node %d has %d lines and %+v", id, len(log), n.Totals)
		}
	}
	if !ended.TimeUp || len(ended.Nodes) != 3 || ended.Nodes[2].Rejoined != 1 {
		t.Errorf("%+v", ended)
	}
}

func TestKilledOnTheVirtualClockAndResumed(t *testing.T) {
	s := newSite(t, unwaiting, 1)
	args := set("network.clock=virtual", "faults.slow=0.3", "faults.slowdown=3", "faults.drop=0.1", "duration=12s")
	for range 2 {
		p := s.start(0, append(args, "--resume")...)
		s.awaitRound(p, 0, s.saved(0)+6)
		p.kill()
	}
	s.start(0, append(args, "--resume")...).expect(0)
	s.expectExact(args...)
}
