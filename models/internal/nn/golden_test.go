package nn_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

// goldenCase is a model, and what PyTorch computes with it.
type goldenCase struct {
	Spec     nn.Spec
	Batch    int
	Distill  objective.Distillation
	Tensors  []string
	Logits   []float64
	Loss     float64
	Gradient golden.Digest
	Training []struct {
		Optimizer nn.OptimizerOptions
		Losses    []float64
		Change    golden.Digest
	}
}

func batchOf(step, size int) []int {
	batch := make([]int, size)
	for i := range batch {
		batch[i] = step*size + i
	}
	return batch
}

func TestModelsMatchPyTorch(t *testing.T) {
	var cases []goldenCase
	golden.Load(t, "testdata/golden.json", &cases)
	golden.OnEveryPath(t, func(t *testing.T) {
		for _, c := range cases {
			t.Run(fmt.Sprint(c.Spec.Name, "/", flat.Dimensions(c.Spec.Input[:])), c.check)
		}
	})
}

func (c goldenCase) check(t *testing.T) {
	a := architecture(t, c.Spec)
	var names []string
	for _, tensor := range a.Tensors {
		names = append(names, tensor.Name+" "+flat.Dimensions(tensor.Shape))
	}
	if !slices.Equal(names, c.Tensors) {
		t.Fatalf("tensors %v, want %v", names, c.Tensors)
	}
	var trainer nn.Trainer
	start := golden.Params(a.Layout)
	data := golden.Samples{Channels: c.Spec.Input[0], Classes: c.Spec.Classes}

	logits, err := trainer.Predict(a, start, c.Batch, nn.Rows(data, batchOf(0, c.Batch)))
	if err != nil || len(logits) != len(c.Logits) {
		t.Fatal(len(logits), err)
	}
	for i, want := range c.Logits {
		// A logit in which large terms cancel has their rounding errors, so the largest of its row sets a floor.
		row := c.Logits[i-i%c.Spec.Classes:][:c.Spec.Classes]
		expectWithin(t, "logit", float64(logits[i]), want, max(slices.Max(row), -slices.Min(row))/10)
	}

	batch := nn.Batch{Data: data, Objective: &objective.CrossEntropy{Labels: data, Distill: c.Distill}}
	batch.Indices = batchOf(0, c.Batch)
	loss, gradient, err := trainer.Gradient(a, slices.Clone(start), batch)
	if err != nil {
		t.Fatal(err)
	}
	expectNear(t, "loss", loss, c.Loss)
	c.Gradient.Check(t, "gradient", a.Layout, gradient, 2e-4)

	for _, run := range c.Training {
		params := slices.Clone(start)
		optimizer := nn.NewOptimizer(a, run.Optimizer)
		for step, want := range run.Losses {
			// Batches shrink, as at the end of a shard.
			batch.Indices = batchOf(step, c.Batch)[step:]
			loss, err := trainer.Step(params, optimizer, batch)
			if err != nil {
				t.Fatal(err)
			}
			expectNear(t, "training loss", loss, want)
		}
		run.Change.Check(t, fmt.Sprintf("change under %+v", run.Optimizer), a.Layout, golden.Change(params, start), 2e-3)
	}
}

func expectNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	expectWithin(t, what, got, want, 0)
}

// expectWithin is expectNear that allows a small value the error of one as large as floor.
func expectWithin(t *testing.T, what string, got, want, floor float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 5e-5*max(1, floor, math.Abs(want))) {
		t.Errorf("%s %v, want %v", what, got, want)
	}
}
