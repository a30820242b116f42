package objective

import (
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/tally"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/node"
)

// errorScore is an evaluation under Regression.
type errorScore struct {
	targets Targets
	scaling datasets.Target

	loss   float64      // summed over the samples, in the scaled units
	errors tally.Errors // in the user's units
}

// NewScore implements [nn.Objective]. The loss is that of training, on scaled
// targets. The other metrics are the RMSE and the MAE in the user's units, and r².
func (r *Regression) NewScore(int) nn.Score {
	return &errorScore{targets: r.Targets, scaling: r.Scaling}
}

func (s *errorScore) Add(sample int, output []float32) {
	target := s.targets.Target(sample)
	miss := float64(output[0]) - float64(target)
	s.loss += float64(miss * miss) // the conversion stops the compiler from fusing
	s.errors.Add(s.scaling.Unscale(target), s.scaling.Unscale(output[0]))
}

func (s *errorScore) Metrics() []node.Metric {
	n := float64(s.errors.Samples)
	loss := node.Metric{Name: learning.Loss, Value: s.loss / n, Weight: n}
	return append([]node.Metric{loss}, learning.Counted(s.Tally(false))...)
}

// Tally returns the sums so far.
func (s *errorScore) Tally(own bool) *tally.Tally {
	return &tally.Tally{Own: own, Errors: new(s.errors)}
}
