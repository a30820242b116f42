package experiment

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

const amongLiars = onVirtualClock + "nodes=6 graph.kind=full rounds=16 eval.every=5 faults.liars=0,3 robust.rule=filter "

// distrust is history with whom each node has left out.
func distrust(t *testing.T, out string, s *Summary) string {
	text := history(t, out, s)
	for _, n := range s.Nodes {
		text += fmt.Sprintln(n.LeftOut)
	}
	if hub := s.Coordinator; hub != nil {
		text += fmt.Sprintln(hub.ModelSHA256, hub.LeftOut)
	}
	return text
}

func TestRulesAndLiarsResumeExactly(t *testing.T) {
	const async = "sharing.synchronous=false network.latency=130ms " + unequalPeers
	for _, c := range []string{
		"faults.attack=sly sharing.correction=0.1 " + unequalPeers,
		"faults.attack=alie robust.rule=median sharing.strategy=delta network.latency=30ms faults.drop=0.1",
		"faults.attack=reverse sharing.strategy=delta " + async,
		"faults.attack=sly robust.rule=trimmed " + async,
		"faults.attack=noise mode=fedavg federated.buffer=5 federated.momentum=0.5 faults.slow=0.3",
	} {
		unbroken, broken := quickDir(t), quickDir(t)
		want := distrust(t, unbroken, finishSeekers(t, amongLiars+c, unbroken))
		for _, crashes := range []bool{true, false} {
			_, err := runSeekers(t, amongLiars+c+" log.checkpoint_every=2", broken, 25, crashes)
			if !errors.Is(err, errCrashed) && !errors.Is(err, ErrInterrupted) {
				t.Fatalf("%s: %v", c, err)
			}
		}
		if got := distrust(t, broken, finishSeekers(t, amongLiars+c, broken)); got != want {
			t.Errorf("%s: %s", c, firstDifferentLine(got, want))
		}
	}
}

// The stored run has crashed in the middle, with a panel and counts at every node.
func TestAStoredRunWithLiarsResumes(t *testing.T) {
	const stored = "testdata/format1-robust"
	const config = amongLiars + "nodes=3 faults.liars=0 faults.attack=sly rounds=6 sharing.synchronous=false log.checkpoint_every=3"
	expectStoredResumes(t, stored, config, 16, distrust)
}

func TestTheSummaryAndTheEventsTellLiarsFromTheRest(t *testing.T) {
	out := quickDir(t)
	s := finishSeekers(t, amongLiars+"faults.attack=reverse robust.tolerance=2", out)
	honest := 0.0
	for _, n := range s.Nodes {
		if n.Liar != (n.ID%3 == 0) || !n.Liar && (n.LeftOut[0] != 16 || n.LeftOut[3] != 16) {
			t.Errorf("node %d is a liar: %v, and has left out %v", n.ID, n.Liar, n.LeftOut)
		}
		if !n.Liar {
			honest += *n.Loss / 4
		}
	}
	if math.Abs(s.Metrics["loss"]-honest) > 1e-9 || s.Status != runlog.Complete {
		t.Errorf("the run is %s with the loss %v, and the honest nodes have %v", s.Status, s.Metrics["loss"], honest)
	}
	var details []string
	err := runlog.EachLine(filepath.Join(runlog.NodeDir(out, 1), runlog.EventsFile), func(e runlog.Event) {
		if e.Event == "left out" && *e.Peer == 3 {
			details = append(details, strings.TrimSuffix(e.Detail, " in all"))
		}
	})
	if got := strings.Join(details, " "); err != nil || got != "1 2 4 8 16" {
		t.Errorf("the events count %q, with the error %v", got, err)
	}
}

// runaway is a seeker that diverges in every round.
type runaway struct{ seeker }

func (r runaway) Train(ctx context.Context, round int, x []float32) ([]node.Metric, error) {
	x[0] = float32(math.Inf(1))
	return r.seeker.Train(ctx, round, x)
}

func TestALiarThatDivergesDoesNotEndTheRun(t *testing.T) {
	factory := func(s node.Setup) (node.Learner, error) {
		learner := seeker{s.Node, 10, func() error { return nil }}
		if s.Node == 3 {
			return runaway{learner}, nil
		}
		return learner, nil
	}
	for _, c := range []string{"sharing.correction=0.1", "sharing.synchronous=false", "mode=fedavg"} {
		o := Options{Out: quickDir(t), Learners: map[string]node.Factory{"seeker": factory}}
		if s, err := Run(t.Context(), small(t, amongLiars+c), o); err != nil || s.Rounds != 16 {
			t.Errorf("%s: %v", c, err)
		}
	}
}
