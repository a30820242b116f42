package gossip

import (
	"slices"

	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// Without the barrier, a merge may have one new model, and nothing to compare that with. So a node under a robust rule
// keeps every neighbour's latest, and judges new ones against that panel. It also believes the panel's median age,
// and no single claim: an age decides whose model replaces its own, and how far a mean is moved on.

// fillPanel lets the node's own model stand in for each neighbour's. So none is trusted until most have been heard from.
func (a *asyncPeer) fillPanel() {
	layout := a.Model.Layout()
	for _, id := range a.wiring.from[a.ID] {
		a.guard.known[id] = &message{
			from:   id,
			whole:  flat.Gather(nil, a.params, layout.Statistics),
			vector: flat.Gather(nil, a.params, layout.Trainable),
		}
	}
}

// remember copies a neighbour's new model into the panel.
func (g *guard) remember(m message) {
	if g == nil {
		return
	}
	known := g.known[m.from]
	known.age = m.age
	copy(known.whole, m.whole)
	copy(known.vector, m.vector)
}

// panel returns the latest model of each neighbour that is still there or has ended, in order of sender.
// It is nil without a rule.
func (a *asyncPeer) panel() (models []message) {
	if a.guard == nil {
		return nil
	}
	for _, id := range a.wiring.from[a.ID] {
		if n := a.neighbours[id]; !n.lost || n.latest != nil {
			models = append(models, *a.guard.known[id])
		}
	}
	return models
}

// medianAge returns an age that some honest member of a panel has reached, if most of them are honest.
func medianAge(panel []message) int {
	if len(panel) == 0 {
		return 0
	}
	ages := make([]int, len(panel))
	for j, m := range panel {
		ages[j] = m.age
	}
	return aggregate.LowerMedian(ages)
}

// trustedBase is what rebase moves to under a rule: the rule's mean of the newer models, which are of the panel's median
// age at most. The node's own model is behind, and so is no guide to them. It returns false if there is nowhere to move.
func (a *asyncPeer) trustedBase(newer []message) (base message, found bool) {
	panel := a.panel()
	base.age = medianAge(panel)
	if base.age <= a.age || len(panel) < a.guard.NeedsAround() {
		return base, false
	}
	weights := make([]float32, len(panel))
	for _, seat := range seatsOf(newer, panel) {
		weights[seat] = 1 / float32(len(newer))
	}
	among := func(vectors [][]float32) []float32 {
		centre := make([]float32, len(vectors[0]))
		if len(vectors) < a.guard.NeedsAmong() { // the rule counts on the node's own
			aggregate.Median(centre, vectors)
		} else {
			multiply(weights, a.guard.Among(centre, vectors, weights))
		}
		return centre
	}
	base.vector = among(vectorsOf(panel))
	base.whole = among(partsOf(panel, 0, len(panel[0].whole)))
	return base, true
}

// withoutEarlyEnds leaves out the models that claim to be of the last round, unless the panel is that old too.
// Until then most neighbours still send, so none needs to count in every merge.
func (a *asyncPeer) withoutEarlyEnds(messages, panel []message) []message {
	if medianAge(panel) >= a.Machine.Rounds {
		return messages
	}
	return slices.DeleteFunc(messages, func(m message) bool { return a.neighbours[m.from].ended })
}
