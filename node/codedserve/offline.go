package codedserve

import (
	"context"
	"errors"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/models/nn"
)

// Models that are not given are trained with Adam, on batches drawn at random.
const (
	trainingBatch = 64
	trainingRate  = 0.001
)

func train(ctx context.Context, a *nn.Architecture, params []float32, steps int, step func(*nn.Optimizer) error) error {
	optimizer := nn.NewOptimizer(a, nn.OptimizerOptions{Adam: true, Rate: trainingRate})
	for i := range steps {
		if i == steps-steps/10 {
			optimizer.Rate /= 10
		}
		if err := errors.Join(step(optimizer), context.Cause(ctx)); err != nil {
			return err
		}
	}
	if !kernel.Finite(params) {
		return errors.New("training diverged; train a model with another mode, and give it as model.init")
	}
	return nil
}

// TrainModel trains Task.Initial to classify.
func (o *Options) TrainModel(ctx context.Context, data node.Shard, steps int, seed int64) error {
	var trainer nn.Trainer
	r, batch := rng.New(seed, "served model"), make([]int, trainingBatch)
	return train(ctx, o.Task.Arch, o.Task.Initial, steps, func(optimizer *nn.Optimizer) error {
		for i := range batch {
			batch[i] = data.Indices[r.IntN(len(data.Indices))]
		}
		_, err := trainer.Step(o.Task.Initial, optimizer, nn.Batch{Data: data.Set, Indices: batch, Noise: r})
		return err
	})
}

// TrainParity trains a parity model, so that its output for a sum of K samples is the sum of the served model's logits.
func (o *Options) TrainParity(ctx context.Context, data node.Shard, steps int, seed int64) error {
	var trainer nn.Trainer
	a, classes := o.Task.Arch, o.Task.Arch.Spec.Classes
	var logits []float32
	err := trainer.EachLogits(ctx, a, o.Task.Initial, data.Set, data.Indices, func(_ int, z []float32) { logits = append(logits, z...) })
	if err != nil {
		return err
	}
	r, sample, targets := rng.New(seed, "parity model"), make([]float32, o.inputSize()), make([]float32, trainingBatch*classes)
	fill := func(sum []float32, row int) {
		target := targets[row*classes:][:classes]
		clear(sum)
		clear(target)
		for range o.K {
			i := r.IntN(len(data.Indices))
			data.Set.Fill(sample, data.Indices[i])
			kernel.Add(sum, sum, sample)
			kernel.Add(target, target, logits[i*classes:])
		}
	}
	o.Parity = slices.Clone(o.Task.Initial) // it learns faster from there than from nothing
	return train(ctx, a, o.Parity, steps, func(optimizer *nn.Optimizer) error {
		return trainer.Regress(o.Parity, optimizer, fill, targets, r)
	})
}

// degradedAccuracy returns the accuracy of the estimates over a set, when each group lacks one
// worker's answer: under parity the query's own, and under berrut one at random. It is nil
// for a scheme that cannot estimate then.
func (o *Options) degradedAccuracy(t *nn.Trainer, test node.Shard, seed int64) (*float64, error) {
	if o.Name != Parity && (o.Name != Berrut || o.Stragglers == 0) {
		return nil, nil
	}
	c, r, correct := newCoder(o.Scheme), rng.New(seed, "degraded"), 0
	order := r.Perm(len(test.Indices)) // a file may be sorted by class
	for first := 0; first < len(order); first += o.K {
		queries, labels := make([][]float32, o.K), make([]int, o.K)
		for j := range queries {
			i := test.Indices[order[(first+j)%len(order)]]
			queries[j], labels[j] = make([]float32, o.inputSize()), test.Set.Label(i)
			test.Set.Fill(queries[j], i)
		}
		answers := make([][]float32, o.Workers())
		for w := range answers {
			z, err := t.Logits(o.Task.Arch, o.modelOf(w), 1, func(dst []float32, _ int) { copy(dst, c.input(w, queries)) })
			if err != nil {
				return nil, err
			}
			answers[w] = slices.Clone(z)
		}
		absent := r.IntN(len(answers))
		for j := range min(o.K, len(order)-first) {
			if o.Name == Parity {
				absent = j
			}
			rest := slices.Clone(answers)
			rest[absent] = nil
			if estimates, _ := c.decode(rest); flat.Best(estimates[j]) == labels[j] {
				correct++
			}
		}
	}
	return new(100 * float64(correct) / float64(len(order))), nil
}
