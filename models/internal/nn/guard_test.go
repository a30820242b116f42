package nn_test

import (
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

func TestTheGuardLeavesAnOrdinaryStepItsBits(t *testing.T) {
	var trainer nn.Trainer // shared, so that a gradient left by another model would show
	data := golden.Samples{Channels: 3}
	batch := nn.Batch{Data: data, Objective: &objective.Regression{Targets: data}, Indices: batchOf(0, 8)}
	for _, spec := range []nn.Spec{
		{Name: "mlp", Hidden: []int{90, 37}},
		{Name: "resnet14", Width: 0.25, Exits: []int{1, 3}, LastExit: 2, BatchStats: true},
		{Name: "resnet8", Width: 0.25},
	} {
		spec.Input = [3]int{3, 4, 4}
		spec.Regression = true
		a := architecture(t, spec)
		plain := a.Init(1)
		guarded := a.Init(1)
		optimizer := nn.NewOptimizer(a, nn.OptimizerOptions{Rate: 0.002, WeightDecay: 0.1})
		want, _ := trainer.Step(plain, optimizer, batch)
		got, err := trainer.GuardedStep(guarded, optimizer, batch)
		if err != nil || got != want || !slices.Equal(guarded, plain) {
			t.Errorf("%s: loss %v, want %v, error %v, or another model", spec.Name, got, want, err)
		}
	}
}

func TestTheGuardFitsAFarRowInPlaceOfOvershooting(t *testing.T) {
	a := architecture(t, nn.Spec{Name: "linear", Input: [3]int{2, 1, 1}, Regression: true})
	far := nn.Filler(func(dst []float32, _ int) { copy(dst, []float32{30, -40}) })
	batch := nn.Batch{Data: far, Objective: &objective.Regression{Targets: golden.Samples{}}, Indices: []int{0}}
	optimizer := nn.NewOptimizer(a, nn.OptimizerOptions{Rate: 0.05})
	params := []float32{1, 0, 0}
	var trainer nn.Trainer
	if _, err := trainer.GuardedStep(params, optimizer, batch); err != nil {
		t.Fatal(err)
	}
	expectNear(t, "output", float64(30*params[0]-40*params[1]+params[2]), -1.5)
}
