package nn_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

// splitCases have enough work in their layers for it to be split. The custom model has many channels.
var splitCases = []nn.Spec{
	{Name: "resnet8", Input: [3]int{1, 20, 20}},
	{Name: "lenet", Input: [3]int{1, 16, 16}},
	{Name: "mlp", Input: grey, Hidden: []int{200, 130}},
	{Name: "custom", Input: [3]int{130, 4, 4}, Layers: []nn.Layer{
		{Type: "conv", Out: 136, Padding: 1}, {Type: "conv", Out: 130, Padding: 1}, {Type: "conv", Out: 40, Stride: 2},
	}},
}

// trainOn returns a model's vector after a step on so many cores, followed by its outputs.
func trainOn(t *testing.T, cores int, a *nn.Architecture, options nn.OptimizerOptions) []float32 {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	var trainer nn.Trainer
	data := golden.Samples{Channels: a.Spec.Input[0], Classes: a.Spec.Classes}
	batch := nn.Batch{Data: data, Objective: &objective.CrossEntropy{Labels: data}, Indices: batchOf(0, 9)}
	params := golden.Params(a.Layout)
	if _, err := trainer.Step(params, nn.NewOptimizer(a, options), batch); err != nil {
		t.Fatal(err)
	}
	outputs, err := trainer.Predict(a, params, len(batch.Indices), nn.Rows(data, batch.Indices))
	if err != nil {
		t.Fatal(err)
	}
	return append(params, outputs...)
}

func TestTheBitsDoNotDependOnTheCores(t *testing.T) {
	if kernel.Active() == kernel.Portable {
		t.Skip("the work is divided alike on every path, and this one is slow")
	}
	for _, spec := range splitCases {
		spec.Classes = 10
		a := architecture(t, spec)
		for cores, options := range map[int]nn.OptimizerOptions{2: {Rate: 0.01}, 5: {Rate: 0.001, Adam: true}} {
			if !slices.Equal(trainOn(t, cores, a, options), trainOn(t, 1, a, options)) {
				t.Errorf("%s has other bits on %d cores than on one", spec.Name, cores)
			}
		}
	}
}

func TestAStepsAllocationsDoNotGrowWithItsLayers(t *testing.T) {
	var counts []float64
	for _, name := range []string{"linear", "lenet", "resnet8"} {
		a := architecture(t, nn.Spec{Name: name, Input: [3]int{1, 8, 8}, Classes: 10})
		var trainer nn.Trainer
		data := golden.Samples{Channels: 1, Classes: 10}
		batch := nn.Batch{Data: data, Objective: &objective.CrossEntropy{Labels: data}, Indices: batchOf(0, 4)}
		params := golden.Params(a.Layout)
		optimizer := nn.NewOptimizer(a, nn.OptimizerOptions{Rate: 0.01})
		counts = append(counts, testing.AllocsPerRun(3, func() {
			if _, err := trainer.Step(params, optimizer, batch); err != nil {
				t.Fatal(err)
			}
		}))
	}
	if slices.Max(counts) > counts[0] {
		t.Errorf("a step of linear, lenet and resnet8 allocates %v times", counts)
	}
}
