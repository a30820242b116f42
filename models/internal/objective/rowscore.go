package objective

import (
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/node"
)

// NewScore implements [nn.Objective]. The only metric is the loss.
func (e *SquaredError) NewScore(int) nn.Score { return &rowScore{targets: e.Targets} }

// rowScore is an evaluation under SquaredError.
type rowScore struct {
	targets []float32
	samples int
	loss    float64 // summed over the samples
}

func (s *rowScore) Add(sample int, output []float32) {
	width := len(output)
	s.samples++
	s.loss += squaredDistance(output, s.targets[sample*width:][:width]) / float64(width)
}

func (s *rowScore) Metrics() []node.Metric {
	n := float64(s.samples)
	return []node.Metric{{Name: learning.Loss, Value: s.loss / n, Weight: n}}
}
