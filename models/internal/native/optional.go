package native

import (
	"context"
	"math/rand/v2"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

// The coded modes and FedProx ask for more than a learner gives.
var (
	_ learning.Proximal       = (*model)(nil)
	_ learning.Differentiable = (*model)(nil)
	_ learning.Predictor      = (*model)(nil)
)

func (*model) TakesProximal() {}

func (m *model) Additive() bool    { return !m.arch.BatchNorm }
func (m *model) Independent() bool { return !m.arch.Spec.BatchStats }

func (m *model) Gradient(dst, x []float32, batch learning.Shard, noise *rand.Rand) ([]float32, float64, error) {
	b := emphasis{weights: m.weights}.batchOf(m.Schema(), batch)
	b.Noise = noise
	if m.augments() { // from the same source as dropout, so that all who hold a part of a batch see the same images
		b.Data = m.augment(b.Data, noise)
	}
	trainer := m.trainers.take()
	defer m.trainers.put(trainer)
	loss, gradient, err := trainer.Gradient(m.arch, x, b)
	return append(dst, gradient...), loss, err
}

func (m *model) Logits(dst, x, sample []float32) ([]float32, error) {
	trainer := m.trainers.take()
	defer m.trainers.put(trainer)
	logits, err := trainer.Predict(m.arch, x, 1, func(row []float32, _ int) { copy(row, sample) })
	return append(dst, logits...), err
}

func (m *model) EachLogits(ctx context.Context, x []float32, samples learning.Shard, visit func(int, []float32)) error {
	if err := m.arch.CheckInputs(samples.Len()); err != nil {
		return err
	}
	trainer := m.trainers.take()
	defer m.trainers.put(trainer)
	return trainer.PredictEach(ctx, m.arch, x, samples.Set, samples.Indices, visit)
}

// fitter has a trainer of its own, which goes when the fitting is over.
type fitter struct {
	model     *model
	x         []float32
	trainer   nn.Trainer
	optimizer *nn.Optimizer

	// These are kept so that a step need not allocate them.
	squaredError objective.SquaredError
	rows         []int
}

func (m *model) Fit(x []float32, adam bool) learning.Fitter {
	return &fitter{model: m, x: x, optimizer: nn.NewOptimizer(m.arch, nn.OptimizerOptions{Adam: adam})}
}

func (f *fitter) Classify(rate float64, batch learning.Shard, noise *rand.Rand) error {
	b := BatchOf(f.model.Schema(), batch)
	b.Noise = noise
	return f.step(rate, b)
}

func (f *fitter) Regress(rate float64, fill func([]float32, int), targets []float32, noise *rand.Rand) error {
	if rows := len(targets) / f.model.arch.Outputs(); len(f.rows) != rows {
		f.rows = flat.Indices(rows)
	}
	f.squaredError.Targets = targets
	return f.step(rate, nn.Batch{Data: nn.Filler(fill), Objective: &f.squaredError, Indices: f.rows, Noise: noise})
}

func (f *fitter) step(rate float64, b nn.Batch) error {
	f.optimizer.Rate = rate
	_, err := f.trainer.Step(f.x, f.optimizer, b)
	return err
}
