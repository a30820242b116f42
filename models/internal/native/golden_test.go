package native

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/models/internal/nn"
)

// goldenCase is a model and a task, and what bench/torch/golden_learner.py computes for them.
type goldenCase struct {
	Spec           nn.Spec
	Samples, Batch int
	Weights        string // train.class_weights
	Distill        float64
	Loss           float64
	Gradient       golden.Digest
	Training       []struct {
		Optimizer nn.OptimizerOptions
		Losses    []float64
		Change    golden.Digest
	}
}

// skewed is the golden samples, with classes of which the last is by far the commonest.
type skewed struct{ golden.Samples }

func (s skewed) Label(i int) int { return min(i%7, s.Classes-1) }

func TestRegressionAndClassWeightsMatchPyTorch(t *testing.T) {
	var cases []goldenCase
	golden.Load(t, "testdata/golden.json", &cases)
	golden.OnEveryPath(t, func(t *testing.T) {
		for _, c := range cases {
			t.Run(c.Spec.Name+"/"+c.Weights, c.check)
		}
	})
}

func (c goldenCase) shard() learning.Shard {
	set := skewed{golden.Samples{Channels: c.Spec.Input[0], Classes: c.Spec.Classes}}
	return learning.Shard{Set: set, Indices: flat.Indices(c.Samples)}
}

// model returns one whose rounds are single steps, through the samples in their order.
func (c goldenCase) model(t *testing.T, o nn.OptimizerOptions) *model {
	t.Helper()
	config := configs.Default()
	config.Rounds = 1 // so that distillation starts with the second step
	config.Train = configs.Train{LR: o.Rate, Momentum: o.Momentum, WeightDecay: o.WeightDecay, Batch: c.Batch, Steps: 1}
	if o.Adam {
		config.Train.Optimizer = "adam"
	}
	if err := config.Set("train.class_weights=" + c.Weights); err != nil {
		t.Fatal(err)
	}
	schema := datasets.Schema{Shape: c.Spec.Input, Classes: make([]string, c.Spec.Classes)}
	if c.Spec.Regression {
		schema.Target = &datasets.Target{Mean: 500, Std: 30}
	}
	m, err := newModel(learning.Request{Config: config, Schema: schema, ClassCounts: c.shard().Labels(c.Spec.Classes)}, c.Spec)
	if err != nil {
		t.Fatal(err)
	}
	m.distill.Weight = c.Distill
	return m
}

func (c goldenCase) check(t *testing.T) {
	m := c.model(t, nn.OptimizerOptions{})
	layout := *m.Layout()
	start := golden.Params(layout)
	part := learning.Shard{Set: c.shard().Set, Indices: flat.Indices(c.Batch)}
	gradient, loss, err := m.Gradient(nil, slices.Clone(start), part, nil)
	if err != nil {
		t.Fatal(err)
	}
	expectNear(t, "loss", loss, c.Loss)
	c.Gradient.Check(t, "gradient", layout, gradient, 2e-4)

	for _, run := range c.Training {
		x := slices.Clone(start)
		learner := c.model(t, run.Optimizer).NewLearner(learning.Assignment{Train: c.shard()})
		for round, want := range run.Losses {
			metrics, err := learner.Train(t.Context(), round, x)
			if err != nil {
				t.Fatal(err)
			}
			expectNear(t, fmt.Sprintf("loss %d under %+v", round, run.Optimizer), metrics[0].Value, want)
		}
		run.Change.Check(t, fmt.Sprintf("change under %+v", run.Optimizer), layout, golden.Change(x, start), 2e-3)
	}
}

func expectNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 5e-5*max(1, math.Abs(want))) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
