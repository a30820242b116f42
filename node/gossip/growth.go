package gossip

import (
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// The correction and the outer momentum feed past averaging back into the model. Where links run one way or change
// in a cycle, that can come back out of phase, and the nodes then swing ever further apart, whatever they train on.
// The plan finds that out by playing the rule with one number for each node.

const (
	trialRounds = 300
	// maxTrialMessages bounds the trial's time to a fraction of a second.
	maxTrialMessages = 5_000_000
	// harmfulGrowth is the factor over the second half of the trial that counts as growing.
	harmfulGrowth = 1.5
)

// noteOnGrowth warns if the remedies for drift are unstable on a graph that has weights of its own.
func (chosen chosenGraph) noteOnGrowth(s configs.Sharing) string {
	s.Tracking = false // it feeds nothing back
	keys := driftKeys(s)
	top := chosen.topology
	if keys == "" || !chosen.hasOwnWeights() || top.draw != nil || !top.links.KeepsMean() {
		return ""
	}
	const remedy = "use lower values, or a fixed graph that is undirected"
	if top.Messages(trialRounds) > maxTrialMessages {
		return fmt.Sprintf("with %s, the nodes can swing apart on a graph like this; if they do, %s", keys, remedy)
	}
	perRound := growth(top, chooseDrift(s))
	if math.Pow(perRound, trialRounds/2) < harmfulGrowth {
		return ""
	}
	return fmt.Sprintf("with %s, averaging on this graph is unstable: it lets the distance between the nodes grow "+
		"by %.2g%% a round; %s", keys, 100*(perRound-1), remedy)
}

// growth returns the factor by which the distance between nodes that do not train comes to change in a round.
func growth(top *topology, rule driftRule) float64 {
	nodes := top.links.Nodes()
	r := rng.New(0, "growth")
	x := make([]float32, nodes)
	for i := range x {
		x[i] = float32(r.NormFloat64())
	}
	// The rule treats each entry of a vector by itself, so one vector can stand for all the nodes.
	d := newDrift(rule, nodes)
	logGrowth := 0.0
	for t := range trialRounds {
		d.beforeTraining(x)
		d.afterTraining(x, 1)
		z := slices.Clone(x)
		w := top.round(t)
		for i, senders := range w.from {
			for _, j := range senders {
				x[i] += float32(w.graph.Weight(i, j)) * (z[j] - z[i])
			}
		}
		d.afterMerging(x, z, nil)
		size := rescale(x, d.c, d.m)
		if size == 0 {
			return 0
		}
		if t >= trialRounds/2 {
			logGrowth += math.Log(size)
		}
	}
	return math.Exp(logGrowth / (trialRounds / 2))
}

// rescale removes each vector's mean, scales them all to a joint length of 1, and returns the length that they had.
func rescale(vectors ...[]float32) float64 {
	squares := 0.0
	for _, v := range vectors {
		var sum float32
		for _, value := range v {
			sum += value
		}
		for i := range v {
			v[i] -= sum / float32(len(v))
			squares += float64(v[i]) * float64(v[i])
		}
	}
	size := math.Sqrt(squares)
	if size == 0 {
		return 0
	}
	for _, v := range vectors {
		for i := range v {
			v[i] = float32(float64(v[i]) / size)
		}
	}
	return size
}
