// Package node defines what a learning node needs from a model. Implement [Learner] to have
// a model of your own take part in a run, and hand its [Factory] to package experiment.
//
// The packages below this one are the modes, which say what nodes do with their learners: gossip
// between peers, federated learning, coded training and coded serving. A config selects one by name.
package node

import (
	"context"
	"io"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
)

// Learner is one node's model, data, loss and optimizer.
//
// The model's values are one flat vector x, which the node owns and lends for each call. Between calls the
// node changes x, by averaging it or by replacing it, so a learner must not keep x or anything derived from it.
//
// A learner's methods are called one at a time, but those of different nodes run concurrently. For runs to be
// repeatable, and to resume exactly, results may depend only on the Setup, the arguments and the saved state.
type Learner interface {
	// Tensors names the parts of x, in order. Every node must give the same.
	Tensors() []Tensor

	// Initial returns the vector that training starts from. Every node must give the same.
	Initial() []float32

	// Samples returns how many samples this node trains on. FedAvg weighs the node by it.
	Samples() int

	// Rate returns the learning rate of a round.
	Rate(round int) float64

	// Train does one round's steps on x, in place. Its metrics must include "loss". Rounds count
	// from 0, but a node skips those that it is not sampled for or is away for, and after a fault
	// it may be asked for one again. A loss or a vector that is not finite counts as divergence.
	Train(ctx context.Context, round int, x []float32) ([]Metric, error)

	// Evaluate scores x, and must change neither x nor what Train will do.
	// It returns no metrics if this node has nothing to test on.
	Evaluate(ctx context.Context, x []float32) ([]Metric, error)

	// Reset makes the optimizer forget its earlier steps, as they led to another vector than the next.
	Reset()

	// Save writes all state that lasts from one round to the next, apart from x, for a checkpoint.
	Save(w io.Writer) error

	// Restore reads what Save wrote.
	Restore(r io.Reader) error
}

// SampleEvaluator is a Learner that can score a vector on samples which it is given.
// The keys data.validation and eval.train need one, and it must take its data from Setup.Data.
type SampleEvaluator interface {
	// EvaluateOn is Evaluate for the validation samples, or for all that the node trains on.
	// Its metrics must include "loss". Each counts for as many samples as there are, whatever its Weight.
	EvaluateOn(ctx context.Context, x []float32, samples Samples) ([]Metric, error)
}

// Tensor is a named run of the vector.
type Tensor struct {
	Name  string
	Shape []int
	// Statistic marks values that are measured and not trained, such as batch norm's running
	// means. They bypass the sharing strategy, and are averaged whole.
	Statistic bool
}

// Metric is a named measurement. The names "loss" and "accuracy", in percent, have their own fields in
// the logs and the summary. All others appear under "metrics", those from training with the prefix "train_".
type Metric struct {
	Name  string
	Value float64
	// Weight is what the value counts for in a mean over clients, usually its number of samples. 0 counts as 1.
	Weight float64
}

// Factory makes the learner of one node. It is called once for each of a machine's nodes, one at a time.
type Factory func(Setup) (Learner, error)

// Setup is what a learner is told about its node.
type Setup struct {
	// Node is the id, from 0 to Nodes−1. A coordinator has the id Nodes, and is only asked to evaluate.
	Node, Nodes int
	// Config is the run's, with its seed and its [train] table. It is shared: do not change it.
	Config *configs.Config
	// Data returns this node's part of the data that the config's [data] table names. It works only until
	// the factory returns. A learner that has data of its own does not call it, and nothing is then loaded.
	Data func() (Data, error)
}

// Data is one node's samples. Either set may be empty: a coordinator has nothing to train on,
// and its clients have nothing to test on if it has the test set.
type Data struct {
	Schema      datasets.Schema
	Train, Test Samples
}

// Samples is a labelled set, as datasets.Set is. It may be read by several goroutines at once.
type Samples interface {
	Len() int
	// Fill writes sample i to dst, scaled and channels-last.
	Fill(dst []float32, i int)
	Label(i int) int
}

// Targets is what Samples also are in a regression, which is when the schema has a Target. That says
// how the numbers are scaled, and its Unscale leads back to the user's units. Labels then have no use.
type Targets interface {
	Samples
	// Target returns the scaled number to predict for sample i.
	Target(i int) float32
}
