// Package nn defines the model architectures, and trains and evaluates them.
//
// A model is one flat []float32 in the order and layouts of PyTorch's state dict.
// An [Architecture] names its parts, and a [Trainer] holds the buffers to run it.
// What the model learns is up to an [Objective].
package nn

import (
	"fmt"
	"strings"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/models/internal/ops"
)

// maxActivations bounds one layer's output for a batch. The kernels use 32-bit offsets.
const maxActivations = 1 << 29

// Spec is everything that determines an architecture. Model files store it as JSON.
type Spec struct {
	Name    string  `json:"name"`
	Input   [3]int  `json:"input"` // channels, height, width
	Classes int     `json:"classes"`
	Hidden  []int   `json:"hidden,omitempty"` // mlp
	Layers  []Layer `json:"layers,omitempty"` // custom
	// Regression gives the model one output. There are then no classes.
	Regression bool `json:"regression,omitempty"`

	// The rest is for ResNets.
	Width      float64 `json:"width,omitempty"`       // multiplies the channel counts; 0 means 1
	Exits      []int   `json:"exits,omitempty"`       // block counts after which there is an early exit
	LastExit   int     `json:"last_exit,omitempty"`   // the model ends at this exit, from 1; 0: at the final layer
	BatchStats bool    `json:"batch_stats,omitempty"` // batch norm keeps no running statistics
}

// Architecture is a validated Spec. It is immutable.
type Architecture struct {
	flat.Layout
	Spec  Spec
	FLOPs int64 // of one sample's way to the last exit, counting a multiply-add as two

	// BatchNorm is set if a sample's gradient depends on the rest of its batch.
	BatchNorm bool
	// NeedsPairs is set if a batch norm gets one value a channel from a sample, which it cannot normalise by itself.
	NeedsPairs bool
	// LoneGroups is set if a group norm has one value in a group, so that its output is its bias whatever the input.
	LoneGroups bool

	draws   []draw // by tensor
	widest  int    // floats in the largest activation of a sample
	network network
	running *Architecture // the same with running statistics, if this has none
}

// draw says that initial values are uniform in centre ± spread.
type draw struct{ centre, spread float32 }

// network adds a model to a graph. It returns the output of every exit, or only of the last.
type network func(g *ops.Graph, x ops.Tensor, everyExit bool) []ops.Tensor

// New checks a spec and lays out its tensors. Settings that the named model does not use are dropped.
func New(spec Spec) (*Architecture, error) {
	if !inRange(spec.Input) {
		return nil, fmt.Errorf("an input of %s is out of range", flat.Dimensions(spec.Input[:]))
	}
	if spec.Regression && spec.Classes != 0 {
		return nil, fmt.Errorf("a regression has no classes, and there are %d", spec.Classes)
	}
	if !spec.Regression && spec.Classes < 2 {
		return nil, fmt.Errorf("a model needs at least 2 classes, and there are %d", spec.Classes)
	}
	a := &Architecture{Spec: Spec{Name: spec.Name, Input: spec.Input, Classes: spec.Classes, Regression: spec.Regression}}
	d := &declaration{Architecture: a}
	d.reach(a.input())
	if err := d.model(spec); err != nil {
		return nil, err
	}
	if d.err != nil {
		return nil, fmt.Errorf("model %s: %w", spec.Name, d.err)
	}
	if !a.Spec.BatchStats {
		return a, nil
	}
	spec.BatchStats = false
	running, err := New(spec)
	a.running = running
	return a, err
}

// inRange reports whether a sample of this shape has from 1 to maxActivations values.
func inRange(shape [3]int) bool {
	size := 1.0 // a float cannot overflow
	for _, n := range shape {
		if n < 1 {
			return false
		}
		size *= float64(n)
	}
	return size <= maxActivations
}

func (a *Architecture) input() ops.Shape {
	return ops.Shape{C: a.Spec.Input[0], H: a.Spec.Input[1], W: a.Spec.Input[2]}
}

// Outputs returns how many values the model gives for a sample, at each exit.
func (a *Architecture) Outputs() int {
	if a.Spec.Regression {
		return 1
	}
	return a.Spec.Classes
}

// Init returns a model drawn from PyTorch's default distributions.
func (a *Architecture) Init(seed int64) []float32 {
	params := make([]float32, a.Size)
	for i, t := range a.Tensors {
		r := rng.New(seed, "init", i)
		values := t.Of(params)
		for j := range values {
			unit := 2 * (r.Float32() - 0.5) // uniform in [−1, 1)
			values[j] = a.draws[i].centre + float32(a.draws[i].spread*unit)
		}
	}
	return params
}

// MapOutputs changes the last layer of every exit, so that an output y becomes factor·y + offset.
func (a *Architecture) MapOutputs(params []float32, factor, offset float64) {
	for i, t := range a.Tensors {
		// An exit ends with a dense layer, whose bias follows its weight. The final exit is declared last.
		if i < len(a.Tensors)-1 && !strings.HasSuffix(t.Name, ".fc.bias") {
			continue
		}
		weight, bias := a.Tensors[i-1].Of(params), t.Of(params)
		for j, v := range weight {
			weight[j] = float32(factor * float64(v))
		}
		for j, v := range bias {
			bias[j] = float32(float64(factor*float64(v)) + offset) // the inner conversion forbids fusing
		}
	}
}

// Memory returns the bytes that a Trainer takes to train at this batch size and to evaluate.
func (a *Architecture) Memory(batch int) (int64, error) { return a.memory(batch, ops.Training) }

func (a *Architecture) memory(rows int, use ops.Use) (int64, error) {
	training, err := a.compile(rows, use)
	if err != nil {
		return 0, err
	}
	evaluation, err := a.compile(a.evaluationBatch(), ops.Evaluating)
	if err != nil {
		return 0, err
	}
	return training.Bytes() + evaluation.Bytes(), nil
}

// HelperMemory returns the bytes that an idle core takes to help a Trainer at this batch size.
func (a *Architecture) HelperMemory(batch int) (int64, error) {
	p, err := a.compile(max(batch, a.evaluationBatch()), ops.Training) // which has every op of the other uses
	if err != nil {
		return 0, err
	}
	return p.HelperBytes(), nil
}

// compile builds a program for batches of up to rows samples. Only training needs the early exits.
func (a *Architecture) compile(rows int, use ops.Use) (*ops.Program, error) {
	if limit := maxActivations / a.widest; rows > limit {
		return nil, fmt.Errorf("a batch of %d is too large for this model: the limit is %d", rows, limit)
	}
	return ops.Build(a.input(), rows, use, func(g *ops.Graph, x ops.Tensor) []ops.Tensor {
		return a.network(g, x, use != ops.Evaluating)
	})
}
