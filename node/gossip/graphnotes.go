package gossip

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/text/plural"
)

// This file has what the plan says about a graph, and about other keys that do not go well with it.

// refuseOthers refuses the keys of other tables that cannot work with the graph.
func (chosen chosenGraph) refuseOthers(c *configs.Config) error {
	if c.Sharing.Weighting == "samples" && chosen.hasOwnWeights() {
		culprit := "the graph kind " + c.Graph.Kind
		if c.Graph.Directed {
			culprit = "graph.directed"
		}
		return mode.Blame(c, "sharing.weighting", `sharing.weighting = "samples" cannot work with %s, `+
			"whose weights are made for nodes that count alike; use an undirected graph of another kind, or graph.sample",
			culprit)
	}
	if chosen.topology.paced && c.Faults.OnLoss == "abort" {
		return mode.Blame(c, "faults.on_loss", `faults.on_loss = "abort" cannot work with the graph kind none, `+
			"as a node without neighbours never loses one; leave it unset")
	}
	return nil
}

func (chosen chosenGraph) hasOwnWeights() bool { return chosen.topology.round(0).mixing == byGraph }

// is reports whether the graph is generated, and of a kind.
func (chosen chosenGraph) is(kind string) bool { return chosen.kind == kind }

// Above these, the spectral gap can take seconds.
const (
	maxMeasuredNodes = 1000
	maxMeasuredEdges = 20_000
)

// describe returns the plan's text about the graph.
func (chosen chosenGraph) describe(c *configs.Config) string {
	top := chosen.topology
	g := top.Graph()
	edges := len(g.Edges())
	text := fmt.Sprintf("%s, %d edges", chosen.name, edges)
	if g.Directed() {
		text = fmt.Sprintf("%s, %d directed edges", chosen.name, edges)
	}
	switch {
	case chosen.is("none"):
		return "none: each node trains alone"
	case chosen.is("exponential") || chosen.is("base"):
		return fmt.Sprintf("%s in a cycle of %s, which %s", text, plural.Count(len(top.cycle), "round"), chosen.cycleResult())
	case c.Graph.Sample > 0:
		return fmt.Sprintf("%s, of which a round uses %d in one direction", text, top.Messages(1))
	case g.Directed() && !top.Changes() && g.Nodes() <= maxMeasuredNodes && edges <= maxMeasuredEdges:
		return fmt.Sprintf("%s, spectral gap %.3g", text, g.SpectralGap())
	}
	return text
}

// cycleResult says how well a whole cycle averages.
func (chosen chosenGraph) cycleResult() string {
	n := chosen.nodes
	if chosen.is("base") || n&(n-1) == 0 { // a power of two has one bit set
		return "gives the exact mean"
	}
	return fmt.Sprintf("leaves at most %.2g%% of the distance from the mean", 100*exponentialRest(n))
}

// exponentialRest returns the largest share of the nodes' distance from their mean that a cycle of the exponential
// graph leaves. Each round treats all places on the ring alike, so it scales a wave of frequency f by |cos(π·f·hop/n)|.
func exponentialRest(n int) (rest float64) {
	for frequency := 1; frequency <= n/2; frequency++ {
		left := 1.0
		for hop := 1; hop < n; hop *= 2 {
			left *= math.Abs(math.Cos(math.Pi * float64(frequency) * float64(hop) / float64(n)))
		}
		rest = max(rest, left)
	}
	return rest
}

// notes tells of the ways in which the run may not do what the user expects of the graph.
func (chosen chosenGraph) notes(c *configs.Config, rule chosenStrategy) []string {
	notes := []string{chosen.noteOnSample(c.Graph.Sample), noteOnReach(chosen.topology.Graph())}
	if rule.ignoresWeights && chosen.hasOwnWeights() && !chosen.is("exponential") {
		notes = append(notes, "this way of sharing counts all neighbours alike, "+
			"so the graph's weights are not used, and averaging may not preserve the mean")
	}
	if keys := driftKeys(c.Sharing); keys != "" && !chosen.is("none") {
		notes = append(notes, chosen.noteOnMean(keys), chosen.noteOnGrowth(c.Sharing))
	}
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

func (chosen chosenGraph) noteOnSample(sample int) string {
	if sample == 0 {
		return ""
	}
	short := 0
	for _, to := range chosen.topology.round(0).to {
		if len(to) < sample {
			short++
		}
	}
	if short == 0 {
		return ""
	}
	return fmt.Sprintf("graph.sample = %d is more than %d of the %d nodes can send to; those send to all that they can",
		sample, short, chosen.nodes)
}

// noteOnReach says where averaging leads on a directed graph that cannot keep the mean.
func noteOnReach(g *graph.Graph) string {
	if g.KeepsMean() {
		return ""
	}
	// A source is a strong component that hears from no other.
	sources := slices.DeleteFunc(g.StrongComponents(), func(part []int) bool {
		outside := func(id int) bool { return !has(part, id) }
		return slices.ContainsFunc(part, func(id int) bool { return slices.ContainsFunc(g.Senders(id), outside) })
	})
	const start = "the graph is not strongly connected, so no weights preserve the mean: "
	if len(sources) == 1 {
		return fmt.Sprintf(start+"the limit of averaging is a weighted mean of the nodes %s alone, which hear from no others",
			describeComponents(sources))
	}
	return fmt.Sprintf(start+"the nodes never agree, and each tends to a weighted mean of the %d parts "+
		"that hear from no others, %s", len(sources), describeComponents(sources))
}

// driftKeys names the remedies for drift that are in use.
func driftKeys(s configs.Sharing) string {
	var keys []string
	if s.Correction > 0 {
		keys = append(keys, "sharing.correction")
	}
	if s.OuterMomentum > 0 {
		keys = append(keys, "sharing.outer_momentum")
	}
	if s.Tracking {
		keys = append(keys, "sharing.tracking")
	}
	return strings.Join(keys, " and ")
}

func (chosen chosenGraph) noteOnMean(keys string) string {
	top := chosen.topology
	how := ""
	switch {
	case !top.Graph().KeepsMean():
		how = "on this graph it does not"
	case top.round(0).mixing == plainMean:
		how = "where nodes send to a random sample it does so on average at best"
	default:
		return ""
	}
	return fmt.Sprintf("averaging should preserve the nodes' mean for %s, and %s; the models may be led astray", keys, how)
}
