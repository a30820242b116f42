package native

import (
	"context"
	"io"
	"slices"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/lrschedule"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
	"github.com/starling-learn/starling/node"
)

// learner trains on a node's shard. It is a learning.Classifier. Which samples make a step follows from
// the seed, the node and the round alone, so a checkpoint needs no position in the data.
type learner struct {
	model     *model
	task      learning.Assignment
	optimizer *nn.Optimizer // nil if the assignment is Fresh
	weights   []float64     // by class; nil if all count alike
	last      evaluation

	epoch int   // of the latest batch
	order []int // the shard's samples in that epoch, kept to save shuffling them for every step
}

func (m *model) NewLearner(a learning.Assignment) node.Learner {
	l := &learner{model: m, task: a, weights: m.weightsFor(a.Train)}
	if !a.Fresh {
		l.optimizer = nn.NewOptimizer(m.arch, m.optimizerOptions())
	}
	return l
}

func (l *learner) Tensors() (tensors []node.Tensor) {
	for _, t := range l.model.arch.Tensors {
		tensors = append(tensors, node.Tensor{Name: t.Name, Shape: t.Shape, Statistic: t.Statistic})
	}
	return tensors
}

func (l *learner) Initial() []float32 { return l.model.initial }
func (l *learner) Samples() int       { return l.task.Train.Len() }
func (l *learner) Labels() []int      { return l.task.Train.Labels(len(l.model.Schema().Classes)) }

func (l *learner) Rate(round int) float64 {
	c := l.model.Config
	return lrschedule.Of(c).Rate(c.Train.LR, round)
}

// batchesPerEpoch leaves out a last batch of one sample if batch norm would see a single value in it. That would give
// no gradient to the layers before, and drag the running variance towards 0.
func (l *learner) batchesPerEpoch() int {
	size := l.model.Config.Train.Batch
	if l.model.arch.NeedsPairs && l.Samples() > size && l.Samples()%size == 1 {
		return l.Samples() / size
	}
	return (l.Samples() + size - 1) / size
}

func (l *learner) stepsPerRound() int {
	t := &l.model.Config.Train
	if t.Epochs > 0 {
		return t.Epochs * l.batchesPerEpoch()
	}
	return t.Steps
}

// firstStep returns the step that a round begins with. Under train.restart that is the first of a
// new epoch, and the steps that the round before has left of its own are passed over.
func (l *learner) firstStep(round int) int {
	steps := l.stepsPerRound()
	if l.model.Config.Train.Restart {
		perEpoch := l.batchesPerEpoch()
		epochs := (steps + perEpoch - 1) / perEpoch
		return round * epochs * perEpoch
	}
	return round * steps
}

// batch returns the samples of a step, counted from the start of the run. An epoch's last batch may be short.
func (l *learner) batch(step int) []int {
	c := l.model.Config
	perEpoch := l.batchesPerEpoch()
	epoch := step / perEpoch
	if l.order == nil || epoch != l.epoch {
		l.epoch = epoch
		l.order = append(l.order[:0], l.task.Train.Indices...)
		if c.Train.Shuffle {
			swap := func(i, j int) { l.order[i], l.order[j] = l.order[j], l.order[i] }
			r := rng.New(c.Seed, "shuffle", l.task.Node, epoch)
			r.Shuffle(len(l.order), swap)
			if l.model.balances() && slices.ContainsFunc(l.weights, isHeavy) {
				spreadClasses(l.order, l.task.Train.Set, len(l.weights), r)
			}
		}
	}
	first := step % perEpoch * c.Train.Batch
	return l.order[first:min(first+c.Train.Batch, len(l.order))]
}

// Train returns the mean loss per sample. It ends early once that is not finite.
func (l *learner) Train(ctx context.Context, round int, x []float32) ([]node.Metric, error) {
	m := l.model
	if err := m.checkShard(l.task.Node, l.task.Train); err != nil { // a mode may have set some samples aside
		return nil, err
	}
	trainer := m.trainers.take()
	defer m.trainers.put(trainer)
	optimizer := l.optimizer
	if optimizer == nil {
		optimizer = m.freshOptimizer()
		defer m.optimizers.Put(optimizer)
		optimizer.PullTowards(x, m.Config.Federated.Proximal) // only a coordinator's clients are Fresh, and train
	}
	optimizer.Rate = l.Rate(round)
	if m.clipsSamples() {
		return l.trainPrivately(ctx, round, x, trainer, optimizer)
	}

	takeStep := trainer.Step
	if m.guardsSteps() {
		takeStep = trainer.GuardedStep
	}
	e := emphasis{distill: m.distillation(round), weights: l.weights, relative: m.listsWeights()}
	b := e.batchOf(m.Schema(), l.task.Train)
	b.Noise = rng.New(m.Config.Seed, "dropout", l.task.Node, round)
	if m.augments() {
		b.Data = m.augment(b.Data, rng.New(m.Config.Seed, "augment", l.task.Node, round))
	}
	first := l.firstStep(round)
	end := first + l.stepsPerRound()
	var total, samples float64
	for step := first; step < end && learning.Finite(total); step++ {
		b.Indices = l.batch(step)
		loss, err := takeStep(x, optimizer, b)
		if err != nil {
			return nil, err
		}
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		total += loss * float64(len(b.Indices))
		samples += float64(len(b.Indices))
	}
	return []node.Metric{{Name: learning.Loss, Value: total / samples, Weight: samples}}, nil
}

// guardsSteps reports whether steps that would overshoot are shortened. The guard
// judges a step by its gradient, and under momentum or Adam the step is something else.
func (m *model) guardsSteps() bool {
	return m.arch.Spec.Regression && m.optimizerOptions().Moments() == 0
}

// distillation is off in the first quarter of a run, when the last exit is not worth imitating yet.
func (m *model) distillation(round int) objective.Distillation {
	if 4*round <= m.Config.Rounds {
		return objective.Distillation{}
	}
	return m.distill
}

// freshOptimizer returns an optimizer that has taken no step, to be put back in m.optimizers.
func (m *model) freshOptimizer() *nn.Optimizer {
	optimizer, ok := m.optimizers.Get().(*nn.Optimizer)
	if !ok {
		return nn.NewOptimizer(m.arch, m.optimizerOptions())
	}
	optimizer.Reset()
	return optimizer
}

func (l *learner) Reset() {
	if l.optimizer != nil {
		l.optimizer.Reset()
	}
}

// Save writes the optimizer's state, whose size follows from the config. A Fresh learner has none.
func (l *learner) Save(w io.Writer) error {
	if l.optimizer == nil {
		return nil
	}
	return fields.Write(w, int64(l.optimizer.Steps), l.optimizer.State)
}

func (l *learner) Restore(r io.Reader) error {
	if l.optimizer == nil {
		return nil
	}
	var steps int64
	err := fields.Read(r, &steps, l.optimizer.State)
	l.optimizer.Steps = int(steps)
	return err
}
