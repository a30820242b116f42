package gossip

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/starling-learn/starling/internal/mode/attack"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/sharedlog"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/sharing"
)

// options is what all peers of a run have in common.
type options struct {
	Model          learning.Model
	Topology       *topology
	NewStrategy    func(node int, observe observer) (sharing.Strategy, error)
	Weighting      weighting
	Drift          driftRule
	ResetOptimizer bool
	// Asynchronous is set without the barrier. Lossy is set if messages go missing by design, as they do then too.
	Asynchronous, Lossy bool
	// PlainMean is set if the strategy counts all neighbours alike.
	PlainMean bool
	// Payload is a guess at the size of a message.
	Payload int
	// IndexBytes, if set, measures the indices in the strategy's part of a message.
	IndexBytes func(payload []byte) int
	// SharedLog, if set, makes peers log the indices that they share, and with LogScores the scores too.
	SharedLog *sharedlog.Header
	LogScores bool
	// ScoresShard is eval.train. Averager is nil without eval.average.
	ScoresShard bool
	Averager    *averager
	// Robust is nil without a robust rule, and Attack without simulated liars.
	Robust *aggregate.Robust
	Attack *attack.Attack
}

// changingWindow is how many rounds a peer may be ahead where links change. On a fixed graph it
// is one, as it needs our message to go on. Here it is held back only through chains of others.
const changingWindow = 256

// peer is a node of decentralized SGD. It ends a round only with that round's message of every neighbour
// that can still send one, so without faults the result does not depend on timing.
type peer struct {
	*role.Node
	*options
	learner  node.Learner
	samples  int // that it counts for: its learner's, or 1 under uniform weights
	params   []float32
	strategy sharing.Strategy
	drift    *drift
	journal  *journal
	inbox    *inbox
	guard    *guard
	liar     *liar

	// These two stay 0 with the barrier: the model's age, and the rounds in which nothing was shared.
	age, unshared int

	shared bool                // it has sent its model of the round that it is in
	search *search             // nil unless it is looking for a model
	wants  map[int]wire.Header // by peer, the Wants that it has yet to answer

	payloadSize int   // of the last message, as a guess at the next
	logError    error // from logging shared indices
}

func newPeer(n *role.Node, o *options, learner node.Learner) (role.Role, error) {
	window := 1
	if !o.Topology.lockstep {
		window = changingWindow
	}
	p := &peer{
		Node:        n,
		options:     o,
		learner:     learner,
		samples:     1,
		params:      slices.Clone(o.Model.Initial()),
		drift:       newDrift(o.Drift, o.Model.Layout().Parameters()),
		inbox:       newInbox(n.Machine.Rounds, window),
		guard:       newGuard(o.Robust),
		wants:       map[int]wire.Header{},
		payloadSize: o.Payload,
	}
	if o.Weighting.bySamples {
		p.samples = learner.Samples()
	}
	strategy, err := o.NewStrategy(n.ID, p.sharedLogger())
	if err != nil {
		return nil, fmt.Errorf("making the strategy of node %d: %w", n.ID, err)
	}
	p.strategy = strategy
	if r, ok := strategy.(repairer); ok && o.Lossy {
		p.journal = &journal{strategy: r, limit: 4 * o.Model.Layout().Parameters(), behind: map[int]int{}}
	}
	if o.Attack.Forges() && o.Attack.Lies(n.ID) {
		p.liar = &liar{View: attack.View{Node: n.ID}}
	}
	if o.Asynchronous {
		return newAsyncPeer(p), nil
	}
	return p, nil
}

func (p *peer) Run(ctx context.Context) error {
	defer p.Averager.withdraw()
	if p.Modelless {
		p.CountRounds() // or its machine would seem to have caught up, and it could no longer skip
		if err := p.replaceMissingModel(ctx); err != nil {
			return err
		}
	}
	round := func(t int) (int, error) { return p.round(ctx, t) }
	save := func(bool) error { return p.Checkpoint(p) }
	if err := p.Drive(ctx, round, save); err != nil {
		return err
	}
	p.signOff()
	return nil
}

// round trains, shares with the neighbours, and averages what they sent. It returns the round to do next.
func (p *peer) round(ctx context.Context, t int) (int, error) {
	p.Link.Use(p.Topology.Peers(p.ID, t))
	p.answerWants(t)
	w := p.Topology.round(t)
	if err := p.keepPace(ctx, t, w); err != nil {
		return 0, err
	}
	var line runlog.Metrics
	if err := p.trainAndShare(ctx, t, w, &line); err != nil {
		return 0, err
	}
	received, reached, err := p.collect(ctx, t, w)
	if err != nil {
		return 0, err
	}
	if err := p.Work(ctx, &p.Time.Share, func() error { return p.merge(t, w, received) }); err != nil {
		return 0, err
	}
	if err := p.record(ctx, t, line); err != nil {
		return 0, err
	}
	p.shared = false
	return p.catchUp(ctx, t+1, reached)
}

// trainAndShare begins round t. A node that is away goes through the round without training, and its
// message reaches nobody. So the others need not wait for its return, and it is in their round when it is back.
func (p *peer) trainAndShare(ctx context.Context, t int, w *wiring, line *runlog.Metrics) (err error) {
	train := func() error { return p.train(ctx, t, line) }
	share := func() error {
		return role.Timed(&p.Time.Share, func() error { return p.share(t, w, w.to[p.ID]) })
	}
	p.liar.beginRound(p.params, p.Model.Layout().Trainable)
	switch {
	case t > 0 && p.Away(p.ID):
		p.forDrift(p.drift.withoutTraining)
		err = p.Idle(ctx)
	case p.Paced() || p.Fleet.Churns() || p.rushes():
		err = p.Practise(ctx, func() error { return p.Cores.DoFor(ctx, p.learner, train) }, nil)
	default:
		return p.Cores.DoThen(ctx, p.learner, train, share)
	}
	if err == nil && p.rushes() {
		err = p.readHonestModels(ctx, t, w)
	}
	if err != nil {
		return err
	}
	return p.Cores.Do(ctx, share)
}

// train does round t's steps, and adds what the remedies for drift have to add. The caller holds the learner's core.
func (p *peer) train(ctx context.Context, t int, line *runlog.Metrics) error {
	if p.ResetOptimizer {
		p.learner.Reset()
	}
	p.forDrift(p.drift.beforeTraining)
	score, err := p.Train(ctx, p.learner, t, p.params)
	if err != nil {
		return p.outlive(err)
	}
	score.AddTo(line)
	// A Python learner knows a round's rate only once it has trained.
	p.forDrift(func(x []float32) { p.drift.afterTraining(x, p.learner.Rate(t)) })
	return nil
}

// forDrift calls use with the trainable parameters, if the run has a remedy for drift.
func (p *peer) forDrift(use func(x []float32)) {
	if !p.Drift.inUse() {
		return
	}
	_ = p.withTrainable(func(x []float32) error {
		use(x)
		return nil
	})
}

func (p *peer) Conclude(_ context.Context, own *runlog.NodeSummary, _ *runlog.ModeResults) error {
	own.Labels = role.Labels(p.learner)
	if p.guard != nil {
		own.LeftOut = p.guard.leftOut
	}
	if err := p.saveAverage(); err != nil {
		return err
	}
	if p.Modelless { // it was stopped before it found one
		return nil
	}
	own.ModelSHA256 = flat.Digest(p.params)
	if remote, ok := p.learner.(learning.Remote); ok {
		return remote.SaveModel(p.Log.Path(runlog.ModelFile), p.params)
	}
	return p.Model.Save(p.Log.Path(runlog.ModelFile), p.params)
}

func (p *peer) Save(w io.Writer) error {
	if err := fields.Write(w, p.params); err != nil {
		return err
	}
	if err := p.learner.Save(w); err != nil {
		return err
	}
	if err := fields.Write(w, p.drift.state()...); err != nil {
		return err
	}
	if err := fields.Write(w, p.liar.state()...); err != nil {
		return err
	}
	if err := p.guard.save(w); err != nil {
		return err
	}
	if err := p.journal.save(w); err != nil {
		return err
	}
	return p.strategy.Save(w)
}

func (p *peer) Restore(r io.Reader) error {
	if err := p.RestoreRegrouped(r); err != nil {
		return err
	}
	if err := fields.Read(r, p.drift.state()...); err != nil {
		return err
	}
	if err := fields.Read(r, p.liar.state()...); err != nil {
		return err
	}
	if err := p.guard.restore(r); err != nil {
		return err
	}
	if err := p.journal.restore(r); err != nil {
		return err
	}
	return p.strategy.Restore(r)
}

// RestoreRegrouped implements runlog.Regrouper. A strategy may keep copies of neighbours that it no longer has,
// so it starts afresh, as it does at every other node. So do the remedies for drift, whose sum is over other nodes.
func (p *peer) RestoreRegrouped(r io.Reader) error {
	if err := fields.Read(r, p.params); err != nil {
		return err
	}
	return p.learner.Restore(r)
}
