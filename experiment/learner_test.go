package experiment

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learningtest"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

func TestTheNativeLearnerConforms(t *testing.T) {
	for _, c := range []string{
		"model.name=linear train.lr=0.005 train.momentum=0.5",
		"model.name=resnet8 model.width=0.25 train.optimizer=adam train.lr=0.01 train.batch=8 eval.samples=50",
	} {
		task := mustPlan(t, small(t, c)).task
		t.Run(c, func(t *testing.T) {
			learningtest.Run(t, func(id int) node.Learner { return task.Model.NewLearner(task.Data.Peer(id)) })
		})
	}
}

// drifter moves one value towards its node's id, and counts its rounds in a statistic. Its fields make it misbehave.
type drifter struct {
	node.Setup
	Steps int

	tensors  []node.Tensor
	initial  []float32
	trained  func(round int) ([]node.Metric, error)
	untested bool
	resets   int
}

func (d *drifter) Tensors() []node.Tensor    { return d.tensors }
func (d *drifter) Initial() []float32        { return d.initial }
func (d *drifter) Samples() int              { return 1 + d.Node }
func (d *drifter) Rate(int) float64          { return 0.5 }
func (d *drifter) Reset()                    { d.resets++ }
func (d *drifter) Save(w io.Writer) error    { return gob.NewEncoder(w).Encode(d.Steps) }
func (d *drifter) Restore(r io.Reader) error { return gob.NewDecoder(r).Decode(&d.Steps) } // gob reads ahead

func (d *drifter) Train(_ context.Context, round int, x []float32) ([]node.Metric, error) {
	d.Steps++
	x[0] += (float32(d.Node) - x[0]) / 2
	x[1] = float32(d.Steps)
	return d.trained(round)
}

func (d *drifter) Evaluate(_ context.Context, x []float32) ([]node.Metric, error) {
	if d.untested {
		return nil, nil
	}
	return []node.Metric{
		{Name: "position", Value: float64(x[0])}, {Name: "id", Value: float64(d.Node), Weight: float64(d.Samples())},
		{Name: "undefined", Value: math.NaN()},
	}, nil
}

func drifters(change func(*drifter)) Options {
	return Options{Learners: map[string]node.Factory{"drifter": func(s node.Setup) (node.Learner, error) {
		d := &drifter{
			Setup: s, initial: []float32{0, 0},
			tensors: []node.Tensor{{Name: "position"}, {Name: "steps", Shape: []int{1}, Statistic: true}},
			trained: func(round int) ([]node.Metric, error) {
				return []node.Metric{{Name: "loss", Value: 1}, {Name: "round", Value: float64(round)}}, nil
			},
		}
		change(d)
		return d, nil
	}}}
}

func behaving(*drifter) {}

func TestAUsersMetricsReachTheLogsTheProgressAndTheSummary(t *testing.T) {
	o := drifters(behaving)
	o.Out = t.TempDir()
	var last Progress
	o.Progress = func(p Progress) { last = p }
	s := mustRun(t, small(t, "model.name=drifter graph.kind=full data.path=/no/such/file"), o)
	// Every round halves the distance to the mean id, 2.5.
	if math.Abs(s.Metrics["position"]-2.5) > 0.001 || s.Metrics["train_round"] != 11 || s.Nodes[4].Metrics["id"] != 4 || len(s.Metrics) != 4 {
		t.Errorf("the summary has %v, and node 4 %v", s.Metrics, s.Nodes[4].Metrics)
	}
	if s.AccuracyMean != nil || last.Accuracy != nil || last.Metrics()["id"] != 2.5 {
		t.Errorf("the last progress has %v", last.Metrics())
	}
	var rounds []float64
	err := runlog.EachLine(filepath.Join(runlog.NodeDir(o.Out, 0), runlog.MetricsFile), func(m runlog.Metrics) {
		rounds = append(rounds, m.Metrics["train_round"])
	})
	if err != nil || len(rounds) != 12 || rounds[7] != 7 {
		t.Errorf("the log has the rounds %v; error %v", rounds, err)
	}
	// Nothing is evaluated again, so the metrics must come from the checkpoints.
	if err := os.Remove(filepath.Join(o.Out, runlog.SummaryFile)); err != nil {
		t.Fatal(err)
	}
	o.Resume = true
	s = mustRun(t, small(t, "model.name=drifter graph.kind=full data.path=/no/such/file"), o)
	if s.Nodes[4].Metrics["id"] != 4 {
		t.Errorf("after a resume node 4 has %v", s.Nodes[4].Metrics)
	}
}

func TestACoordinatorWithoutATestSetPoolsItsClientsMetrics(t *testing.T) {
	c := small(t, "model.name=drifter mode=fedavg nodes=3")
	// The ids 0, 1 and 2 have the weights 1, 2 and 3, in training too.
	s := mustRun(t, c, drifters(func(d *drifter) { d.untested = d.Node == d.Nodes }))
	if math.Abs(s.Metrics["id"]-8.0/6) > 1e-9 || math.Abs(s.Metrics["position"]-8.0/6) > 0.001 {
		t.Errorf("the pooled metrics are %v", s.Metrics)
	}
	if s := mustRun(t, c, drifters(behaving)); s.Metrics["id"] != 3 {
		t.Errorf("with its own test, the coordinator has %v", s.Metrics)
	}
}

func TestAUsersLearnerResumesExactlyOnOtherMachines(t *testing.T) {
	for _, c := range []string{"sharing.strategy=topk ", "mode=fedavg federated.sample_rate=0.5 "} {
		c += "model.name=drifter"
		want, o := mustRun(t, small(t, c), drifters(behaving)), drifters(behaving)
		o.Out, o.Resume = t.TempDir(), true
		mustRun(t, small(t, c+" rounds=5"), o)
		hashes := func(s *Summary) (all []string) {
			for _, n := range s.Nodes {
				all = append(all, n.ModelSHA256)
			}
			if s.Coordinator != nil {
				all = append(all, s.Coordinator.ModelSHA256)
			}
			return all
		}
		if got := onMachines(t, c, o, 2, 4); !slices.Equal(hashes(got), hashes(want)) {
			t.Errorf("%s: the models are %v, want %v", c, hashes(got), hashes(want))
		}
		for want, change := range map[string]func(*drifter){
			"the learner's tensors":        func(d *drifter) { d.tensors[0].Name = "other" },
			"the learner's initial vector": func(d *drifter) { d.initial[0] = 1 },
		} {
			changed := drifters(change)
			changed.Out, changed.Resume = o.Out, true
			if _, err := Run(t.Context(), small(t, c+" rounds=20"), changed); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) {
				t.Errorf("error %v, want %q", err, want)
			}
		}
	}
}

func TestAClientsLearnerIsResetEveryRoundAndAPeersIsNot(t *testing.T) {
	for mode, want := range map[string]int{"gossip": 0, "fedavg": 12} {
		var first *drifter
		mustRun(t, small(t, "model.name=drifter mode="+mode), drifters(func(d *drifter) { first = cmp.Or(first, d) }))
		if first.resets != want {
			t.Errorf("%s: it was reset %d times, want %d", mode, first.resets, want)
		}
	}
}

func TestAUsersModelFileCanStartAnotherRun(t *testing.T) {
	o := drifters(behaving)
	o.Out = t.TempDir()
	mustRun(t, small(t, "model.name=drifter graph.kind=full"), o)
	c := small(t, "model.name=drifter nodes=1 rounds=1")
	c.Model.Init = filepath.Join(runlog.NodeDir(o.Out, 0), runlog.ModelFile)
	// Node 0 goes half way from 2.5 to its id.
	if s := mustRun(t, c, drifters(behaving)); math.Abs(s.Metrics["position"]-1.25) > 0.001 {
		t.Errorf("the metrics are %v", s.Metrics)
	}
}

func TestALearnerMayAskForTheConfigsData(t *testing.T) {
	for mode, want := range map[string][][2]int{
		"gossip": {{3000, 200}, {3000, 200}},
		"fedavg": {{3000, 0}, {3000, 0}, {0, 200}},
	} {
		var got [][2]int
		text, err := Check(small(t, "model.name=drifter nodes=2 mode="+mode), drifters(func(d *drifter) {
			data, err := d.Data()
			if err != nil || len(data.Schema.Classes) != 10 {
				t.Fatal(data.Schema, err)
			}
			got = append(got, [2]int{data.Train.Len(), data.Test.Len()})
		}))
		if err != nil || !slices.Equal(got, want) || !strings.Contains(text, "6000 training") {
			t.Errorf("%s: the nodes got %v samples, want %v; error %v\n%s", mode, got, want, err, text)
		}
	}
}

func TestALearnerThatBreaksTheContractIsNamed(t *testing.T) {
	returning := func(err error, metrics ...node.Metric) func(*drifter) {
		return func(d *drifter) { d.trained = func(int) ([]node.Metric, error) { return metrics, err } }
	}
	for _, c := range []struct {
		config, want string
		refused      bool
		change       func(*drifter)
	}{
		{"", "node 1 another initial vector", true, func(d *drifter) { d.initial[0] = float32(d.Node) }},
		{"", "node 1 other tensors", true, func(d *drifter) { d.tensors[1].Statistic = d.Node == 0 }},
		{"", "have 2 values, but its initial vector has 1", true, func(d *drifter) { d.initial = d.initial[:1] }},
		{"", "a name of its own", true, func(d *drifter) { d.tensors[1].Name = "position" }},
		{"model.name=drfter", `this program's learner "drifter"`, true, behaving},
		{"mode=scalefl", "scalefl needs sub-models", true, behaving},
		{"mode=coded-train nodes=4", "coded-train needs gradients", true, behaving},
		{"nodes=1", "node 0 failed in round 1: EOF", false, returning(io.EOF)},
		{"nodes=1", `no metric named "loss"`, false, returning(nil)},
		{"nodes=1", "node 0 diverged in round 1", false, returning(nil, node.Metric{Name: "loss", Value: math.Inf(1)})},
	} {
		o := drifters(c.change)
		o.Out = t.TempDir()
		_, err := Run(t.Context(), small(t, "model.name=drifter "+c.config), o)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrRefused) != c.refused {
			t.Errorf("error %v, want %q", err, c.want)
		}
	}
}
