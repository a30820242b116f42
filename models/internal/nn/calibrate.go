package nn

import (
	"cmp"
	"hash/fnv"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/models/internal/ops"
)

// WithRunningStats returns the same model with running statistics in its batch norms.
func (a *Architecture) WithRunningStats() *Architecture { return cmp.Or(a.running, a) }

// Calibrate returns a model's vector for a.WithRunningStats().
// The statistics on the way to the last exit are their means over the listed samples.
func (t *Trainer) Calibrate(a *Architecture, params []float32, data Inputs, indices []int) ([]float32, error) {
	return t.calibrate(a, params, data, a.mixedBatches(data, indices))
}

func (t *Trainer) calibrate(a *Architecture, params []float32, data Inputs, batches [][]int) ([]float32, error) {
	running := a.WithRunningStats()
	// The two layouts differ only in the statistics, so their trainable parts are alike.
	calibrated := running.Init(0)
	flat.Scatter(calibrated, flat.Gather(nil, params, a.Trainable), running.Trainable)
	seen := 0
	for _, batch := range batches {
		p, err := t.load(running, ops.Evaluating, len(batch), Rows(data, batch))
		if err != nil {
			return nil, err
		}
		// A momentum of each batch's share of the samples so far makes the running mean a plain one.
		seen += len(batch)
		p.Momentum = float32(len(batch)) / float32(seen)
		p.Forward(calibrated)
		p.Momentum = 0
	}
	return calibrated, nil
}

// mixedBatches divides samples into batches whose statistics can each stand in for those of all.
//
// Files are often sorted by class, and batch norm would take out of a run of one class just what sets it apart. So the
// samples are sorted by a hash of their values, which mixes them alike whatever order they came in. They are then dealt
// out in turn, which spreads copies of one sample over the batches, and leaves no small batch at the end.
func (a *Architecture) mixedBatches(data Inputs, indices []int) [][]int {
	count := (len(indices) + statisticsBatch - 1) / statisticsBatch
	if count == 1 {
		return [][]int{indices}
	}
	type hashed struct {
		index int
		hash  uint64
	}
	samples := make([]hashed, len(indices))
	values := make([]float32, a.input().Size())
	hash := fnv.New64a()
	for at, i := range indices {
		data.Fill(values, i)
		hash.Reset()
		_, _ = hash.Write(rawfloat.Bytes(values)) // a hash takes every write
		samples[at] = hashed{i, hash.Sum64()}
	}
	slices.SortStableFunc(samples, func(a, b hashed) int { return cmp.Compare(a.hash, b.hash) })
	batches := make([][]int, count)
	for at, sample := range samples {
		batches[at%count] = append(batches[at%count], sample.index)
	}
	return batches
}
