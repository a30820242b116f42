package federated

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// coordinator holds the global model. Each round it sends that to a sample of the clients, and steps by their changes.
type coordinator struct {
	role.Coordinator
	*options
	learners  []node.Learner // by level; they only evaluate
	params    []float32
	scores    scores
	update    update
	optimizer optimizer
	change    sparse.Vector
	buffer    buffer
	screening *screening
}

// newCoordinator returns the role of the node after the last client. Without a test set, it goes by the clients' scores.
func newCoordinator(n *role.Node, o *options, a learning.Assignment) role.Role {
	c := &coordinator{
		Coordinator: role.NewCoordinator(n), options: o, params: slices.Clone(o.Model.Initial()),
		update: newUpdate(o), optimizer: newOptimizer(o.Rule, o.Model.Layout()), scores: scores{Best: -1},
	}
	c.Dismiss = c.handOver
	c.addScreening()
	c.buffer.working = map[int]int{}
	for _, l := range o.Levels {
		c.learners = append(c.learners, l.NewLearner(a))
	}
	return c
}

func (c *coordinator) Run(ctx context.Context) error {
	if !c.Continuous { // the jobs that were under way at the checkpoint are gone
		clear(c.buffer.working)
	}
	round := func(t int) error { return c.round(ctx, t) }
	save := func(last bool) error { return c.SaveAll(c, last, c.buffer.unread()...) }
	return c.Lead(ctx, round, save)
}

// round has a sample of the clients train, and aggregates their changes.
func (c *coordinator) round(ctx context.Context, t int) error {
	if c.NodeClip > 0 {
		return c.privateRound(ctx, t)
	}
	if c.Buffer > 0 {
		return c.bufferedRound(ctx, t)
	}
	sample := c.sample(c.Seed, t)
	replies, err := c.ask(ctx, t, train, sample)
	if err != nil {
		return err
	}
	var m runlog.Metrics
	if c.Secure != nil {
		err = c.aggregateSecurely(ctx, t, sample, replies, &m)
	} else {
		err = c.Work(ctx, &c.Time.Share, func() error { return c.screened(c.aggregate, t, replies, &m) })
	}
	if err != nil {
		return err
	}
	return c.endRound(ctx, t, m)
}

// endRound evaluates the model if that is due, and logs the round.
func (c *coordinator) endRound(ctx context.Context, t int, m runlog.Metrics) error {
	if err := c.Foresee(ctx, t); err != nil {
		return err
	}
	if c.EvalDue(t) {
		if err := c.evaluate(ctx, t, &m); err != nil {
			return err
		}
	}
	return c.Record(t, m)
}

// ask sends each client its sub-model, and returns the replies that come in time, in id order.
func (c *coordinator) ask(ctx context.Context, t int, kind jobKind, clients []int) ([]role.Reply, error) {
	if err := c.AwaitPresence(ctx, clients, 1); err != nil && !errors.Is(err, role.ErrHurried) {
		return nil, err
	}
	return c.exchange(ctx, t, kind, len(clients), func() []int { return c.sendJobs(t, kind, clients) })
}

// exchange is ask for any job. send returns the clients that it has reached, of so many that are wanted.
func (c *coordinator) exchange(
	ctx context.Context, t int, kind jobKind, wanted int, send func() []int,
) (replies []role.Reply, err error) {
	awaited := map[int]bool{}
	take := func(r role.Reply) error {
		if c.setAside(r) {
			return nil
		}
		switch f := r.Frame; {
		case r.Cancels(t):
			delete(awaited, r.From)
		case f == nil: // it is of an earlier round
		case f.Kind != wire.Result || f.Round > t:
			f.Release()
			delete(awaited, r.From)
			return c.NoteRejection(t, r.From, errors.New("it answers nothing that was asked"))
		case awaited[r.From] && f.Round == t && mayAnswer(f.Payload, kind):
			delete(awaited, r.From)
			replies = append(replies, r)
		case c.Buffer > 0 && f.Round == t:
			// One of the client's two jobs of this round was lost, and that was taken to be its training.
			f.Release()
			delete(awaited, r.From)
		default: // it is too late
			f.Release()
		}
		return nil
	}
	if err := c.CatchUp(ctx, t, take); err != nil {
		return nil, err
	}
	asked := send()
	for _, client := range asked {
		awaited[client] = true
	}
	var deadline time.Time
	if c.Deadline > 0 {
		deadline = c.Now().Add(c.Deadline)
	}
	for len(awaited) > 0 {
		r, err := c.Next(ctx, t, deadline)
		if errors.Is(err, role.ErrDeadline) || errors.Is(err, role.ErrHurried) {
			break
		} else if err == nil {
			err = take(r)
		}
		if err != nil {
			return nil, err
		}
	}
	if c.Alive() == 0 {
		return nil, fmt.Errorf("in round %d, no client is left", t+1)
	}
	c.Missed += wanted - len(replies)
	slices.SortFunc(replies, func(a, b role.Reply) int { return a.From - b.From })
	if c.Buffer == 0 {
		// No job outlives its round, so whether a checkpoint follows makes no difference to a client that is behind.
		c.Withdraw(t, silent(asked, replies)...)
	}
	return replies, nil
}

// silent returns those of some clients that have no reply among some, which are in id order.
func silent(clients []int, replies []role.Reply) []int {
	return slices.DeleteFunc(slices.Clone(clients), func(id int) bool {
		_, replied := slices.BinarySearchFunc(replies, id, func(r role.Reply, id int) int { return r.From - id })
		return replied
	})
}

// mayAnswer reports whether a result is for a kind of job. One that is cut short may be, and is rejected later.
func mayAnswer(result []byte, kind jobKind) bool {
	return len(result) < jobKindSize || kindOf(result) == kind
}

// sendJobs returns the clients that it has sent one to: all but the lost.
func (c *coordinator) sendJobs(t int, kind jobKind, clients []int) (asked []int) {
	for level, l := range c.Levels {
		passedOver := func(id int) bool { return c.LevelOf[id] != level || c.Lost(id) }
		receivers := slices.DeleteFunc(slices.Clone(clients), passedOver)
		if len(receivers) == 0 {
			continue
		}
		f := wire.New(wire.Header{Kind: wire.Job, Round: t}, 4+4*l.Layout().Size)
		f.Payload = binary.LittleEndian.AppendUint32(f.Payload, uint32(kind))
		f.Payload = c.appendSubModel(f.Payload, level)
		c.Send(f, receivers...)
		asked = append(asked, receivers...)
	}
	return asked
}

func (c *coordinator) appendSubModel(payload []byte, level int) []byte {
	for _, s := range c.Levels[level].spans {
		payload = append(payload, rawfloat.Bytes(c.params[s.From:s.To])...)
	}
	return payload
}

// eachResult calls use with every reply that is sound, and releases them. It fails if there are replies and none is.
func (c *coordinator) eachResult(t int, replies []role.Reply, use func(client int, r result) error) error {
	var reason error
	sound := 0
	for _, reply := range replies {
		r, err := parseResult(reply.Frame.Payload)
		if err == nil {
			r.round = reply.Round
			err = use(reply.From, r)
		}
		reply.Frame.Release()
		if err == nil {
			sound++
			continue
		}
		c.Missed++
		reason = err
		if err := c.NoteRejection(t, reply.From, reason); err != nil {
			return err
		}
	}
	switch {
	case sound > 0 || reason == nil:
		return nil
	case errors.Is(reason, errNotFinite):
		who := "every client that replied, such as " + c.Name(replies[len(replies)-1].From) + ","
		return c.diverged(who, t)
	}
	return fmt.Errorf("in round %d, every reply was rejected: %w", t+1, reason)
}

// aggregate moves the model by the clients' changes. Without any, it stays as it is.
func (c *coordinator) aggregate(t int, replies []role.Reply, m *runlog.Metrics) error {
	if err := c.addChanges(t, replies, m, c.believed); err != nil || m.Clients == nil {
		return err
	}
	change, trained := c.update.mean()
	return c.step(t, change, trained)
}

// addChanges adds each sound change to the update, and its client and its score to the line.
// weigh returns a result's weight. It is called when c.change holds that result's change, which it may alter.
func (c *coordinator) addChanges(t int, replies []role.Reply, m *runlog.Metrics, weigh func(result) float64) error {
	var measured []learning.Score
	err := c.eachResult(t, replies, func(client int, r result) error {
		level := c.LevelOf[client]
		if err := c.change.Decode(r.rest, c.Levels[level].Layout().Size); err != nil {
			return err
		}
		c.update.add(level, &c.change, weigh(r))
		m.Clients = append(m.Clients, client)
		measured = append(measured, r.score)
		return nil
	})
	if err == nil && measured != nil {
		learning.Pool(measured).AddTo(m)
	}
	return err
}

// weightOf returns how much a client's change counts in a mean.
func (o *options) weightOf(r result) float64 {
	if o.Uniform {
		return 1
	}
	return r.samples
}

// step moves the model by a round's mean change, in the spans that some client has trained.
func (c *coordinator) step(t int, change []float32, trained []flat.Span) error {
	c.optimizer.step(change, trained)
	for _, s := range trained {
		kernel.Add(c.params[s.From:s.To], c.params[s.From:s.To], change[s.From:s.To])
	}
	// An infinite second moment would make every later step 0, and never show in the model.
	if !kernel.Finite(c.params) || !kernel.Finite(c.optimizer.v) {
		return c.diverged(c.Name(c.ID), t)
	}
	return nil
}

// diverged returns the error for a divergence in round t, with every key that may have caused it.
func (c *coordinator) diverged(who string, t int) error {
	keys := c.RateKey
	if c.Rule != nil {
		keys += " or federated.lr"
	}
	if c.Proximal > 0 {
		keys += " or federated.proximal"
	}
	return role.DivergedError{Node: who, Round: t + 1, Key: keys}
}

// Save writes the optimizer's moments, a buffer's jobs and a rule's counts last. Plain averaging has none of them.
func (c *coordinator) Save(w io.Writer) error {
	return errors.Join(
		fields.Write(w, c.params), fields.WriteJSON(w, c.scores), fields.Write(w, c.optimizer.m, c.optimizer.v), c.saveJobs(w),
		c.screening.save(w),
	)
}

func (c *coordinator) Restore(r io.Reader) error {
	return errors.Join(
		fields.Read(r, c.params), fields.ReadJSON(r, &c.scores), fields.Read(r, c.optimizer.m, c.optimizer.v), c.restoreJobs(r),
		c.screening.restore(r),
	)
}
