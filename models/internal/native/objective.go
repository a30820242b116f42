package native

import (
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

// emphasis is what training adds to an objective, and evaluation leaves out.
type emphasis struct {
	distill objective.Distillation
	// weights and relative are as in objective.CrossEntropy.
	weights  []float64
	relative bool
}

// BatchOf pairs samples with the plain objective of their task, as an evaluation has it.
func BatchOf(schema datasets.Schema, samples learning.Shard) nn.Batch {
	return emphasis{}.batchOf(schema, samples)
}

// batchOf pairs samples with what a model is to learn from them. It is where the objective is chosen.
func (e emphasis) batchOf(schema datasets.Schema, samples learning.Shard) nn.Batch {
	b := nn.Batch{Data: samples.Set, Indices: samples.Indices}
	if schema.Target != nil {
		b.Objective = &objective.Regression{Targets: samples.Set, Scaling: *schema.Target, Distill: e.distill}
	} else {
		b.Objective = &objective.CrossEntropy{
			Labels: samples.Set, Distill: e.distill, Weights: e.weights, Relative: e.relative,
		}
	}
	return b
}
