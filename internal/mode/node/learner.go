package node

import (
	"context"
	"math"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/models/modelfile"
	"github.com/starling-learn/starling/models/nn"
)

// Task is what is learnt, and how. All nodes share one.
type Task struct {
	Arch     *nn.Architecture
	Initial  []float32
	Schema   datasets.Schema
	DataName string

	Optimizer nn.OptimizerOptions
	RateSteps []int // the rounds done after which the rate falls by RateDecay
	RateDecay float64
	Batch     int
	Steps     int // mini-batches a round, unless Epochs is above 0
	Epochs    int
	Shuffle   bool
}

// SaveModel writes a model file.
func (k *Task) SaveModel(path string, a *nn.Architecture, params []float32) error {
	return modelfile.Model{Arch: a, Params: params, Schema: k.Schema, Data: k.DataName}.Save(path)
}

func (k *Task) rate(t int) float64 {
	rate := k.Optimizer.Rate
	for _, step := range k.RateSteps {
		if t >= step {
			rate *= k.RateDecay
		}
	}
	return rate
}

// Shard is some samples of a set.
type Shard struct {
	Set     nn.Samples
	Indices []int
}

// Labels counts the samples by class.
func (s Shard) Labels(classes int) []int {
	counts := make([]int, classes)
	for _, i := range s.Indices {
		counts[s.Set.Label(i)]++
	}
	return counts
}

// Learner trains on a node's shard. Which samples make a step follows from the seed, the
// node and the round alone, so a checkpoint needs no position in the data.
type Learner struct {
	*Task
	Node  *Node
	Shard Shard

	epoch int
	order []int // of that epoch
}

// batch returns the samples of a step, counted from the start of the run. An epoch's last batch may be short.
func (l *Learner) batch(step int) []int {
	perEpoch := l.batchesPerEpoch()
	if epoch := step / perEpoch; l.order == nil || epoch != l.epoch {
		l.epoch, l.order = epoch, append(l.order[:0], l.Shard.Indices...)
		if l.Shuffle {
			rng.New(l.Node.Seed, "shuffle", l.Node.ID, epoch).Shuffle(len(l.order), func(i, j int) {
				l.order[i], l.order[j] = l.order[j], l.order[i]
			})
		}
	}
	first := step % perEpoch * l.Batch
	return l.order[first:min(first+l.Batch, len(l.order))]
}

func (l *Learner) batchesPerEpoch() int { return (len(l.Shard.Indices) + l.Batch - 1) / l.Batch }

// Train takes round t's steps, and returns the mean loss per sample.
func (l *Learner) Train(ctx context.Context, trainer *nn.Trainer, t int, params []float32, o *nn.Optimizer, distill nn.Distillation) (float64, error) {
	steps := l.Steps
	if l.Epochs > 0 {
		steps = l.Epochs * l.batchesPerEpoch()
	}
	o.Rate = l.rate(t)
	b := nn.Batch{Data: l.Shard.Set, Distill: distill, Noise: rng.New(l.Node.Seed, "dropout", l.Node.ID, t)}
	total, samples := 0.0, 0
	for step := t * steps; step < (t+1)*steps && Finite(total); step++ {
		b.Indices = l.batch(step)
		loss, err := trainer.Step(params, o, b)
		if err != nil {
			return 0, err
		}
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		total, samples = total+loss*float64(len(b.Indices)), samples+len(b.Indices)
	}
	if !Finite(total) || !kernel.Finite(params) {
		return 0, l.Node.Diverged(t)
	}
	return total / float64(samples), nil
}

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// Evaluate scores a model on a borrowed core, after round t.
func (n *Node) Evaluate(ctx context.Context, t int, a *nn.Architecture, params []float32, test Shard) (score nn.Score, err error) {
	err = n.Work(ctx, &n.Time.Evaluate, func(trainer *nn.Trainer) error {
		score, err = trainer.Evaluate(ctx, a, params, test.Set, test.Indices)
		return err
	})
	if err == nil && !Finite(score.Loss) {
		err = n.Diverged(t)
	}
	return score, err
}

// Scored returns the metrics of an evaluation.
func Scored(s nn.Score) runlog.Metrics {
	return runlog.Metrics{Accuracy: &s.Accuracy, Loss: &s.Loss, AUC: s.AUC, Confusion: s.Confusion}
}
