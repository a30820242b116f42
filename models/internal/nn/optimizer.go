package nn

import (
	"math"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/models/internal/ops"
)

// Adam's constants, at PyTorch's defaults.
const (
	beta1       = 0.9
	beta2       = 0.999
	adamEpsilon = 1e-8
)

// OptimizerOptions selects SGD or Adam, with PyTorch's formulas.
type OptimizerOptions struct {
	Adam        bool
	Rate        float64
	Momentum    float64 // SGD only
	WeightDecay float64
}

// Moments returns how many model-sized vectors the optimizer keeps.
func (o OptimizerOptions) Moments() int {
	switch {
	case o.Adam:
		return 2
	case o.Momentum != 0:
		return 1
	}
	return 0
}

// Optimizer updates one model. Steps and State are all that it remembers.
type Optimizer struct {
	OptimizerOptions
	Steps int
	State []float32 // the moments, one after the other

	arch *Architecture
	// pull and anchor are μ and x₀ of a proximal term, if pull is not 0.
	pull   float32
	anchor []float32
}

// NewOptimizer returns an optimizer that has taken no step.
func NewOptimizer(a *Architecture, options OptimizerOptions) *Optimizer {
	return &Optimizer{OptimizerOptions: options, State: make([]float32, options.Moments()*a.Size), arch: a}
}

// PullTowards adds μ·(x − anchor) to the gradient of every step until the next Reset. It copies the anchor.
func (o *Optimizer) PullTowards(anchor []float32, mu float64) {
	o.pull = float32(mu)
	if o.pull != 0 {
		o.anchor = append(o.anchor[:0], anchor...)
	}
}

// Reset forgets all earlier steps.
func (o *Optimizer) Reset() {
	o.pull = 0
	o.Steps = 0
	clear(o.State)
}

// step starts a step, and returns the function that takes it on a run of the parameters.
func (o *Optimizer) step(params []float32) ops.Sink {
	o.Steps++
	update := o.update(params)
	if o.pull == 0 {
		return update
	}
	return func(at int, g []float32) {
		kernel.AddDifference(g, params[at:], o.anchor[at:], o.pull)
		update(at, g)
	}
}

// descent returns the step if it is one of plain SGD, and otherwise nil.
func (o *Optimizer) descent() *ops.Descent {
	if o.Moments() > 0 || o.pull != 0 {
		return nil
	}
	return &ops.Descent{Rate: float32(o.Rate), Decay: float32(o.WeightDecay)}
}

// update returns the function that moves a run of the parameters by their gradient, in the current step.
func (o *Optimizer) update(params []float32) ops.Sink {
	rate := float32(o.Rate)
	decay := float32(o.WeightDecay)
	switch {
	case o.Adam:
		s := o.adamStep()
		return func(at int, g []float32) {
			kernel.Adam(params[at:][:len(g)], g, o.State[at:], o.State[len(params)+at:], s)
		}
	case o.Momentum != 0:
		return func(at int, g []float32) {
			kernel.Momentum(params[at:][:len(g)], g, o.State[at:], rate, decay, float32(o.Momentum))
		}
	default:
		return func(at int, g []float32) { kernel.SGD(params[at:][:len(g)], g, rate, decay) }
	}
}

// adamStep returns the constants of the current step. The moments start
// at zero, so after t steps each is too small by the factor 1 − βᵗ.
func (o *Optimizer) adamStep() kernel.AdamStep {
	t := float64(o.Steps)
	return kernel.AdamStep{
		Rate:       float32(o.Rate / (1 - math.Pow(beta1, t))),
		Decay:      float32(o.WeightDecay),
		Gain1:      1 - beta1,
		Gain2:      1 - beta2,
		Correction: float32(1 / math.Sqrt(1-math.Pow(beta2, t))),
		Epsilon:    adamEpsilon,
	}
}
