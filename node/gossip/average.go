package gossip

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/runlog"
)

// averager scores and saves the mean of all peers' models, for eval.average. All peers are in this process.
//
// At an evaluation they meet twice. The last to reach the first meeting sums their vectors, which stand still
// meanwhile, so none is copied. They score the mean on their samples, and the last to reach the second pools that.
// Nothing is sent and no model is changed, so training goes as it would without.
type averager struct {
	meetings
	// These are set if the samples are the same at every peer, so that the first can score for all.
	commonTest, commonValidation bool

	// Each peer writes its own entries before a meeting, and the last to arrive reads them.
	models   [][]float32
	outcomes []learning.Outcome
	// The last to arrive writes these, and all read them until the next meeting.
	mean   []float32
	pooled learning.Outcome

	concluding sync.Mutex
	concluded  int // peers that have ended their run
}

// checkAverage refuses eval.average where the models are not all in one process.
func checkAverage(c *configs.Config) error {
	switch machines := fromconfig.Machines(c); {
	case c.Eval.Average && machines > 1:
		return mode.Blame(c, "eval.average", "eval.average needs all nodes on one machine, and the cluster has %d; "+
			"remove the key, or run without [cluster], which gives the same models", machines)
	case c.Eval.Average && c.Python.Learner == fromconfig.Peer:
		return mode.Blame(c, "eval.average", "eval.average needs all nodes on one machine, and a Peer is one node; "+
			"remove the key, or use python.learner")
	}
	return nil
}

// newAverager returns nil unless the config asks for one.
func newAverager(c *configs.Config, site mode.Site) *averager {
	if !c.Eval.Average {
		return nil
	}
	peers := len(site.Local)
	return &averager{
		meetings:   meetings{parties: peers},
		commonTest: site.Data.Test.Len() > 0, commonValidation: site.Data.Validation.Len() > 0,
		models: make([][]float32, peers), outcomes: make([]learning.Outcome, peers),
	}
}

// offered returns the models that peers have put in. Simulated liars put in none.
func (a *averager) offered() [][]float32 {
	return slices.DeleteFunc(slices.Clone(a.models), func(x []float32) bool { return x == nil })
}

// withdraw is called when a peer has done its last round, for whatever reason. No other then waits for it.
func (a *averager) withdraw() {
	if a != nil {
		a.callOff()
	}
}

// scoreAverage adds the score of the mean model after round t to a line, unless some peer has stopped before that.
func (p *peer) scoreAverage(ctx context.Context, t int, line *runlog.Metrics) error {
	a := p.Averager
	if !p.Attack.Lies(p.ID) {
		a.models[p.ID] = p.params
	}
	held, err := p.attend(ctx, t, func() { a.mean = meanOf(a.mean, a.offered()) })
	if !held {
		return err
	}
	if a.outcomes[p.ID], err = p.scoreMean(ctx, t); err != nil {
		return err
	}
	held, err = p.attend(ctx, t, func() {
		a.pooled = learning.PoolOutcomes(slices.DeleteFunc(slices.Clone(a.outcomes), learning.Outcome.Empty))
	})
	if held {
		a.pooled.Named().Prefixed(learning.AveragePrefix).AddTo(line)
	}
	return err
}

// scoreMean returns this peer's part of the mean model's score.
func (p *peer) scoreMean(ctx context.Context, t int) (outcome learning.Outcome, err error) {
	a := p.Averager
	own := !p.Attack.Lies(p.ID) // whether the samples that it alone has count
	if a.commonTest && p.ID == 0 || !a.commonTest && own {
		tested, err := p.Test(ctx, p.learner, t, a.mean)
		if err != nil {
			return outcome, err
		}
		outcome = tested.Outcome
	}
	if a.commonValidation && p.ID == 0 || !a.commonValidation && own {
		outcome.Validation, err = p.EvaluatePart(ctx, p.learner, t, learning.ValidationPart, a.mean)
	}
	return outcome, err
}

// attend waits in round t until all peers have come, and reports whether they did. The last does the business first.
// It goes on handling events, as another peer may need an answer to get there.
func (p *peer) attend(ctx context.Context, t int, business func()) (held bool, err error) {
	m := p.Averager.arrive(business)
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.over, cancel)()
	for err == nil && m.over.Err() == nil {
		err = p.handleNext(waiting, t, time.Time{})
	}
	if m.over.Err() == nil { // it gives up, and nobody may read its vector once it has left
		p.Averager.callOff()
	}
	woken := errors.Is(err, context.Canceled) && ctx.Err() == nil
	if err != nil && !woken && !errors.Is(err, role.ErrHurried) {
		return false, err
	}
	return m.held, nil
}

// saveAverage is called as each peer concludes. The last one saves the mean of the models that they save.
func (p *peer) saveAverage() error {
	a := p.Averager
	if a == nil {
		return nil
	}
	a.concluding.Lock()
	defer a.concluding.Unlock()
	if !p.Modelless && !p.Attack.Lies(p.ID) {
		a.models[p.ID] = p.params
	}
	a.concluded++
	if a.concluded < len(a.models) {
		return nil
	}
	models := a.offered()
	if len(models) == 0 {
		return nil
	}
	a.mean = meanOf(a.mean, models)
	return p.Model.Save(p.Log.RunPath(runlog.AverageFile), a.mean)
}

// meanOf returns the mean of some vectors, in dst if that has room. Each entry is summed in float64,
// in the order given, and rounded once. It goes through them in blocks whose sums stay in the cache.
func meanOf(dst []float32, vectors [][]float32) []float32 {
	const block = 2048
	size := len(vectors[0])
	dst = slices.Grow(dst[:0], size)
	for from := 0; from < size; from += block {
		var sums [block]float64
		to := min(from+block, size)
		for _, x := range vectors {
			for i, v := range x[from:to] {
				sums[i] += float64(v)
			}
		}
		for _, sum := range sums[:to-from] {
			dst = append(dst, float32(sum/float64(len(vectors))))
		}
	}
	return dst
}
