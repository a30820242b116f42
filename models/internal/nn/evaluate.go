package nn

import (
	"context"
	"errors"
	"slices"

	"github.com/starling-learn/starling/models/internal/ops"
)

const (
	// cacheBatch is few enough samples for their activations to stay in the cache.
	cacheBatch = 32
	// statisticsBatch is enough samples for their own statistics to stand in for the data's.
	statisticsBatch = 500
	// evaluationBatches of that size measure the statistics of a larger test set. More would only cost time.
	evaluationBatches = 4
)

// evaluationBatch returns how many samples are evaluated at a time. A model that
// normalises with the batch's own statistics is given all in one batch, up to this many.
func (a *Architecture) evaluationBatch() int {
	if a.Spec.BatchStats {
		return statisticsBatch
	}
	return max(1, min(cacheBatch, maxActivations/a.widest))
}

// Predict returns the last exit's output. It has a row per sample, and is valid until the trainer's next use.
func (t *Trainer) Predict(a *Architecture, params []float32, rows int, fill Filler) ([]float32, error) {
	p, err := t.load(a, ops.Evaluating, rows, fill)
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

// PredictEach calls visit with the output for each of the listed samples in turn, which it must not keep.
// A model without running statistics normalises with those of the listed samples, whatever their order.
func (t *Trainer) PredictEach(ctx context.Context, a *Architecture, params []float32, data Inputs, indices []int,
	visit func(i int, output []float32),
) error {
	if a.Spec.BatchStats && len(indices) > statisticsBatch {
		batches := a.mixedBatches(data, indices)
		calibrated, err := t.calibrate(a, params, data, batches[:min(len(batches), evaluationBatches)])
		if err != nil {
			return err
		}
		a = a.WithRunningStats()
		params = calibrated
	}
	width := a.Outputs()
	for batch := range slices.Chunk(indices, a.evaluationBatch()) {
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
