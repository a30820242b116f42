package experiment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// averages returns what a node has logged of the mean model's loss, by round.
func averages(t *testing.T, out string, id int) map[int]float64 {
	t.Helper()
	losses := map[int]float64{}
	err := runlog.EachLine(filepath.Join(runlog.NodeDir(out, id), runlog.MetricsFile), func(m runlog.Metrics) {
		if loss, logged := m.Metrics["average_loss"]; logged {
			losses[m.Round] = loss
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return losses
}

func averageFile(t *testing.T, out string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(out, runlog.AverageFile))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestTheAverageChangesNoTrainingAndResumesExactly(t *testing.T) {
	tiny := "data.path=" + writeTinyImages(t) + " eval.every=3 train.batch=2 "
	for _, c := range []string{"graph.kind=ring sharing.strategy=delta", "graph.kind=epidemic graph.degree=1"} {
		without := mustRun(t, small(t, tiny+c), Options{})
		c = tiny + c + " eval.average=true eval.train=true"
		whole := withOut(t, Options{})
		expectSame(t, "with the average", mustRun(t, small(t, c), whole), without)

		parts := withOut(t, Options{Resume: true})
		mustRun(t, small(t, c+" rounds=6 network.transport=libp2p"), parts)
		mustRun(t, small(t, c), parts)
		want := averages(t, whole.Out, 0)
		if got := averages(t, parts.Out, 5); len(want) != 4 || !maps.Equal(got, want) {
			t.Errorf("%s: after a resume the losses are %v, want %v", c, got, want)
		}
		if averageFile(t, parts.Out) != averageFile(t, whole.Out) {
			t.Errorf("%s: a resume gives another mean model", c)
		}
	}
}

func TestANodeWithoutACheckpointGetsAModelFromThoseThatWaitToAverage(t *testing.T) {
	// Those whom it asks need not be waiting for its model, and may have gone on to the evaluation.
	c := "data.path=" + writeTinyImages(t) + " graph.kind=epidemic graph.degree=1 eval.every=1 eval.average=true "
	for lost := range 3 {
		o := withOut(t, Options{Resume: true})
		mustRun(t, small(t, c+"rounds=2"), o)
		if err := os.Remove(filepath.Join(runlog.NodeDir(o.Out, lost), "checkpoint-2.bin")); err != nil {
			t.Fatal(err)
		}
		s, err := Run(t.Context(), small(t, c+"rounds=4"), o)
		if err != nil || s.Nodes[lost].Adopted != 1 || len(averages(t, o.Out, lost)) != 4 {
			t.Fatalf("without the checkpoint of node %d: summary %+v, error %v", lost, s, err)
		}
	}
}

func TestNobodyWaitsToAverageWithANodeThatFailsOrStops(t *testing.T) {
	c := small(t, "model.name=drifter graph.kind=ring eval.every=1 eval.average=true rounds=1000000")
	inRound3 := func(act func() error) Options {
		return withOut(t, drifters(func(d *drifter) {
			d.trained = func(round int) (_ []node.Metric, err error) {
				if round == 2 && d.Node == 4 {
					err = act()
				}
				return []node.Metric{{Name: "loss", Value: 1}}, err
			}
		}))
	}
	broken := errors.New("broken")
	if _, err := Run(t.Context(), c, inRound3(func() error { return broken })); !errors.Is(err, broken) {
		t.Errorf("a failure gives the error %v", err)
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	o := inRound3(func() error {
		stop()
		return nil
	})
	s, err := Run(ctx, c, o)
	// Averaging keeps the mean, and each round halves its distance to the mean id.
	if !errors.Is(err, ErrInterrupted) ||
		math.Abs(s.Metrics["average_position"]-2.5*(1-math.Pow(0.5, float64(s.Rounds)))) > 1e-5 {
		t.Fatalf("a stop gives the summary %+v and the error %v", s, err)
	}
	averageFile(t, o.Out)
}

// sampleCounter is a drifter whose loss on some samples is their number.
type sampleCounter struct{ node.Learner }

func (sampleCounter) EvaluateOn(_ context.Context, _ []float32, samples node.Samples) ([]node.Metric, error) {
	return []node.Metric{{Name: "loss", Value: float64(samples.Len())}}, nil
}

func TestAUsersLearnerIsGivenItsOtherSamplesOrRefused(t *testing.T) {
	learners := func(loads, evaluates bool) Options {
		factory := func(s node.Setup) (node.Learner, error) {
			if loads {
				if _, err := s.Data(); err != nil {
					return nil, err
				}
			}
			learner, err := drifters(behaving).Learners["drifter"](s)
			if evaluates {
				learner = sampleCounter{learner}
			}
			return learner, err
		}
		return withOut(t, Options{Learners: map[string]node.Factory{"drifter": factory}})
	}
	tiny := "model.name=drifter nodes=2 rounds=1 data.path=" + writeTinyImages(t) + " "
	s := mustRun(t, small(t, tiny+"data.validation=0.34 eval.train=true data.partition=contiguous"), learners(true, true))
	led := mustRun(t, small(t, tiny+"data.validation=0.34 mode=fedavg"), learners(true, true))
	if s.Metrics["validation_loss"] != 4 || s.Metrics["shard_loss"] != 4 || led.Metrics["validation_loss"] != 4 {
		t.Errorf("gossip has the metrics %v, and FedAvg %v", s.Metrics, led.Metrics)
	}
	for _, assignment := range []string{"data.validation=0.3", "eval.train=true"} {
		key, _, _ := strings.Cut(assignment, "=")
		for want, o := range map[string]Options{"Setup.Data": learners(false, true), "EvaluateOn": learners(true, false)} {
			_, err := Run(t.Context(), small(t, tiny+assignment), o)
			if text := fmt.Sprint(err); !errors.Is(err, ErrRefused) || !strings.Contains(text, want) || !strings.Contains(text, key) {
				t.Errorf("%s without %s gives the error %v", key, want, err)
			}
		}
	}
}

func TestScaleFLValidatesItsGlobalModel(t *testing.T) {
	s := mustRun(t, small(t, tinyScaleFL+"nodes=2 rounds=1 data.validation=0.34 federated.local_validation=0.25"), Options{})
	if loss := s.Metrics["validation_loss"]; loss == 0 || loss == s.Metrics["loss"] {
		t.Errorf("the metrics are %v", s.Metrics)
	}
}
