package nn

import (
	"math/rand/v2"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/models/internal/ops"
)

// Samples is a labelled data set.
type Samples interface {
	// Fill writes sample i to dst, scaled and channels-last.
	Fill(dst []float32, i int)
	Label(i int) int
}

// Trainer holds what one core needs to run models: compiled graphs and
// activations. It keeps nothing from call to call that could affect a result, and
// serves one caller at a time. The zero Trainer is ready to use.
type Trainer struct {
	programs   map[programKey]*compiled
	gradient   []float32
	classifier classifier
}

type programKey struct {
	*Architecture
	training bool
}

type compiled struct {
	*ops.Program
	maxRows int
}

// Batch is what one training step works on.
type Batch struct {
	Data    Samples
	Indices []int
	Distill Distillation
	Noise   *rand.Rand // needed only for dropout
}

// load returns the model's program, with rows samples in its input.
func (t *Trainer) load(a *Architecture, training bool, rows int, fill Filler) (*ops.Program, error) {
	key := programKey{a, training}
	p := t.programs[key]
	if p == nil || p.maxRows < rows {
		program, err := a.compile(rows, training)
		if err != nil {
			return nil, err
		}
		if t.programs == nil {
			t.programs = map[programKey]*compiled{}
		}
		p = &compiled{program, rows}
		t.programs[key] = p
	}
	input, width := p.Input(rows), a.input().Size()
	for r := range rows {
		fill(input[r*width:][:width], r)
	}
	return p.Program, nil
}

// Filler writes row r of a batch to dst.
type Filler func(dst []float32, r int)

// Rows returns the Filler for the listed samples.
func Rows(data Samples, indices []int) Filler {
	return func(dst []float32, r int) { data.Fill(dst, indices[r]) }
}

// Logits evaluates the model. The result has a row per sample, and is valid until the trainer's next use.
func (t *Trainer) Logits(a *Architecture, params []float32, rows int, fill Filler) ([]float32, error) {
	p, err := t.load(a, false, rows, fill)
	if err != nil {
		return nil, err
	}
	p.Forward(params)
	return p.Output(0), nil
}

// Gradient returns the mean cross-entropy of a batch and its gradient, which is valid until
// the trainer's next use. With m exits, exit j from 1 has the weight j/(1+…+m). Batch norm
// updates its running statistics in params; their part of the gradient is undefined.
func (t *Trainer) Gradient(a *Architecture, params []float32, b Batch) (float64, []float32, error) {
	if len(t.gradient) < a.Size {
		t.gradient = make([]float32, a.Size)
	}
	loss, err := t.pass(a, params, b, func(offset int, part []float32) { copy(t.gradient[offset:], part) })
	return loss, t.gradient[:a.Size], err
}

// Step trains on one batch, and returns its loss from before the update.
func (t *Trainer) Step(params []float32, o *Optimizer, b Batch) (float64, error) {
	return t.pass(o.arch, params, b, o.step(params))
}

// pass runs a batch forward and backward, and returns its loss.
func (t *Trainer) pass(a *Architecture, params []float32, b Batch, sink ops.Sink) (float64, error) {
	data, batch, distill := b.Data, b.Indices, b.Distill
	p, err := t.load(a, true, len(batch), Rows(data, batch))
	if err != nil {
		return 0, err
	}
	p.Noise = b.Noise
	p.Forward(params)
	exits, classes, loss := p.Outputs(), a.Spec.Classes, 0.0
	t.classifier.resize(classes)
	for j := range exits {
		z, dz := p.Output(j), p.OutputGradient(j)
		scale := float64(j+1) / float64(exits*(exits+1)/2) / float64(len(batch))
		for r, i := range batch {
			var teacher []float32
			if distill.Weight > 0 && j < exits-1 {
				teacher = p.Output(exits - 1)[r*classes:][:classes]
			}
			loss += scale * t.classifier.exitLoss(dz[r*classes:], z[r*classes:][:classes], teacher, data.Label(i), distill, scale)
		}
	}
	p.Backward(sink)
	return loss, nil
}

// Regress trains on one batch by mean squared error, towards a row of targets per sample.
func (t *Trainer) Regress(params []float32, o *Optimizer, fill Filler, targets []float32, noise *rand.Rand) error {
	p, err := t.load(o.arch, true, len(targets)/o.arch.Spec.Classes, fill)
	if err != nil {
		return err
	}
	p.Noise = noise
	p.Forward(params)
	for exit := range p.Outputs() {
		gradient := p.OutputGradient(exit)
		clear(gradient)
		kernel.AddDifference(gradient, p.Output(exit), targets, 2/float32(len(targets)))
	}
	p.Backward(o.step(params))
	return nil
}
