package nn

import (
	"errors"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/noise"
	"github.com/starling-learn/starling/models/internal/ops"
)

// Privacy is what makes a step one of DP-SGD.
type Privacy struct {
	// Clip is the longest that one sample's gradient may be. Noise is the deviation on their sum, in units of Clip.
	Clip, Noise float64
	// Expected is the mean size of a batch. The sum is divided by it, as the real size is secret.
	Expected int
	Random   *noise.Stream
}

// noiseFloats of a gradient stay in the first-level cache from their noise to their update.
const noiseFloats = 1024

// roomFor returns a size that batches of an expected one hardly ever pass, so that a program is compiled once.
func roomFor(expected int) int { return expected + 4*int(math.Ceil(math.Sqrt(float64(expected)))) }

// PrivateMemory is Memory for private steps.
func (a *Architecture) PrivateMemory(expected int) (int64, error) {
	return a.memory(roomFor(expected), ops.Measuring)
}

// PrivateStep is Step with each sample's gradient clipped, and with noise on their sum. The batch may be empty.
// The objective's loss must be a plain mean over samples. It returns that loss, and how many samples it is of.
//
// A sample whose gradient is not finite counts as zero. To fail would show that it was in the batch.
func (t *Trainer) PrivateStep(params []float32, o *Optimizer, b Batch, privacy Privacy) (float64, int, error) {
	if o.arch.BatchNorm {
		return 0, 0, errors.New("batch norm mixes samples, so their gradients cannot be clipped")
	}
	if _, err := t.program(programKey{o.arch, ops.Measuring}, roomFor(privacy.Expected)); err != nil {
		return 0, 0, err
	}
	update := o.step(params)
	deviation := float32(privacy.Noise * privacy.Clip / float64(privacy.Expected))
	addNoise := func(at int, gradient []float32) {
		for piece := range slices.Chunk(gradient, noiseFloats) {
			privacy.Random.Add(piece, deviation)
			update(at, piece)
			at += len(piece)
		}
	}
	for len(b.Indices) > 0 {
		p, loss, err := t.forward(o.arch, ops.Measuring, params, b)
		if err != nil {
			return 0, 0, err
		}
		t.norms = slices.Grow(t.norms[:0], len(b.Indices))[:len(b.Indices)]
		p.Measure(t.norms)
		if slices.ContainsFunc(t.norms, notFinite) { // no factor turns NaN into zero, so the rest go again without it
			b.Indices = withFiniteNorms(b.Indices, t.norms)
			continue
		}
		t.clipRows(privacy)
		p.Backward(addNoise)
		return loss, len(b.Indices), nil
	}
	for _, span := range o.arch.Trainable {
		t.gradient = slices.Grow(t.gradient[:0], span.To-span.From)[:span.To-span.From]
		clear(t.gradient)
		addNoise(span.From, t.gradient)
	}
	return 0, 0, nil
}

func notFinite(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }

func withFiniteNorms(samples []int, norms []float64) (kept []int) {
	for r, i := range samples {
		if !notFinite(norms[r]) {
			kept = append(kept, i)
		}
	}
	return kept
}

// clipRows scales each row of the exits' gradients, so that going backward gives the clipped sum over the expected size.
func (t *Trainer) clipRows(privacy Privacy) {
	rows := float64(len(t.norms))
	for r, squared := range t.norms {
		norm := rows * math.Sqrt(squared) // the objective has divided by the rows
		factor := min(1, privacy.Clip/norm) * rows / float64(privacy.Expected)
		for _, exit := range t.exits {
			width := len(exit.Gradient) / len(t.norms)
			row := exit.Gradient[r*width:][:width]
			for i, v := range row {
				row[i] = float32(factor * float64(v))
			}
		}
	}
}
