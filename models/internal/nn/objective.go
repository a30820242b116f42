package nn

import "github.com/starling-learn/starling/node"

// Objective is what a model learns: a target for each sample, and the loss of missing it. The trainer
// knows a sample only by its index and its inputs, so all that is special to a task lies behind this interface.
//
// An objective may hold scratch space, so it serves one goroutine at a time, but no result may depend on an
// earlier call. Outputs that are not finite must not make it panic, and a NaN among them makes the loss NaN,
// which is how divergence is noticed.
type Objective interface {
	// Loss returns the loss of a batch, and overwrites the Gradient of every exit with that loss's gradient.
	// It changes no Output, and keeps none of the slices. It is called after the batch's inputs were
	// filled, so a target may be made together with its input.
	//
	// The loss is the mean of what each sample would have alone. Gradient coding relies on that when it adds
	// up the gradients of parts of a batch, so a setting that breaks it must say so. How the exits are weighted
	// is not promised, and the terms of the early exits may treat the last exit's output as a constant.
	Loss(exits []Exit, samples []int) float64

	// NewScore starts an evaluation of a model that has this many outputs.
	NewScore(outputs int) Score
}

// Exit is one of a model's heads during a training step. A model has one, unless it has early exits, which come
// first. Both slices have a row for each sample of the batch, and every exit's rows are equally wide.
type Exit struct{ Output, Gradient []float32 }

// Score adds up an evaluation, which sees only a model's last exit.
type Score interface {
	// Add counts the output for one sample. It does not keep the slice.
	Add(sample int, output []float32)

	// Metrics returns the results so far, each weighted by the number of samples. They include "loss", which is
	// what Loss gives for those samples in a model with one exit, and without class weights. The order of the samples
	// may change the last bits.
	Metrics() []node.Metric
}
