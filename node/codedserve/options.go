package codedserve

import (
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
)

// options is what the client, the front end and the workers have in common.
type options struct {
	scheme
	Model learning.Predictor
	// Served is the model's vector, and Parity that of the parity model, which has the same architecture.
	Served, Parity []float32

	Straggler  role.Straggler
	Background int // bytes of cross traffic per group
	// Corrupt workers add Gaussian noise of deviation Noise to their answers.
	Corrupt []int
	Noise   float64
}

// frontEnd returns the id of the node that codes the queries.
func (o *options) frontEnd() int { return o.Workers() }

// client returns the id of the node that sends the queries.
func (o *options) client() int { return o.Workers() + 1 }

func (o *options) inputSize() int {
	shape := o.Model.Schema().Shape
	return shape[0] * shape[1] * shape[2]
}

// outputs returns how many values an answer has.
func (o *options) outputs() int { return o.Model.Schema().Outputs() }
