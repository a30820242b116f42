package nn_test

import (
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/models/internal/nn"
)

// A dense layer takes some steps itself. The batches lie on both sides of the largest for which it does.
func TestAStepHasTheBitsOfItsGradientAndThenItsUpdate(t *testing.T) {
	spec := nn.Spec{Name: "mlp", Input: [3]int{123, 1, 1}, Classes: 10, Hidden: []int{61, 30}}
	a := architecture(t, spec)
	anchor := a.Init(2)
	var trainer nn.Trainer
	for _, c := range []struct {
		batch       int
		decay, pull float32
	}{{1, 0, 0}, {11, 0.5, 0}, {32, 0, 0}, {33, 0.5, 0}, {8, 0, 0.5}, {70, 0, 0}} {
		batch := goldenBatch(spec, batchOf(0, c.batch))
		want := a.Init(1)
		_, gradient, err := trainer.Gradient(a, want, batch)
		if err != nil {
			t.Fatal(err)
		}
		kernel.AddDifference(gradient, want, anchor, c.pull)
		kernel.SGD(want, gradient, 0.25, c.decay)

		got := a.Init(1)
		optimizer := nn.NewOptimizer(a, nn.OptimizerOptions{Rate: 0.25, WeightDecay: float64(c.decay)})
		optimizer.PullTowards(anchor, float64(c.pull))
		if _, err := trainer.Step(got, optimizer, batch); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(got, want) || slices.Equal(got, a.Init(1)) {
			t.Errorf("%+v: the step differs, or changes nothing", c)
		}
	}
}
