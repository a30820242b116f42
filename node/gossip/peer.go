// Package gossip is the peer of decentralized learning: it trains, shares with its
// neighbours, and averages what they sent.
package gossip

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/store/fields"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/internal/store/sharedlog"
	"github.com/starling-learn/starling/models/nn"
	"github.com/starling-learn/starling/sharing"
)

// Options is what all peers of a run have in common.
type Options struct {
	Task     *node.Task
	Topology *Topology
	Strategy sharing.Factory
	// Setup lacks only the node's id.
	Setup          sharing.Setup
	ResetOptimizer bool
	// Payload is a guess at the size of a message.
	Payload int
	// SharedLog, if set, makes peers log the indices that they share, and with LogScores the scores too.
	SharedLog *sharedlog.Header
	LogScores bool
}

// changingWindow is how many rounds a peer may be ahead where links change. On a fixed graph it
// is one, as it needs our message to go on. Here it is held back only through chains of others.
const changingWindow = 256

type peer struct {
	*node.Node
	*Options
	learner   node.Learner
	test      node.Shard
	params    []float32
	optimizer *nn.Optimizer
	strategy  sharing.Strategy
	inbox     *inbox

	shared bool                // it has sent its model of the round that it is in
	search *search             // nil unless it is looking for a model
	wants  map[int]wire.Header // by peer, the Wants that it has yet to answer

	payloadSize int   // of the last message, as a guess at the next
	logError    error // from logging shared indices
}

// NewPeer returns the role of a node that trains on one shard and is tested on another.
func NewPeer(n *node.Node, o *Options, train, test node.Shard) (node.Role, error) {
	setup := o.Setup
	setup.Node = n.ID
	strategy, err := o.Strategy(setup)
	if err != nil {
		return nil, fmt.Errorf("making the strategy of node %d: %w", n.ID, err)
	}
	p := &peer{
		Node: n, Options: o, learner: node.Learner{Task: o.Task, Node: n, Shard: train}, test: test,
		params: slices.Clone(o.Task.Initial), optimizer: nn.NewOptimizer(o.Task.Arch, o.Task.Optimizer),
		strategy: strategy, inbox: newInbox(n.Machine.Rounds, 1), payloadSize: o.Payload, wants: map[int]wire.Header{},
	}
	if o.Topology.Changes() {
		p.inbox.window = changingWindow
	}
	p.observeSharing()
	return p, nil
}

func (p *peer) Run(ctx context.Context) error {
	if p.Modelless {
		if err := p.replaceMissingModel(ctx); err != nil {
			return err
		}
	}
	err := p.Drive(ctx, func(t int) (int, error) { return p.round(ctx, t) }, func(bool) error { return p.Checkpoint(p) })
	if err == nil {
		p.signOff()
	}
	return err
}

// round trains, shares with the neighbours, and averages what they sent. It returns the round to do next.
func (p *peer) round(ctx context.Context, t int) (int, error) {
	p.Link.Use(p.Topology.Peers(p.ID, t))
	p.lend(t)
	w := p.Topology.round(t)
	if err := p.keepPace(ctx, t, w); err != nil {
		return 0, err
	}
	loss, err := p.trainAndShare(ctx, t, w)
	if err != nil {
		return 0, err
	}
	received, reached, err := p.collect(ctx, t, w)
	if err != nil {
		return 0, err
	}
	if err := p.Work(ctx, &p.Time.Share, func(*nn.Trainer) error { return p.merge(t, w, received) }); err != nil {
		return 0, err
	}
	if err := p.record(ctx, t, loss); err != nil {
		return 0, err
	}
	p.shared = false
	return p.catchUp(ctx, t+1, reached)
}

func (p *peer) trainAndShare(ctx context.Context, t int, w *wiring) (loss float64, err error) {
	if p.ResetOptimizer {
		p.optimizer.Reset()
	}
	// One loan covers both, while the model is in this core's cache.
	err = p.Pool.Do(ctx, func(trainer *nn.Trainer) error {
		err := node.Timed(&p.Time.Train, func() (err error) {
			loss, err = p.learner.Train(ctx, trainer, t, p.params, p.optimizer, nn.Distillation{})
			return err
		})
		if err != nil {
			return err
		}
		return node.Timed(&p.Time.Share, func() error { return p.share(t, w) })
	})
	return loss, err
}

func (p *peer) record(ctx context.Context, t int, loss float64) error {
	var m runlog.Metrics
	if p.EvalDue(t) {
		score, err := p.Evaluate(ctx, t, p.Task.Arch, p.params, p.test)
		if err != nil {
			return err
		}
		m = node.Scored(score)
		m.Projection = project(p.Seed, p.params, p.Task.Arch.Trainable)
	}
	m.TrainLoss = &loss
	return p.Record(t, m)
}

func (p *peer) Conclude(_ context.Context, own *runlog.NodeSummary, _ *runlog.ModeResults) error {
	own.Labels = p.learner.Shard.Labels(p.Task.Arch.Spec.Classes)
	if p.Modelless { // it was stopped before it found one
		return nil
	}
	own.ModelSHA256 = flat.Digest(p.params)
	return p.Task.SaveModel(p.Log.Path(runlog.ModelFile), p.Task.Arch, p.params)
}

func (p *peer) Save(w io.Writer) error {
	if err := fields.Write(w, p.params, int64(p.optimizer.Steps), p.optimizer.State); err != nil {
		return err
	}
	return p.strategy.Save(w)
}

func (p *peer) Restore(r io.Reader) error {
	var steps int64
	if err := fields.Read(r, p.params, &steps, p.optimizer.State); err != nil {
		return err
	}
	p.optimizer.Steps = int(steps)
	return p.strategy.Restore(r)
}
