package objective

import (
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/node"
)

// width is more than a vector register holds, so a row goes through both the assembly and its twin.
const width = 11

// samples are neither in order nor from 0, so an objective that mistakes a row for a sample is caught.
var samples = []int{5, 0, 9, 2, 7}

var data = golden.Samples{Channels: 6, Classes: width}

// subject is an objective under test.
type subject struct {
	new   func() nn.Objective
	width int // of an output
	// lastExit, if set, is the objective without the terms that treat the last exit as a constant.
	lastExit nn.Objective
}

func TestConformance(t *testing.T) {
	for name, s := range map[string]subject{
		"cross-entropy": {width: width, new: func() nn.Objective { return &CrossEntropy{Labels: data} }},
		"distillation": {
			width: width,
			new: func() nn.Objective {
				return &CrossEntropy{Labels: data, Distill: Distillation{Weight: 4, Temperature: 3}}
			},
			lastExit: &CrossEntropy{Labels: data},
		},
		"squared error": {width: width, new: func() nn.Objective { return &SquaredError{Targets: noise(1, 10*width)} }},
		"regression": {
			width: 1,
			new: func() nn.Objective {
				return &Regression{Targets: data, Scaling: datasets.Target{Mean: 50, Std: 3}, Distill: Distillation{Weight: 4}}
			},
			lastExit: &Regression{Targets: data},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Run("gradients match finite differences", s.gradientsMatchFiniteDifferences)
			t.Run("a batch is the mean of its samples", s.batchIsTheMeanOfItsSamples)
			t.Run("history leaves no trace", s.historyLeavesNoTrace)
			t.Run("the score's loss is the training loss", s.scoreHasTheTrainingLoss)
			t.Run("NaN reaches the loss", s.nanReachesTheLoss)
			t.Run("a step allocates nothing", s.allocatesNothing)
			t.Run("the trainer learns it", s.isLearned)
		})
	}
}

func noise(stream, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(2 * golden.Noise(stream, i))
	}
	return values
}

// exitsFor returns exits whose rows depend only on their samples.
func (s subject) exitsFor(count int, samples []int) []nn.Exit {
	exits := make([]nn.Exit, count)
	for j := range exits {
		for _, i := range samples {
			exits[j].Output = append(exits[j].Output, noise(100*(j+1)+i, s.width)...)
		}
		exits[j].Gradient = make([]float32, len(exits[j].Output))
	}
	return exits
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance }

func lossOf(t *testing.T, score nn.Score) node.Metric {
	t.Helper()
	metrics := score.Metrics()
	i := slices.IndexFunc(metrics, func(m node.Metric) bool { return m.Name == learning.Loss })
	if i < 0 {
		t.Fatalf("no loss among %v", metrics)
	}
	return metrics[i]
}

func (s subject) gradientsMatchFiniteDifferences(t *testing.T) {
	const h = 1.0 / 128
	for _, count := range []int{1, 3} {
		exits := s.exitsFor(count, samples)
		s.new().Loss(exits, samples)
		for j, exit := range exits {
			o := s.new()
			if j == count-1 && s.lastExit != nil {
				o = s.lastExit
			}
			for k, got := range exit.Gradient {
				lossAt := func(offset float32) float64 {
					moved := s.exitsFor(count, samples)
					moved[j].Output[k] += offset
					return o.Loss(moved, samples)
				}
				if slope := (lossAt(h) - lossAt(-h)) / (2 * h); !near(float64(got), slope, 1e-5) {
					t.Fatalf("exit %d of %d, value %d: gradient %v, slope %v", j, count, k, got, slope)
				}
			}
		}
	}
}

func (s subject) batchIsTheMeanOfItsSamples(t *testing.T) {
	n := float64(len(samples))
	batch := s.exitsFor(3, samples)
	loss := s.new().Loss(batch, samples)
	mean := 0.0
	for r, i := range samples {
		alone := s.exitsFor(3, []int{i})
		mean += s.new().Loss(alone, []int{i}) / n
		for j := range alone {
			for k, d := range alone[j].Gradient {
				if got := batch[j].Gradient[r*s.width+k]; !near(float64(got), float64(d)/n, 1e-7) {
					t.Fatalf("exit %d, sample %d: gradient %v in the batch, and %v alone", j, i, got, d)
				}
			}
		}
	}
	if !near(loss, mean, 1e-12) {
		t.Errorf("loss %v, but the samples' mean is %v", loss, mean)
	}
}

func (s subject) historyLeavesNoTrace(t *testing.T) {
	want := s.exitsFor(3, samples)
	wantLoss := s.new().Loss(want, samples)

	used := s.new()
	used.Loss(s.exitsFor(2, samples[:2]), samples[:2])
	got := s.exitsFor(3, samples)
	for _, exit := range got {
		copy(exit.Gradient, noise(2, len(exit.Gradient)))
	}
	if loss := used.Loss(got, samples); loss != wantLoss {
		t.Errorf("loss %v, want %v", loss, wantLoss)
	}
	for j, untouched := range s.exitsFor(3, samples) {
		if !slices.Equal(got[j].Gradient, want[j].Gradient) {
			t.Errorf("exit %d: the gradient depends on earlier calls, or on what its buffer held", j)
		}
		if !slices.Equal(got[j].Output, untouched.Output) {
			t.Errorf("exit %d: the output was changed", j)
		}
	}
}

func (s subject) scoreHasTheTrainingLoss(t *testing.T) {
	o := s.new()
	exits := s.exitsFor(1, samples)
	o.NewScore(s.width).Add(1, noise(3, s.width)) // another evaluation, which must not count
	score := o.NewScore(s.width)
	row := make([]float32, s.width)
	for r, i := range slices.Backward(samples) {
		copy(row, exits[0].Output[r*s.width:])
		score.Add(i, row)
	}
	if got, want := lossOf(t, score).Value, o.Loss(exits, samples); !near(got, want, 1e-12) {
		t.Errorf("loss %v, want %v", got, want)
	}
	for _, m := range score.Metrics() {
		if m.Weight != float64(len(samples)) {
			t.Errorf("%s has the weight %v for %d samples", m.Name, m.Weight, len(samples))
		}
	}
}

func (s subject) nanReachesTheLoss(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		for k := range s.width {
			exits := s.exitsFor(2, samples)
			exits[0].Output[k] = float32(bad)
			loss := s.new().Loss(exits, samples)
			score := s.new().NewScore(s.width)
			score.Add(samples[0], exits[0].Output[:s.width])
			scored := lossOf(t, score).Value
			if math.IsNaN(bad) && (!math.IsNaN(loss) || !math.IsNaN(scored)) {
				t.Errorf("NaN in output %d: loss %v in training, and %v in evaluation", k, loss, scored)
			}
		}
	}
}

func (s subject) allocatesNothing(t *testing.T) {
	o := s.new()
	exits := s.exitsFor(3, samples)
	if n := testing.AllocsPerRun(10, func() { o.Loss(exits, samples) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func (s subject) isLearned(t *testing.T) {
	spec := nn.Spec{Name: "linear", Input: [3]int{data.Channels, 1, 1}, Regression: s.width == 1}
	if !spec.Regression {
		spec.Classes = s.width
	}
	a, err := nn.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	var trainer nn.Trainer
	params := a.Init(1)
	batch := nn.Batch{Data: data, Objective: s.new(), Indices: samples}
	evaluate := func() float64 {
		score, err := trainer.Evaluate(t.Context(), a, params, batch)
		if err != nil {
			t.Fatal(err)
		}
		return lossOf(t, score).Value
	}
	before := evaluate()
	optimizer := nn.NewOptimizer(a, nn.OptimizerOptions{Adam: true, Rate: 0.1})
	for range 200 {
		if _, err := trainer.Step(params, optimizer, batch); err != nil {
			t.Fatal(err)
		}
	}
	if after := evaluate(); !(after < before/20) {
		t.Errorf("the loss went from %v to %v", before, after)
	}
}
