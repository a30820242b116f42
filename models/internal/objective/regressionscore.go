package objective

import (
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/node"
)

// errorScore is an evaluation under Regression.
type errorScore struct {
	targets Targets
	scaling datasets.Target

	samples int
	loss    float64 // summed over the samples, in the scaled units
}

// NewScore implements [nn.Objective]. The only metric is the loss.
func (r *Regression) NewScore(int) nn.Score {
	return &errorScore{targets: r.Targets, scaling: r.Scaling}
}

func (s *errorScore) Add(sample int, output []float32) {
	miss := float64(output[0]) - float64(s.targets.Target(sample))
	s.samples++
	s.loss += float64(miss * miss) // the conversion stops the compiler from fusing
}

func (s *errorScore) Metrics() []node.Metric {
	n := float64(s.samples)
	return []node.Metric{{Name: learning.Loss, Value: s.loss / n, Weight: n}}
}
