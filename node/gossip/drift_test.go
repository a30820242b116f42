package gossip

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/node/internal/nodetest"
	"github.com/starling-learn/starling/sharing"
)

// quadratic is the learner of bench/torch/golden_drift.py.
type quadratic struct {
	node.Learner
	id, steps int
	rates     []float64
}

func (q quadratic) Rate(round int) float64 { return q.rates[round] }

func (q quadratic) Train(_ context.Context, round int, x []float32) ([]node.Metric, error) {
	for range q.steps {
		for k := range x {
			curvature := float32(1 + (q.id+2*k)%3)
			optimum := float32((3*q.id+k)%7 - 3)
			x[k] -= float32(q.rates[round]) * curvature * (x[k] - optimum)
		}
	}
	return []node.Metric{{Name: "loss"}}, nil
}

// drifting returns five peers on a star, with the remedies and the strategy of a table.
func drifting(t *testing.T, spec nodetest.Spec, rounds int, edit func(*configs.Sharing)) (all peers) {
	c := spec.Config(4)
	edit(&c.Sharing)
	model := spec.Model(t, c)
	rule, err := chooseStrategy(c, mode.Site{Task: learning.Task{Model: model}}, false)
	if err != nil {
		t.Fatal(err)
	}
	o := &options{Model: model, Topology: generated(t, "star", 5), NewStrategy: rule.make, Drift: chooseDrift(c.Sharing)}
	for _, n := range nodetest.Nodes(t, rounds, memory.New(5)) {
		role, err := newPeer(n, o, model.NewLearner(learning.Assignment{Node: n.ID, Train: spec.Shard(10*n.ID, 4)}))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, role.(*peer))
	}
	return all
}

func TestRemediesForDriftMatchNumPy(t *testing.T) {
	var golden struct {
		Rates []float64
		Steps int
		Cases []struct {
			Keys struct {
				Correction float64
				Decay      float64 `json:"correction_decay"`
				Momentum   float64 `json:"outer_momentum"`
				Tracking   bool
			}
			Models [][]float64
		}
	}
	text, err := os.ReadFile("testdata/drift.json")
	if err == nil {
		err = json.Unmarshal(text, &golden)
	}
	if err != nil || len(golden.Cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	six := nodetest.Spec{Name: "linear", Input: [3]int{2, 1, 1}, Classes: 2}
	for _, want := range golden.Cases {
		all := drifting(t, six, len(golden.Rates), func(s *configs.Sharing) {
			s.Correction, s.CorrectionDecay = want.Keys.Correction, want.Keys.Decay
			s.OuterMomentum, s.Tracking = want.Keys.Momentum, want.Keys.Tracking
		})
		for _, p := range all {
			clear(p.params)
			p.learner = quadratic{p.learner, p.ID, golden.Steps, golden.Rates}
		}
		for id, got := range all.run(t).vectors() {
			if d := distance(got, want.Models[id]); d > 1e-5 {
				t.Errorf("%+v: node %d is off by %g", want.Keys, id, d)
			}
		}
	}
}

func allRemedies(s *configs.Sharing) {
	s.Correction = 0.2
	s.OuterMomentum = 0.5
	s.Tracking = true
}

// Under a strategy that preserves the mean, the remedies must not move it either.
func TestCorrectionsSumToZero(t *testing.T) {
	for _, strategy := range []string{"full", "delta", "choco"} {
		all := drifting(t, small, 8, func(s *configs.Sharing) {
			allRemedies(s)
			s.Strategy = strategy
		}).run(t)
		for name, part := range map[string]func(*drift) []float32{
			"c": func(d *drift) []float32 { return d.c },
			"s": func(d *drift) []float32 { return d.s },
		} {
			var largest, imbalance float64
			for k := range part(all[0].drift) {
				sum := 0.0
				for _, p := range all {
					sum += float64(part(p.drift)[k])
					largest = max(largest, math.Abs(float64(part(p.drift)[k])))
				}
				imbalance = max(imbalance, math.Abs(sum))
			}
			if largest == 0 || imbalance > 1e-3*largest {
				t.Errorf("%s: %s reaches %g, and sums to %g", strategy, name, largest, imbalance)
			}
		}
	}
}

func TestRemediesGoOnFromACheckpointUnderEveryStrategy(t *testing.T) {
	withStatistics := nodetest.Spec{Name: "resnet8", Input: [3]int{1, 4, 4}, Classes: 3, Width: 0.25}
	for _, strategy := range sharing.Names() {
		spec := small
		if strategy == "full" {
			spec = withStatistics
		}
		edit := func(s *configs.Sharing) {
			allRemedies(s)
			s.Strategy = strategy
		}
		resumed := drifting(t, spec, 4, edit)
		for id, p := range drifting(t, spec, 2, edit).run(t) {
			var saved bytes.Buffer
			if err := p.Save(&saved); err != nil {
				t.Fatal(err)
			}
			if err := resumed[id].Restore(&saved); err != nil || saved.Len() > 0 {
				t.Fatalf("%s: %v, with %d bytes left", strategy, err, saved.Len())
			}
			resumed[id].Totals = p.Totals
		}
		if !slices.Equal(resumed.run(t).models(), drifting(t, spec, 4, edit).run(t).models()) {
			t.Errorf("%s: the resumed run differs", strategy)
		}
	}
}
