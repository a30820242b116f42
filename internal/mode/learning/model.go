// Package learning is what a mode knows of the model and the data. Behind it stands either the
// native trainer or a user's node.Learner, and no mode can tell which, except by what is optional.
package learning

import (
	"context"
	"math/rand/v2"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/node"
)

// Task is what a machine's nodes learn, and from what.
type Task struct {
	Model Model
	// Data is never nil, but it is empty if the learners have their own.
	Data *Data
}

// Model is what all the learners of a machine have in common. Several goroutines may use it at once.
// Heavy work, here and in a learner, is done on one of the machine's cores, which the caller takes first.
type Model interface {
	Layout() *flat.Layout
	// Initial returns the vector that every node starts from. It is shared, and not a copy.
	Initial() []float32
	// Describe returns a line for people to read.
	Describe() string
	// Memory returns what is known of the bytes that each busy core takes, and each learner that is not Fresh.
	Memory() (perCore, perLearner int64, err error)
	// NewLearner is called once for each node.
	NewLearner(a Assignment) node.Learner
	// Save writes a model file.
	Save(path string, x []float32) error
}

// Splitter is a Model whose work idle cores help with, through package parallel.
type Splitter interface {
	// HelperMemory returns the bytes that each such core takes.
	HelperMemory() (int64, error)
}

// Assignment is one node's part of a task. A learner that has its own data ignores the shards.
type Assignment struct {
	Node        int
	Train, Test Shard
	// OwnTest is set if no other node tests on these samples, so that the evaluation is to be pooled with others.
	OwnTest bool
	// Validation is held out of training. OwnValidation is to it what OwnTest is to Test.
	Validation    Shard
	OwnValidation bool
	// Fresh starts every round with a new optimizer, as the node's vector does not last from round to round.
	Fresh bool
}

// Request asks for the native model that a config names.
type Request struct {
	Config *configs.Config
	// Schema describes the data. DataName is that of the named set, if it is one. Model files record both.
	Schema   datasets.Schema
	DataName string
	// ClassCounts is as in Data.
	ClassCounts []int
	// Saved takes the architecture from the file in model.init, and not from the config.
	Saved bool
	// Scale asks for a model that is Scalable, as the [federated] table describes.
	Scale bool
}

// Remote is a learner that computes in another process, which also holds the parts of the model that are not shared.
// Its training need not report a loss.
type Remote interface {
	node.Learner
	// Seat has room for one, and is common to the learners of that process. Work for them fills it in place of
	// a core. Otherwise nodes that wait for one process could hold every core, while another process is idle.
	Seat() chan struct{}
	// EvaluateAfter is Evaluate with the round that has just ended, which seeds what is random in it.
	EvaluateAfter(ctx context.Context, round int, x []float32) ([]node.Metric, error)
	// Verbatim reports whether the metrics from Train are logged under their own names, without a prefix.
	Verbatim() bool
	// Leaving reports whether the user's code has asked, in the latest round, for the run to stop.
	Leaving() bool
	// Personal reports whether it needs a model file of its own even as a client, as it has private tensors.
	Personal() bool
	// SaveModel writes this node's model file. If x is nil, the vector is that of the latest call.
	SaveModel(path string, x []float32) error
}

// Classifier is a learner that knows more than named metrics.
type Classifier interface {
	// Labels counts its training samples by class.
	Labels() []int
	// Details returns the rest of the last evaluation.
	Details() Details
}

// Details is what a Classifier measures besides its accuracy and loss.
type Details struct {
	Top5 float64 // percent
	// Confusion counts samples by true class and then predicted class. It is nil for over 100 classes.
	Confusion [][]int
	// AUC is the area under the ROC curve, if there are two classes and both occur.
	AUC *float64
}

// Scalable is a model with ScaleFL's sub-models.
type Scalable interface {
	Model
	// Levels returns them, smallest first. Each of their tensors is the leading corner of the one of the same name here.
	// They need no initial vectors of their own.
	Levels() []Model
	// Exits returns the block counts after which the levels but the last end.
	Exits() []int
}

// Calibrator is a sub-model that is trained without running statistics.
type Calibrator interface {
	// SaveCalibrated writes a model file with running statistics from the samples,
	// so that a prediction does not depend on the rest of its batch.
	SaveCalibrated(path string, x []float32, samples Shard) error
}

// Differentiable is a model that gives its gradients, for gradient coding.
type Differentiable interface {
	Model
	// Additive reports whether a batch's gradient is the mean of those of its samples. Batch norm breaks that.
	Additive() bool
	// Gradient appends to dst the gradient of a batch's mean loss, and returns that loss too.
	Gradient(dst, x []float32, batch Shard, noise *rand.Rand) ([]float32, float64, error)
}

// Predictor is a model that answers queries, for serving.
type Predictor interface {
	Model
	Schema() datasets.Schema
	// Independent reports whether a sample's answer is the same whatever else is in its batch.
	Independent() bool
	// Logits appends to dst a value per class for one sample.
	Logits(dst, x, sample []float32) ([]float32, error)
	// EachLogits calls visit with each sample's index in its set, and its logits, which it must not keep.
	EachLogits(ctx context.Context, x []float32, samples Shard, visit func(i int, logits []float32)) error
	// Read returns the vector in a model file.
	Read(path string) ([]float32, error)
	// Fit starts to train x apart from any run, with Adam or else plain SGD.
	Fit(x []float32, adam bool) Fitter
}

// Fitter takes single steps on a vector. It serves one goroutine.
type Fitter interface {
	// Classify takes a step towards the batch's labels.
	Classify(rate float64, batch Shard, noise *rand.Rand) error
	// Regress takes a step towards a row of targets for each sample. fill writes the sample of a row, and may set its targets.
	Regress(rate float64, fill func(sample []float32, row int), targets []float32, noise *rand.Rand) error
}
