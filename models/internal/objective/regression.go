package objective

import (
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/models/internal/nn"
)

// Targets gives the scaled number to predict for each sample.
type Targets interface {
	Target(i int) float32
}

// Regression predicts one number. A sample's loss is (output − target)², and exits are weighted as in CrossEntropy.
//
// Distillation adds weight·(output − last exit's output)²/2 at an early exit. That is CrossEntropy's τ²·KL(p ‖ q)
// for two normal distributions with these means and the deviation τ, so the temperature cancels out.
type Regression struct {
	Targets Targets
	// Scaling leads back to the user's units. Only a score needs it.
	Scaling datasets.Target
	Distill Distillation
}

// Loss implements [nn.Objective]. Conversions around products stop the compiler from fusing them into sums.
func (r *Regression) Loss(exits []nn.Exit, samples []int) float64 {
	m := len(exits)
	teacher := exits[m-1].Output
	total := 0.0
	for j, exit := range exits {
		scale := exitWeight(j, m) / float64(len(samples))
		for row, i := range samples {
			miss := float64(exit.Output[row]) - float64(r.Targets.Target(i))
			loss := float64(miss * miss)
			gradient := 2 * miss
			if r.Distill.Weight > 0 && j < m-1 {
				gap := float64(exit.Output[row]) - float64(teacher[row])
				loss += float64(r.Distill.Weight * gap * gap / 2)
				gradient += float64(r.Distill.Weight * gap)
			}
			total += float64(scale * loss)
			exit.Gradient[row] = float32(scale * gradient)
		}
	}
	return total
}
