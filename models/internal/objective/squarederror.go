package objective

import (
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/models/internal/nn"
)

// SquaredError fits a row of numbers, as a parity model must. A sample's loss is
// the mean over the outputs of (output − target)². Every exit has the weight 1.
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
