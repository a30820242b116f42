package gossip

import (
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/kernel"
)

// Nodes with unlike data drift apart in each round's training. The remedies here go around the learner and the
// strategy, and need nothing of either. With x₀ the model before training, u the change that training makes,
// and W the round's averaging, a node shares z and ends with x' = W·z:
//
//	z = x₀ + u + c + μ·m + s
//	c = (1 − decay)·c + correction·(x' − z)     the correction learns the pull of averaging, and applies it in advance
//	m = μ·m + (1 − μ)·(x' − x₀)                 quasi-global momentum follows the direction that the nodes share
//	s = s + W·y − y, where y = s + u            gradient tracking: y estimates the mean of all nodes' u, and is sent too
//
// Averaging preserves the nodes' mean, so their c and their s sum to zero and leave that mean alone.

// driftRule says which remedies a run uses. Its zero value uses none.
type driftRule struct {
	correction, decay float32
	momentum          float32
	tracking          bool
}

func chooseDrift(s configs.Sharing) driftRule {
	return driftRule{
		correction: float32(s.Correction), decay: float32(s.CorrectionDecay),
		momentum: float32(s.OuterMomentum), tracking: s.Tracking,
	}
}

// names lists the remedies in use, for the plan.
func (r driftRule) names() (names []string) {
	if r.correction > 0 {
		names = append(names, "drift correction")
	}
	if r.momentum > 0 {
		names = append(names, "quasi-global momentum")
	}
	if r.tracking {
		names = append(names, "gradient tracking")
	}
	return names
}

func (r driftRule) inUse() bool { return r.correction > 0 || r.momentum > 0 || r.tracking }

// describe returns what to add to the plan's line about sharing.
func (r driftRule) describe() string {
	if !r.inUse() {
		return ""
	}
	return ", with " + strings.Join(r.names(), " and ")
}

func (r driftRule) notes(strategy string) []string {
	if !r.tracking || strategy == "full" {
		return nil
	}
	return []string{"sharing.tracking sends a whole vector beside each message, which the strategy " + strategy +
		" does not shrink; sharing.correction costs no bytes"}
}

// overhead returns the bytes that the rule adds to a message, for a number of trainable parameters.
func (r driftRule) overhead(parameters int) int {
	if r.tracking {
		return 4 * parameters
	}
	return 0
}

// memory returns the bytes that a node keeps for the rule.
func (r driftRule) memory(parameters int) int64 {
	one := newDrift(r, 1)
	return 4 * int64(parameters) * int64(len(slices.Concat(one.c, one.m, one.s, one.y, one.start)))
}

// drift is one node's state under a rule. The vectors of a remedy that is not in use are nil.
type drift struct {
	driftRule
	c, m, s []float32
	rate    float64 // the learning rate that those three were learned at, or 0

	start, y []float32 // x₀ and y of the round that the node is in
}

func newDrift(r driftRule, parameters int) *drift {
	d := &drift{driftRule: r}
	if r.correction > 0 {
		d.c = make([]float32, parameters)
	}
	if r.momentum > 0 {
		d.m = make([]float32, parameters)
	}
	if r.tracking {
		d.s = make([]float32, parameters)
		d.y = make([]float32, parameters)
	}
	if r.momentum > 0 || r.tracking {
		d.start = make([]float32, parameters)
	}
	return d
}

// beforeTraining takes note of x₀.
func (d *drift) beforeTraining(x []float32) { copy(d.start, x) }

// afterTraining turns the trained x into z.
func (d *drift) afterTraining(x []float32, rate float64) {
	d.follow(rate)
	if d.s != nil {
		copy(d.y, d.s)
		kernel.AddDifference(d.y, x, d.start, 1)
		kernel.AddScaled(x, d.s, 1)
	}
	if d.m != nil {
		kernel.AddScaled(x, d.m, d.momentum)
	}
	if d.c != nil {
		kernel.AddScaled(x, d.c, 1)
	}
}

// withoutTraining takes the place of those two in a round that the node is away for. It has made no update to
// correct, and leaves the others' estimates of theirs as they are.
func (d *drift) withoutTraining(x []float32) {
	copy(d.start, x)
	copy(d.y, d.s)
}

// follow scales the state to a new learning rate, as all of it is in proportion to the steps that training takes.
func (d *drift) follow(rate float64) {
	if d.rate > 0 && rate != d.rate {
		for _, v := range [][]float32{d.c, d.m, d.s} {
			scale(v, float32(rate/d.rate))
		}
	}
	d.rate = rate
}

// afterMerging learns from the round, in which averaging turned z into x, and y into mixed.
func (d *drift) afterMerging(x, z, mixed []float32) {
	if d.c != nil {
		scale(d.c, 1-d.decay)
		kernel.AddDifference(d.c, x, z, d.correction)
	}
	if d.m != nil {
		scale(d.m, d.momentum)
		kernel.AddDifference(d.m, x, d.start, 1-d.momentum)
	}
	if d.s != nil {
		kernel.AddDifference(d.s, mixed, d.y, 1)
	}
}

// afterAdopting drops the momentum, which led to another model. The rest is the node's part of a sum that must stay zero.
func (d *drift) afterAdopting() { clear(d.m) }

// state lists what a checkpoint holds, to write from or to read into. Without a remedy that is nothing.
func (d *drift) state() []any {
	if !d.inUse() {
		return nil
	}
	return []any{&d.rate, d.c, d.m, d.s}
}

func scale(v []float32, factor float32) {
	if len(v) > 0 {
		kernel.AddScaled(v, v, factor-1)
	}
}
