package federated

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// client trains the model that comes with each job, and sends back the change. It holds no model between jobs.
type client struct {
	role.Worker
	*options
	level    *level
	learner  node.Learner
	samples  learning.Shard // those that it trains on, unless the learner has its own
	unused   []byte         // the learner's state before its first round
	residual []float32      // under error feedback, what has not been sent yet
	pending  *contribution  // to a secure sum that is under way

	line *runlog.Metrics // of a round whose secure sum or evaluation may still come
	// scored is the round, from 1, whose global model this process has last tried on its own samples.
	scored int
	// kept is set once the final model is saved here.
	kept bool
}

// scratch is the room that a client needs while it trains.
type scratch struct {
	params, change []float32
	selector       sparse.Selector
	chosen, all    []int32
}

func newClient(n *role.Node, o *options, a learning.Assignment) (role.Role, error) {
	own := o.Levels[o.LevelOf[n.ID]]
	learner := own.NewLearner(a)
	var unused bytes.Buffer
	if err := learner.Save(&unused); err != nil {
		return nil, err
	}
	return &client{
		Worker:  role.Worker{Node: n, Coordinator: len(o.LevelOf), Straggler: o.Straggler, KeepsJobs: o.Buffer > 0},
		options: o, level: own, learner: learner, samples: a.Train, unused: unused.Bytes(),
	}, nil
}

func (c *client) Run(ctx context.Context) error {
	c.Parting = func(payload []byte) error { return c.keepFinal(ctx, payload) }
	err := c.Serve(ctx, c, func(jobs []*wire.Frame) error { return c.workAll(ctx, jobs) })
	if logErr := c.Settle(); logErr != nil && (err == nil || errors.Is(err, role.ErrHurried)) {
		return logErr
	}
	return err
}

func (c *client) workAll(ctx context.Context, jobs []*wire.Frame) error {
	if !c.KeepsJobs { // all but the last are past their deadline
		jobs = jobs[len(jobs)-1:]
	}
	for _, job := range jobs {
		if err := c.work(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) work(ctx context.Context, job *wire.Frame) error {
	if c.inSecureSum(job) {
		return c.contribute(ctx, job)
	}
	c.pending = nil
	t := job.Round
	model, err := sparse.Values(job.Payload[min(jobKindSize, len(job.Payload)):], c.level.Layout().Size)
	if err != nil {
		return c.Refuse(job, err)
	}
	if c.line != nil && c.line.Round != t+1 {
		if err := c.Settle(); err != nil {
			return err
		}
	}
	// After a restart it may be asked again for a round that it has logged, or to evaluate one.
	// With a buffer, a job from before its last checkpoint is only slow.
	repeated := c.line == nil && t < c.Totals.Rounds && !c.KeepsJobs
	if c.line == nil {
		c.line = &runlog.Metrics{}
	}
	kind := kindOf(job.Payload)
	var result *wire.Frame
	var counts []byte
	if kind == evaluate && c.AskClients {
		result, counts, err = c.score(ctx, t, model)
	} else {
		err = c.Practise(ctx, func() (err error) {
			result, err = c.train(ctx, t, model)
			return err
		}, nil)
	}
	if _, diverged := errors.AsType[role.DivergedError](err); diverged {
		// Only the news travels. The coordinator leaves this client out, and gives up if all diverge.
		result = newResult(t, report{Kind: kind, Samples: 1, Loss: math.NaN()}, 0)
	} else if err != nil {
		return err
	}
	c.ReplyWith(t, result, counts)
	if repeated {
		c.line = nil
		return nil
	}
	c.Totals.Rounds = max(c.Totals.Rounds, t+1)
	*c.line = c.Stamp(t, *c.line)
	if kind == train && c.expectsMore(t) {
		return nil
	}
	return c.Settle()
}

// expectsMore reports whether a round in which the client has trained may have further jobs for it.
// With a duration any round may be the last, which is evaluated.
func (c *client) expectsMore(t int) bool {
	return c.pending != nil || c.AskClients && (c.EvalDue(t) || c.Duration > 0)
}

// Settle implements role.WorkerState.
func (c *client) Settle() error {
	line := c.line
	c.line = nil
	if line == nil || line.Round == 0 { // the job failed before it was stamped
		return nil
	}
	return c.RecordStamped(*line)
}

// Forget implements role.WorkerState.
func (c *client) Forget() error {
	c.residual = nil
	c.pending = nil
	c.scored = 0
	return c.learner.Restore(bytes.NewReader(c.unused))
}

func (c *client) evaluate(ctx context.Context, t int, model []float32) (role.Evaluation, error) {
	e, err := c.Evaluate(ctx, c.learner, t, model)
	if err == nil && len(e.Score) > 0 {
		c.scored = t + 1
	}
	return e, err
}

// score evaluates the model, and returns the result and the tally that is to follow it.
func (c *client) score(ctx context.Context, t int, model []float32) (result *wire.Frame, counts []byte, err error) {
	e, err := c.evaluate(ctx, t, model)
	if err != nil {
		return nil, nil, err
	}
	e.AddTo(c.line)
	told := c.Disclose(role.Disclosure{Outcome: e.Outcome}).Outcome
	if c.Validates {
		return newWholeResult(t, told)
	}
	if told.Tally == nil {
		return newNamedResult(t, report{Kind: evaluate, Samples: 1}, told.Score, 0), nil, nil
	}
	counts, err = json.Marshal(told.Tally)
	if err != nil {
		return nil, nil, err
	}
	values := told.Values()
	r := report{evaluate, uint32(told.Tally.Samples()), values[learning.Loss], values[learning.Accuracy]}
	return newResult(t, r, len(counts)), counts, nil
}

func (c *client) train(ctx context.Context, t int, model []float32) (result *wire.Frame, err error) {
	err = c.Cores.DoFor(ctx, c.learner, func() error {
		s, ok := c.level.scratches.Get().(*scratch)
		if !ok {
			s = &scratch{params: make([]float32, len(model)), change: make([]float32, len(model))}
		}
		defer c.level.scratches.Put(s)
		copy(s.params, model)
		score, err := c.Train(ctx, c.learner, t, s.params)
		if err != nil {
			return err
		}
		score.AddTo(c.line)
		c.forge(t, s.params, model)
		if c.Attack.Lies(c.ID) { // a simulated liar's scores are in no mean
			score = nil
		}
		return role.Timed(&c.Time.Train, func() (err error) {
			if c.Secure != nil {
				result, err = c.offer(t, s.params, model, score)
				return err
			}
			result = c.encode(t, s, model, score)
			return nil
		})
	})
	return result, err
}

// encode returns the change from the received model, or its largest entries in each tensor.
func (c *client) encode(t int, s *scratch, model []float32, score learning.Score) *wire.Frame {
	clear(s.change)
	copy(s.change, c.residual)
	kernel.AddDifference(s.change, s.params, model, 1)
	s.all = s.all[:0]
	for _, tensor := range c.level.Layout().Tensors {
		if k := max(1, floorOf(c.Keep, tensor.Size)); k < tensor.Size && !tensor.Statistic {
			s.chosen = s.selector.TopK(s.chosen, tensor.Of(s.change), k)
		} else {
			s.chosen = sparse.All(s.chosen, tensor.Size)
		}
		if tensor.Statistic && c.Buffer > 0 { // see rebaseStatistics
			copy(tensor.Of(s.change), tensor.Of(s.params))
		}
		for _, i := range s.chosen {
			s.all = append(s.all, int32(tensor.Offset)+i)
		}
	}
	f := c.trainingResult(t, score, sparse.EncodedSize(len(s.all), len(model)))
	start := len(f.Payload)
	f.Payload = sparse.Append(f.Payload, s.change, s.all)
	c.IndexBytesSent += int64(sparse.IndexBytes(f.Payload[start:]))
	if c.ErrorFeedback && c.Keep < 1 {
		c.residual = append(c.residual[:0], s.change...)
		for _, i := range s.all {
			c.residual[i] = 0
		}
	}
	return f
}

// trainingResult returns a result with room for a change. A report holds a loss alone, if the samples are its weight.
func (c *client) trainingResult(t int, score learning.Score, size int) *wire.Frame {
	score = c.Disclose(role.Disclosure{Outcome: learning.Outcome{Score: score}}).Outcome.Score
	r := report{Kind: train, Samples: uint32(c.learner.Samples())}
	if c.NodeClip > 0 { // all count alike, so the number can stay here
		r.Samples = 1
	}
	if _, remote := c.learner.(learning.Remote); remote || len(score) != 1 {
		return newNamedResult(t, r, score, size)
	}
	r.Loss = score[0].Value
	return newResult(t, r, size)
}

func (c *client) Conclude(_ context.Context, own *runlog.NodeSummary, _ *runlog.ModeResults) error {
	own.Labels = role.Labels(c.learner)
	if c.Secure != nil {
		c.withholdTraining(own)
	}
	if c.ScaleFL {
		own.Level = new(c.LevelOf[c.ID])
	}
	// The global model lacks what this client alone has learnt. Its latest call has scored that model.
	if remote, ok := c.learner.(learning.Remote); ok && remote.Personal() && !c.kept {
		return remote.SaveModel(c.Log.Path(runlog.ModelFile), nil)
	}
	return nil
}

func (c *client) Save(w io.Writer) error {
	if err := fields.Write(w, c.residual != nil, c.residual); err != nil {
		return err
	}
	return c.learner.Save(w)
}

func (c *client) Restore(r io.Reader) error {
	var hasResidual bool
	err := fields.Read(r, &hasResidual)
	if err == nil && hasResidual {
		c.residual = make([]float32, c.level.Layout().Size)
		err = fields.Read(r, c.residual)
	}
	if err != nil {
		return err
	}
	return c.learner.Restore(r)
}

// RestoreRegrouped implements runlog.Regrouper. Under ScaleFL the client may have another level now, and so starts afresh.
func (c *client) RestoreRegrouped(r io.Reader) error {
	if c.ScaleFL {
		return nil
	}
	return c.Restore(r)
}
