package native

import (
	"context"
	"math/rand/v2"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/models/internal/nn"
)

// The coded modes ask for more than a learner gives.
var (
	_ learning.Differentiable = (*model)(nil)
	_ learning.Predictor      = (*model)(nil)
)

func (m *model) Additive() bool    { return !m.arch.BatchNorm }
func (m *model) Independent() bool { return !m.arch.Spec.BatchStats }

func (m *model) Gradient(dst, x []float32, batch learning.Shard, noise *rand.Rand) ([]float32, float64, error) {
	trainer := m.trainers.take()
	defer m.trainers.put(trainer)
	loss, gradient, err := trainer.Gradient(m.arch, x, nn.Batch{Data: batch.Set, Indices: batch.Indices, Noise: noise})
	return append(dst, gradient...), loss, err
}

func (m *model) Logits(dst, x, sample []float32) ([]float32, error) {
	trainer := m.trainers.take()
	defer m.trainers.put(trainer)
	logits, err := trainer.Logits(m.arch, x, 1, func(row []float32, _ int) { copy(row, sample) })
	return append(dst, logits...), err
}

func (m *model) EachLogits(ctx context.Context, x []float32, samples learning.Shard, visit func(int, []float32)) error {
	trainer := m.trainers.take()
	defer m.trainers.put(trainer)
	return trainer.EachLogits(ctx, m.arch, x, samples.Set, samples.Indices, visit)
}

// fitter has a trainer of its own, which goes when the fitting is over.
type fitter struct {
	x         []float32
	trainer   nn.Trainer
	optimizer *nn.Optimizer
}

func (m *model) Fit(x []float32, adam bool) learning.Fitter {
	return &fitter{x: x, optimizer: nn.NewOptimizer(m.arch, nn.OptimizerOptions{Adam: adam})}
}

func (f *fitter) Classify(rate float64, batch learning.Shard, noise *rand.Rand) error {
	f.optimizer.Rate = rate
	_, err := f.trainer.Step(f.x, f.optimizer, nn.Batch{Data: batch.Set, Indices: batch.Indices, Noise: noise})
	return err
}

func (f *fitter) Regress(rate float64, fill func([]float32, int), targets []float32, noise *rand.Rand) error {
	f.optimizer.Rate = rate
	return f.trainer.Regress(f.x, f.optimizer, fill, targets, noise)
}
