package federated

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/store/fields"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/models/nn"
)

type client struct {
	node.Worker
	*Options
	level    *Level
	learner  node.Learner
	held     node.Shard
	residual []float32 // under error feedback, what has not been sent yet

	line *runlog.Metrics // of a round whose evaluation may still come
}

// bench is the room that a client needs while it trains.
type bench struct {
	params, change []float32
	optimizer      *nn.Optimizer
	selector       sparse.Selector
	chosen, all    []int32
}

// NewClient returns the role of a client that trains on one shard, and may be asked for its score on another.
func NewClient(n *node.Node, o *Options, train, held node.Shard) node.Role {
	return &client{
		Worker: node.Worker{Node: n, Coordinator: len(o.LevelOf), Straggler: o.Straggler}, Options: o,
		level: o.Levels[o.LevelOf[n.ID]], learner: node.Learner{Task: o.Task, Node: n, Shard: train}, held: held,
	}
}

func (c *client) Run(ctx context.Context) error {
	// Of several jobs, all but the last are past their deadline.
	err := c.Serve(ctx, c, func(jobs []*wire.Frame) error { return c.work(ctx, jobs[len(jobs)-1]) })
	return errors.Join(err, c.Settle())
}

func (c *client) work(ctx context.Context, job *wire.Frame) error {
	t := job.Round
	model, err := sparse.Values(job.Payload[min(4, len(job.Payload)):], c.level.Arch.Size)
	if err != nil {
		return c.Refuse(err)
	}
	if c.line != nil && c.line.Round != t+1 {
		if err := c.Settle(); err != nil {
			return err
		}
	}
	// After a restart it may be asked again for a round that it has logged, or to evaluate one.
	repeated := c.line == nil && t < c.Totals.Rounds
	if c.line == nil {
		c.line = &runlog.Metrics{}
	}
	e, do := errand(binary.LittleEndian.Uint32(job.Payload)), c.train
	if e == evaluate && c.AskClients {
		do = c.score
	}
	result, err := do(ctx, t, model)
	if _, diverged := errors.AsType[node.DivergedError](err); diverged {
		// Only the news travels. The coordinator leaves this client out, and gives up if all diverge.
		result = newResult(t, report{Errand: e, Samples: 1, Loss: math.NaN()}, 0)
	} else if err != nil {
		return err
	}
	c.Reply(t, result)
	if repeated {
		c.line = nil
		return nil
	}
	c.Totals.Rounds = t + 1
	*c.line = c.Stamp(t, *c.line)
	if e == train && c.AskClients && c.EvalDue(t) {
		return nil
	}
	return c.Settle()
}

// Settle implements node.WorkerState.
func (c *client) Settle() error {
	line := c.line
	c.line = nil
	if line == nil || line.Round == 0 { // the job failed before it was stamped
		return nil
	}
	return c.RecordStamped(*line)
}

// Forget implements node.WorkerState.
func (c *client) Forget() { c.residual = nil }

func (c *client) score(ctx context.Context, t int, model []float32) (*wire.Frame, error) {
	s, err := c.Evaluate(ctx, t, c.level.Arch, model, c.held)
	if err != nil {
		return nil, err
	}
	c.line.Accuracy, c.line.Loss, c.line.AUC, c.line.Confusion = &s.Accuracy, &s.Loss, s.AUC, s.Confusion
	return newResult(t, report{evaluate, uint32(s.Samples), s.Loss, s.Accuracy}, 0), nil
}

func (c *client) train(ctx context.Context, t int, model []float32) (result *wire.Frame, err error) {
	distill := c.Distill
	if 4*t <= c.Machine.Rounds { // the last exit is not worth imitating yet
		distill.Weight = 0
	}
	err = c.Work(ctx, &c.Time.Train, func(trainer *nn.Trainer) error {
		b, _ := c.level.benches.Get().(*bench)
		if b == nil {
			b = &bench{params: slices.Clone(model), change: slices.Clone(model), optimizer: nn.NewOptimizer(c.level.Arch, c.Task.Optimizer)}
		}
		defer c.level.benches.Put(b)
		copy(b.params, model)
		b.optimizer.Reset()
		loss, err := c.learner.Train(ctx, trainer, t, b.params, b.optimizer, distill)
		if err == nil {
			c.line.TrainLoss, result = &loss, c.encode(t, b, model, loss)
		}
		return err
	})
	return result, err
}

// encode returns the change from the received model, or its largest entries in each tensor.
func (c *client) encode(t int, b *bench, model []float32, loss float64) *wire.Frame {
	clear(b.change)
	copy(b.change, c.residual)
	kernel.AddDifference(b.change, b.params, model, 1)
	b.all = b.all[:0]
	for _, tensor := range c.level.Arch.Tensors {
		if k := max(1, floorOf(c.Keep, tensor.Size)); k < tensor.Size && !tensor.Statistic {
			b.chosen = b.selector.TopK(b.chosen, tensor.Of(b.change), k)
		} else {
			b.chosen = sparse.All(b.chosen, tensor.Size)
		}
		for _, i := range b.chosen {
			b.all = append(b.all, int32(tensor.Offset)+i)
		}
	}
	f := newResult(t, report{Errand: train, Samples: uint32(len(c.learner.Shard.Indices)), Loss: loss}, sparse.EncodedSize(len(b.all), len(model)))
	if f.Payload = sparse.Append(f.Payload, b.change, b.all); c.ErrorFeedback && c.Keep < 1 {
		c.residual = append(c.residual[:0], b.change...)
		for _, i := range b.all {
			c.residual[i] = 0
		}
	}
	return f
}

func (c *client) Conclude(_ context.Context, own *runlog.NodeSummary, _ *runlog.ModeResults) error {
	if own.Labels = c.learner.Shard.Labels(c.level.Arch.Spec.Classes); c.ScaleFL {
		own.Level = new(c.LevelOf[c.ID])
	}
	return nil
}

func (c *client) Save(w io.Writer) error { return fields.Write(w, c.residual != nil, c.residual) }

func (c *client) Restore(r io.Reader) error {
	var has bool
	if err := fields.Read(r, &has); err != nil || !has {
		return err
	}
	c.residual = make([]float32, c.level.Arch.Size)
	return fields.Read(r, c.residual)
}
