package nn

import (
	"math/rand/v2"

	"github.com/starling-learn/starling/internal/numeric/polyak"
	"github.com/starling-learn/starling/models/internal/ops"
)

// Inputs is what a model sees of a data set.
type Inputs interface {
	// Fill writes sample i to dst, scaled and channels-last.
	Fill(dst []float32, i int)
}

// Filler writes row r of a batch to dst. As Inputs, its samples are the rows.
type Filler func(dst []float32, r int)

// Fill calls f.
func (f Filler) Fill(dst []float32, r int) { f(dst, r) }

// Rows returns the Filler for the listed samples.
func Rows(data Inputs, indices []int) Filler {
	return func(dst []float32, r int) { data.Fill(dst, indices[r]) }
}

// Batch is what one training step works on.
type Batch struct {
	Data      Inputs
	Objective Objective // knows the samples by the same indices as Data
	Indices   []int
	Noise     *rand.Rand // needed only for dropout
}

// Trainer holds what one core needs to run models: compiled graphs and
// activations. It keeps nothing from call to call that could affect a result, and
// serves one caller at a time. The zero Trainer is ready to use.
type Trainer struct {
	programs map[programKey]*ops.Program
	gradient []float32
	exits    []Exit
	norms    []float64
}

// programKey tells a trainer's programs apart. One for training also has the early exits and a backward pass.
type programKey struct {
	arch *Architecture
	use  ops.Use
}

// Step trains on one batch, and returns its loss from before the update.
func (t *Trainer) Step(params []float32, o *Optimizer, b Batch) (float64, error) {
	p, loss, err := t.forward(o.arch, ops.Training, params, b)
	if err != nil {
		return 0, err
	}
	p.Descend(o.step(params), o.descent())
	return loss, nil
}

// GuardedStep is Step for a squared error under plain SGD. It differs only if the step would overshoot:
// see package polyak. It is slower, as it needs the whole gradient before it can change any parameter.
func (t *Trainer) GuardedStep(params []float32, o *Optimizer, b Batch) (float64, error) {
	loss, gradient, err := t.Gradient(o.arch, params, b)
	if err != nil {
		return 0, err
	}
	squaredNorm := 0.0
	for _, span := range o.arch.Trainable {
		for _, g := range gradient[span.From:span.To] {
			squaredNorm += float64(g) * float64(g) // this product is exact, so fusing it changes nothing
		}
	}
	if factor := float32(polyak.Factor(o.Rate, loss, squaredNorm)); factor != 1 {
		for i := range gradient {
			gradient[i] *= factor
		}
	}
	update := o.step(params)
	for _, span := range o.arch.Trainable {
		update(span.From, gradient[span.From:span.To])
	}
	return loss, nil
}

// Gradient returns the loss of a batch and its gradient, which is valid until the trainer's next use.
// Batch norm updates its running statistics in params; their part of the gradient is undefined.
func (t *Trainer) Gradient(a *Architecture, params []float32, b Batch) (float64, []float32, error) {
	if len(t.gradient) < a.Size {
		t.gradient = make([]float32, a.Size)
	}
	p, loss, err := t.forward(a, ops.Training, params, b)
	if err != nil {
		return 0, nil, err
	}
	p.Backward(func(offset int, part []float32) { copy(t.gradient[offset:], part) })
	return loss, t.gradient[:a.Size], nil
}

// forward returns a batch's loss, and the program, which is ready to go backward.
func (t *Trainer) forward(a *Architecture, use ops.Use, params []float32, b Batch) (*ops.Program, float64, error) {
	p, err := t.load(a, use, len(b.Indices), Rows(b.Data, b.Indices))
	if err != nil {
		return nil, 0, err
	}
	p.Noise = b.Noise
	p.Forward(params)
	t.exits = t.exits[:0]
	for j := range p.Outputs() {
		t.exits = append(t.exits, Exit{Output: p.Output(j), Gradient: p.OutputGradient(j)})
	}
	return p, b.Objective.Loss(t.exits, b.Indices), nil
}

// load returns the model's program, with rows samples in its input.
func (t *Trainer) load(a *Architecture, use ops.Use, rows int, fill Filler) (*ops.Program, error) {
	p, err := t.program(programKey{a, use}, rows)
	if err != nil {
		return nil, err
	}
	input := p.Input(rows)
	width := a.input().Size()
	for r := range rows {
		fill(input[r*width:][:width], r)
	}
	return p, nil
}

// program returns a program with room for the rows. It compiles one only for a larger batch than any before.
func (t *Trainer) program(key programKey, rows int) (*ops.Program, error) {
	if p := t.programs[key]; p != nil && rows <= p.MaxRows() {
		return p, nil
	}
	p, err := key.arch.compile(rows, key.use)
	if err != nil {
		return nil, err
	}
	if t.programs == nil {
		t.programs = map[programKey]*ops.Program{}
	}
	t.programs[key] = p
	return p, nil
}
