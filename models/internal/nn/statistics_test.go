package nn_test

import (
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/models/internal/nn"
)

// The reference is one batch of all samples, whose statistics are exactly those of the set.
func TestBatchStatisticsDoNotDependOnTheOrderOfATestSet(t *testing.T) {
	const count = 1001 // so that batches of 500 would leave one sample over
	a := architecture(t, nn.Spec{Name: "resnet8", Input: [3]int{1, 2, 2}, Classes: 2, Width: 0.25, BatchStats: true})
	params := golden.Params(a.Layout)
	darkThenBright := nn.Filler(func(dst []float32, i int) {
		golden.Samples{Channels: 1}.Fill(dst, i)
		dst[0] += float32(4 * (2 * i / count))
	})
	var trainer nn.Trainer
	want, err := trainer.Predict(a, params, count, darkThenBright)
	if err != nil {
		t.Fatal(err)
	}
	want = slices.Clone(want)
	outputsIn := func(order []int) []float32 {
		outputs := make([]float32, 2*count)
		keep := func(i int, output []float32) { copy(outputs[2*i:], output) }
		if err := trainer.PredictEach(t.Context(), a, params, darkThenBright, order, keep); err != nil {
			t.Fatal(err)
		}
		return outputs
	}
	sorted := outputsIn(flat.Indices(count))
	if !slices.Equal(sorted, outputsIn(rng.New(1, "order").Perm(count))) {
		t.Error("the outputs depend on the order")
	}
	var gap, size float64
	for i, v := range want {
		gap += math.Abs(float64(sorted[i] - v))
		size += math.Abs(float64(v))
	}
	if gap > 0.02*size {
		t.Errorf("the outputs are off by %.1f%%", 100*gap/size)
	}
}
