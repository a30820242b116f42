package nn_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/numeric/noise"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

// privateSum returns the noisy sum of gradients that a private step goes by, worked out from how it moves the model.
func privateSum(t *testing.T, a *nn.Architecture, b nn.Batch, clip, deviation float64) []float32 {
	t.Helper()
	const expected, rate = 7, 1024 // a long step is not lost in the rounding of the parameters
	start := golden.Params(a.Layout)
	params := slices.Clone(start)
	privacy := nn.Privacy{Clip: clip, Noise: deviation, Expected: expected, Random: new(noise.Secret).Stream("", 0)}
	optimizer := nn.NewOptimizer(a, nn.OptimizerOptions{Rate: rate * expected})
	if _, _, err := new(nn.Trainer).PrivateStep(params, optimizer, b, privacy); err != nil {
		t.Fatal(err)
	}
	sum := golden.Change(start, params)
	for i := range sum {
		sum[i] /= rate
	}
	return sum
}

func goldenBatch(spec nn.Spec, indices []int) nn.Batch {
	data := golden.Samples{Channels: spec.Input[0], Classes: spec.Classes}
	return nn.Batch{
		Data: data, Objective: &objective.CrossEntropy{Labels: data}, Indices: indices, Noise: rand.New(rand.NewPCG(1, 2)),
	}
}

func TestClippedGradientsMatchPyTorch(t *testing.T) {
	var cases []struct {
		Spec           nn.Spec
		Batch, Longest int
		Clip           float64
		Sum, Alone     golden.Digest
	}
	golden.Load(t, "testdata/private.json", &cases)
	golden.OnEveryPath(t, func(t *testing.T) {
		for _, c := range cases {
			a := architecture(t, c.Spec)
			sum := privateSum(t, a, goldenBatch(c.Spec, flat.Indices(c.Batch)), c.Clip, 0)
			c.Sum.Check(t, c.Spec.Name+"'s sum", a.Layout, sum, 2e-4)
			alone := privateSum(t, a, goldenBatch(c.Spec, []int{c.Longest}), c.Clip, 0)
			c.Alone.Check(t, c.Spec.Name+"'s longest", a.Layout, alone, 2e-4)
		}
	})
}

var withEveryLayer = nn.Spec{Name: "custom", Input: [3]int{2, 8, 8}, Classes: 3, Layers: []nn.Layer{
	{Type: "conv", Out: 8, Size: 3}, {Type: "norm", Groups: 2}, {Type: "relu"}, {Type: "pool"},
	{Type: "dense", Out: 300}, {Type: "relu"}, {Type: "dropout", Rate: 0.3},
}}

// scaledSample multiplies the inputs of one sample.
type scaledSample struct {
	nn.Inputs
	sample int
	factor float32
}

func (s scaledSample) Fill(dst []float32, i int) {
	s.Inputs.Fill(dst, i)
	for at := range dst {
		if i == s.sample {
			dst[at] *= s.factor
		}
	}
}

func TestOneMoreSampleMovesTheSumByAtMostTheClip(t *testing.T) {
	const clip = 0.01
	plain := nn.Spec{Name: "mlp", Input: [3]int{9, 1, 1}, Classes: 3, Hidden: []int{20}}
	for _, spec := range []nn.Spec{withEveryLayer, plain} {
		a := architecture(t, spec)
		for size := range 4 {
			without := privateSum(t, a, goldenBatch(spec, flat.Indices(size)), clip, 0)
			for _, factor := range []float32{1, 1e6, math.MaxFloat32, float32(math.Inf(1))} {
				b := goldenBatch(spec, flat.Indices(size+1))
				b.Data = scaledSample{b.Data, size, factor}
				squared := 0.0
				for _, d := range golden.Change(privateSum(t, a, b, clip, 0), without) {
					squared += float64(d) * float64(d)
				}
				// A sample that overflows makes the rest go again, with other dropout.
				redrawn := factor > 1e6 && len(spec.Layers) > 0 && size > 0
				moved := math.Sqrt(squared) / clip
				if math.IsNaN(moved) || moved > 1.0001 && !redrawn || factor == 1 && moved < 0.9999 {
					t.Errorf("%s: sample %d, times %g, moves the sum by %v clips", spec.Name, size, factor, moved)
				}
			}
		}
	}
}

func TestEveryTensorGetsNoiseOfTheStatedDeviation(t *testing.T) {
	const clip, multiplier = 0.5, 3
	a := architecture(t, withEveryLayer)
	for _, size := range []int{0, 5} {
		noisy := privateSum(t, a, goldenBatch(withEveryLayer, flat.Indices(size)), clip, multiplier)
		added := golden.Change(noisy, privateSum(t, a, goldenBatch(withEveryLayer, flat.Indices(size)), clip, 0))
		for _, tensor := range a.Tensors {
			var squares []float64
			for _, v := range tensor.Of(added) {
				squares = append(squares, float64(v)*float64(v))
			}
			ratio := math.Sqrt(stat.Mean(squares, nil)) / (clip * multiplier)
			if slices.Contains(squares, 0) || math.Abs(ratio-1) > 4/math.Sqrt(2*float64(tensor.Size)) {
				t.Errorf("with %d samples, %s has %v times the stated noise, or a value with none", size, tensor.Name, ratio)
			}
		}
	}
}

// BenchmarkPrivateStep is BenchmarkStep under DP-SGD, with the drawing of its batches.
func BenchmarkPrivateStep(b *testing.B) {
	data, err := datasets.Load(datasets.Options{})
	if err != nil {
		b.Fatal(err)
	}
	all := flat.Indices(data.Train.Len())
	for _, name := range []string{"mlp", "cnn", "lenet"} {
		for _, size := range []int{8, 16, 32} {
			b.Run(fmt.Sprint(name, ":", size), func(b *testing.B) {
				a := architecture(b, nn.Spec{Name: name, Input: grey, Classes: 10, Hidden: []int{200, 200}})
				var trainer nn.Trainer
				params := a.Init(1)
				optimizer := nn.NewOptimizer(a, nn.OptimizerOptions{Rate: 0.01})
				privacy := nn.Privacy{Clip: 1, Noise: 1, Expected: size, Random: new(noise.Secret).Stream("", 0)}
				batch := nn.Batch{Data: data.Train, Objective: &objective.CrossEntropy{Labels: data.Train}}
				for b.Loop() {
					batch.Indices = privacy.Random.Sample(batch.Indices[:0], all, float64(size)/float64(len(all)))
					if _, _, err := trainer.PrivateStep(params, optimizer, batch, privacy); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), "samples/s")
			})
		}
	}
}
