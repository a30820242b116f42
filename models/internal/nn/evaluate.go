package nn

import (
	"context"
	"errors"
	"slices"
)

const (
	// cacheBatch is few enough samples for their activations to stay in the cache.
	cacheBatch = 32
	// statisticsBatch is enough samples for their own statistics to stand in for the data's.
	statisticsBatch = 500
)

// evaluationBatch returns how many samples are evaluated at a time. Only a model
// that normalises with the batch's own statistics has a score that depends on it.
func (a *Architecture) evaluationBatch() int {
	if a.Spec.BatchStats {
		return statisticsBatch
	}
	return max(1, min(cacheBatch, maxActivations/a.widest))
}

// Predict returns the last exit's output. It has a row per sample, and is valid until the trainer's next use.
func (t *Trainer) Predict(a *Architecture, params []float32, rows int, fill Filler) ([]float32, error) {
	p, err := t.load(a, false, rows, fill)
	if err != nil {
		return nil, err
	}
	p.Forward(params)
	return p.Output(0), nil
}

// CheckInputs refuses to predict for so few samples that the outputs would not depend on them.
func (a *Architecture) CheckInputs(count int) error {
	if count == 1 && a.NeedsPairs && a.Spec.BatchStats {
		return errors.New("this model normalises with each batch's own statistics, and a single input gives it none")
	}
	return nil
}

// PredictEach calls visit with the output for each of the listed samples, which it must not keep.
// They come in the order of the list, unless the model normalises with each batch's own statistics.
func (t *Trainer) PredictEach(ctx context.Context, a *Architecture, params []float32, data Inputs, indices []int,
	visit func(i int, output []float32),
) error {
	width := a.Outputs()
	batches := slices.Chunk(indices, a.evaluationBatch())
	if a.Spec.BatchStats {
		batches = slices.Values(a.mixedBatches(data, indices))
	}
	for batch := range batches {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		outputs, err := t.Predict(a, params, len(batch), Rows(data, batch))
		if err != nil {
			return err
		}
		for r, i := range batch {
			visit(i, outputs[r*width:][:width])
		}
	}
	return nil
}

// Evaluate scores the model on any number of samples, which it divides into batches of its own size.
func (t *Trainer) Evaluate(ctx context.Context, a *Architecture, params []float32, samples Batch) (Score, error) {
	score := samples.Objective.NewScore(a.Outputs())
	if err := t.PredictEach(ctx, a, params, samples.Data, samples.Indices, score.Add); err != nil {
		return nil, err
	}
	return score, nil
}

// Calibrate sets the running statistics on the way to the last exit to their means over the listed samples.
// A momentum of each batch's share of the samples so far makes the running mean a plain one.
func (t *Trainer) Calibrate(a *Architecture, params []float32, data Inputs, indices []int) error {
	seen := 0
	for _, batch := range a.mixedBatches(data, indices) {
		p, err := t.load(a, false, len(batch), Rows(data, batch))
		if err != nil {
			return err
		}
		seen += len(batch)
		p.Momentum = float32(len(batch)) / float32(seen)
		p.Forward(params)
		p.Momentum = 0
	}
	return nil
}
