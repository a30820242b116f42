package codedserve

import (
	"context"
	"errors"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/softmax"
)

// Models that are not given are trained with Adam, on batches drawn at random.
const (
	trainingBatch = 64
	trainingRate  = 0.001
)

// trainingStep draws a batch, and takes one step on it.
type trainingStep func(f learning.Fitter, rate float64) error

// fit takes so many steps on a vector. The last tenth has a tenth of the rate.
func (o *options) fit(ctx context.Context, params []float32, steps int, step trainingStep) error {
	fitter := o.Model.Fit(params, true)
	rate := float64(trainingRate)
	for i := range steps {
		if i == steps-steps/10 {
			rate /= 10
		}
		if err := errors.Join(step(fitter, rate), context.Cause(ctx)); err != nil {
			return err
		}
	}
	if !kernel.Finite(params) {
		return errors.New("training diverged; train a model with another mode, and give it as model.init")
	}
	return nil
}

// trainServed trains the served model to classify.
func (o *options) trainServed(ctx context.Context, data learning.Shard, steps int, seed int64) error {
	r := rng.New(seed, "served model")
	batch := make([]int, trainingBatch)
	return o.fit(ctx, o.Served, steps, func(f learning.Fitter, rate float64) error {
		for i := range batch {
			batch[i] = data.Indices[r.IntN(len(data.Indices))]
		}
		return f.Classify(rate, learning.Shard{Set: data.Set, Indices: batch}, r)
	})
}

// trainParity trains a parity model, so that its output for a sum of K samples is
// the sum of the served model's logits for them.
func (o *options) trainParity(ctx context.Context, data learning.Shard, steps int, seed int64) error {
	outputs := o.outputs()
	var logits []float32
	err := o.Model.EachLogits(ctx, o.Served, data, func(_ int, z []float32) { logits = append(logits, z...) })
	if err != nil {
		return err
	}
	r := rng.New(seed, "parity model")
	sample := make([]float32, o.inputSize())
	targets := make([]float32, trainingBatch*outputs)
	fill := func(sum []float32, row int) {
		target := targets[row*outputs:][:outputs]
		clear(sum)
		clear(target)
		for range o.K {
			i := r.IntN(len(data.Indices))
			data.Set.Fill(sample, data.Indices[i])
			kernel.Add(sum, sum, sample)
			kernel.Add(target, target, logits[i*outputs:])
		}
	}
	o.Parity = slices.Clone(o.Served) // it learns faster from there than from nothing
	return o.fit(ctx, o.Parity, steps, func(f learning.Fitter, rate float64) error {
		return f.Regress(rate, fill, targets, r)
	})
}

// degradedAccuracy returns the accuracy of the estimates over a set, when each group lacks one
// worker's answer: under parity the query's own, and under berrut one at random. It is nil
// for a scheme that cannot estimate then.
func (o *options) degradedAccuracy(test learning.Shard, seed int64) (*float64, error) {
	if o.Name != parity && (o.Name != berrut || o.Stragglers == 0) {
		return nil, nil
	}
	c := newCoder(o.scheme)
	r := rng.New(seed, "degraded")
	correct := 0
	order := r.Perm(len(test.Indices)) // a file may be sorted by class
	for first := 0; first < len(order); first += o.K {
		queries := make([][]float32, o.K)
		labels := make([]int, o.K)
		for j := range queries {
			i := test.Indices[order[(first+j)%len(order)]]
			labels[j] = test.Set.Label(i)
			queries[j] = make([]float32, o.inputSize())
			test.Set.Fill(queries[j], i)
		}
		answers := make([][]float32, o.Workers())
		for w := range answers {
			z, err := o.Model.Logits(nil, o.modelOf(w), c.input(w, queries))
			if err != nil {
				return nil, err
			}
			answers[w] = z
		}
		absent := r.IntN(len(answers))
		for j := range min(o.K, len(order)-first) {
			if o.Name == parity {
				absent = j
			}
			rest := slices.Clone(answers)
			rest[absent] = nil
			if estimates, _ := c.decode(rest); softmax.Best(estimates[j]) == labels[j] {
				correct++
			}
		}
	}
	return percent(correct, len(order)), nil
}
