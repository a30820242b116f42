package gossip

import (
	"context"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/sharing"
)

// asyncPeer is a peer without the barrier: it trains, shares, merges and logs as any other, and never waits.
//
// What matters then is that a slow node's old model does not drag the fast ones back. So a model has an age, the
// rounds of training that have gone into it anywhere. A node whose neighbours have left it behind moves its update
// onto their models before it shares. And a model counts in one merge only, however long the next one takes to come.
//
// Even between equal nodes, any latency makes every model a round old when it is merged, and averaging with those would
// cost nearly half of each round's progress. So a stale model is first moved on at the pace that this node has seen.
type asyncPeer struct {
	*peer
	decoder    sharing.Decoder
	wiring     *wiring
	neighbours map[int]*neighbour

	// These are of the trainable parameters.
	start []float32 // before this round's training
	pace  []float32 // the running mean of what the model gains with each round of its age

	startAge     int // that of start
	evaluatedAge int // the model's at the last evaluation
}

const (
	// paceRate is the share of the latest round in the running mean.
	paceRate = 0.1
	// mostLag is for how many rounds a model is moved on at most. The pace says little of a longer time.
	mostLag = 16
)

func newAsyncPeer(p *peer) *asyncPeer {
	size := p.Model.Layout().Parameters()
	a := &asyncPeer{
		peer: p, decoder: p.strategy.(sharing.Decoder), wiring: p.Topology.round(0),
		neighbours: map[int]*neighbour{},
		start:      make([]float32, size), pace: make([]float32, size),
	}
	for _, id := range p.Topology.Peers(p.ID, 0) {
		a.neighbours[id] = new(neighbour)
	}
	if a.guard != nil {
		a.fillPanel()
	}
	return a
}

func (a *asyncPeer) Run(ctx context.Context) error {
	a.Link.Use(a.Topology.Peers(a.ID, 0))
	if a.Totals.Rounds > 0 && !a.Continuous {
		a.forgetLinks()
	}
	if a.Modelless { // it is of age 0, and so gives way to the first models that come
		a.Modelless = false
		a.Adopted++
	}
	return a.Roam(ctx, func(t int) error { return a.round(ctx, t) }, a)
}

// round trains while the neighbours' models come in, shares, and averages those that are new.
func (a *asyncPeer) round(ctx context.Context, t int) error {
	var line runlog.Metrics
	a.start = flat.Gather(a.start, a.params, a.Model.Layout().Trainable)
	a.startAge = a.age
	a.liar.beginRound(a.params, a.Model.Layout().Trainable)
	train := func() error {
		return a.Cores.DoFor(ctx, a.learner, func() error { return a.train(ctx, t, &line) })
	}
	if err := a.Practise(ctx, train, a.take); err != nil {
		return err
	}
	err := a.withNews(ctx, func() error {
		a.age++
		a.rebase()
		return a.shareIfWanted(t)
	})
	if err != nil {
		return err
	}
	if err := a.Yield(ctx); err != nil {
		return err
	}
	if err := a.withNews(ctx, func() error { return a.mergeNew(t, &line) }); err != nil {
		return err
	}
	return a.record(ctx, t, line)
}

// withNews waits for a core, takes the events that have come until then, and does some work there.
func (a *asyncPeer) withNews(ctx context.Context, work func() error) error {
	return a.Work(ctx, &a.Time.Share, func() error {
		if err := a.takeReady(); err != nil {
			return err
		}
		return work()
	})
}

// rebase moves this round's update onto the mean of the models that are over a round newer than the one
// that it was trained from, if there are any.
func (a *asyncPeer) rebase() {
	newer := slices.DeleteFunc(a.unmerged(), func(m message) bool { return m.age <= a.age })
	if len(newer) == 0 {
		return
	}
	base, found := a.baseOf(newer)
	if !found {
		return
	}
	// The update was made on an old model, and adds no age. If it did, equal nodes would keep overtaking each other.
	a.age = base.age

	if a.liar != nil {
		copy(a.liar.Start, base.vector)
	} else {
		a.decoder.Mix(base.vector, func([]float32) {}) // tells the strategy where the update starts from
	}
	_ = a.withTrainable(func(x []float32) error {
		kernel.AddDifference(x, base.vector, a.start, 1)
		return nil
	})
	// Statistics are taken as they are, since a variance with a difference added could be negative.
	flat.Scatter(a.params, base.whole, a.Model.Layout().Statistics)
	if a.guard != nil {
		a.Model.Layout().FloorVariances(a.params)
	}
}

// baseOf returns the mean of some newer models, and of their ages.
func (a *asyncPeer) baseOf(newer []message) (base message, found bool) {
	if a.guard != nil {
		return a.trustedBase(newer)
	}
	for _, m := range newer {
		base.age += m.age
	}
	base.age /= len(newer)
	base.vector = meanOf(nil, vectorsOf(newer))
	base.whole = meanOf(nil, partsOf(newer, 0, len(newer[0].whole)))
	return base, true
}

// shareIfWanted shares with the neighbours that can take a message now. If none can, nothing is encoded.
func (a *asyncPeer) shareIfWanted(t int) error {
	receivers := a.receivers(t)
	if len(receivers) == 0 {
		a.unshared++
		return nil
	}
	for _, id := range receivers {
		a.neighbours[id].untaken++
	}
	return a.share(t, a.wiring, receivers)
}

// mergeNew averages in the models that have come since the last merge.
func (a *asyncPeer) mergeNew(t int, line *runlog.Metrics) error {
	messages := a.unmerged()
	panel := a.panel()
	longestLag := mostLag
	if a.guard != nil {
		messages = a.withoutEarlyEnds(messages, panel)
		longestLag = min(mostLag, max(0, a.age-medianAge(panel)))
	}
	line.Age = a.age
	for _, m := range messages {
		line.Staleness = append(line.Staleness, max(0, a.age-m.age))
	}
	defer a.markMerged()
	moveOn := func(mean, weights []float32) {
		var lag float32
		for j, weight := range weights {
			lag += float32(weight * float32(min(a.lagOf(messages[j]), longestLag)))
		}
		if lag > 0 {
			kernel.AddScaled(mean, a.pace, lag)
		}
	}
	if err := a.mix(t, a.wiring, messages, panel, moveOn); err != nil {
		return err
	}
	return a.withTrainable(func(x []float32) error {
		scale(a.pace, 1-paceRate)
		kernel.AddDifference(a.pace, x, a.start, paceRate/float32(max(1, a.age-a.startAge)))
		return nil
	})
}

// lagOf returns for how many rounds a model is to be moved on.
//
// The pace is learnt from the result, so that must not feed on itself. Each round of the node's age therefore counts
// only once for each neighbour. As their weights add up to less than 1, so does the share of the pace that comes back.
func (a *asyncPeer) lagOf(m message) int {
	n := a.neighbours[m.from]
	if n.ended { // its model is going nowhere
		return 0
	}
	return max(0, a.age-max(m.age, n.mergedAt))
}

// record also evaluates when the model has aged by eval.every, so that a slow node's score is no older than the others'.
func (a *asyncPeer) record(ctx context.Context, t int, line runlog.Metrics) error {
	if err := a.Foresee(ctx, t); err != nil {
		return err
	}
	if a.EvalDue(t) || a.EvalEvery > 0 && a.age-a.evaluatedAge >= a.EvalEvery {
		a.evaluatedAge = a.age
		if err := a.evaluate(ctx, t, &line); err != nil {
			return err
		}
	}
	return a.Record(t, line)
}
