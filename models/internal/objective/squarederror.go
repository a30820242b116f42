package objective

import (
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/node"
)

// SquaredError is regression. A sample's loss is the mean over
// the outputs of (output − target)². Every exit has the weight 1.
type SquaredError struct {
	// Targets has a row for each sample, as wide as the model's output.
	Targets []float32
}

// Loss implements [nn.Objective].
func (e *SquaredError) Loss(exits []nn.Exit, samples []int) float64 {
	values := len(exits[0].Output)
	width := values / len(samples)
	total := 0.0
	for _, exit := range exits {
		clear(exit.Gradient)
		for r, i := range samples {
			output := exit.Output[r*width:][:width]
			target := e.Targets[i*width:][:width]
			total += squaredDistance(output, target)
			kernel.AddDifference(exit.Gradient[r*width:][:width], output, target, 2/float32(values))
		}
	}
	return total / float64(values)
}

func squaredDistance(a, b []float32) float64 {
	sum := 0.0
	for i := range a {
		d := float64(a[i]) - float64(b[i])
		sum += float64(d * d) // the conversion stops the compiler from fusing
	}
	return sum
}

// NewScore implements [nn.Objective]. The only metric is the loss.
func (e *SquaredError) NewScore(int) nn.Score { return &errorScore{targets: e.Targets} }

// errorScore is an evaluation under SquaredError.
type errorScore struct {
	targets []float32
	samples int
	loss    float64 // summed over the samples
}

func (s *errorScore) Add(sample int, output []float32) {
	width := len(output)
	s.samples++
	s.loss += squaredDistance(output, s.targets[sample*width:][:width]) / float64(width)
}

func (s *errorScore) Metrics() []node.Metric {
	n := float64(s.samples)
	return []node.Metric{{Name: learning.Loss, Value: s.loss / n, Weight: n}}
}
