package gossip

import (
	"math/rand/v2"
	"slices"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// This file makes the topology of each kind of graph.

// listEach returns one of a graph's lists for every node.
func listEach(g *graph.Graph, list func(node int) []int) [][]int {
	lists := make([][]int, g.Nodes())
	for i := range lists {
		lists[i] = list(i)
	}
	return lists
}

// along sends a model along every edge of a graph.
func along(g *graph.Graph) *wiring {
	to := listEach(g, g.Receivers)
	if !g.Directed() {
		return &wiring{graph: g, to: to, from: to}
	}
	from := listEach(g, g.Senders)
	return &wiring{graph: g, to: to, from: from, mixing: byGraph}
}

// fixed is the same graph in every round.
//
// A node waits for its receivers too. In a directed graph it could otherwise be as many rounds ahead of one
// as the way back from there has hops, or any number if there is no way back, and its models would pile up.
func fixed(g *graph.Graph) *topology {
	w := along(g)
	top := &topology{links: g, neighbours: w.to, lockstep: true, cycle: []*wiring{w}}
	if g.Directed() {
		top.neighbours = listEach(g, g.Neighbours)
	}
	return top
}

// cyclic goes through some graphs in turn, with their own weights. links has the edges of them all.
// Within a cycle every node hears from every other, if only through third ones, so none gets far ahead.
func cyclic(rounds []*graph.Graph, links *graph.Graph) *topology {
	top := &topology{links: links, neighbours: listEach(links, links.Neighbours)}
	for _, g := range rounds {
		w := along(g)
		w.mixing = byGraph
		top.cycle = append(top.cycle, w)
	}
	return top
}

func drawing(draw func(t int) *wiring) *topology {
	return &topology{draw: draw, drawn: map[int]func() *wiring{}}
}

// dynamic is a new regular graph in every round. The options must be ones that graph.Generate accepts.
func dynamic(o graph.Options) *topology {
	return drawing(func(t int) *wiring {
		round := o
		round.Seed = rng.New(o.Seed, "dynamic graph", t).Int64()
		g, err := graph.Generate(round)
		if err != nil {
			panic(err) // no error depends on the seed
		}
		return along(g)
	})
}

// epidemic has each node send to degree random others in every round. The degree is below nodes.
func epidemic(nodes, degree int, seed int64) *topology {
	return drawing(func(t int) *wiring {
		r := rng.New(seed, "epidemic", t)
		w := pushing(nodes, func(sender int) []int { return sampleOthers(r, nodes, degree, sender) })
		var edges [][2]int
		for sender, receivers := range w.to {
			for _, receiver := range receivers {
				edges = append(edges, [2]int{sender, receiver})
			}
		}
		w.graph, _ = graph.New(nodes, edges) // the caller has checked the size
		return w
	})
}

// sampled has each node send to count of its receivers in a graph, drawn anew in every round, or to all if it has
// no more. It waits for all its neighbours, since one that is seldom drawn would otherwise run ahead.
func sampled(g *graph.Graph, count int, seed int64) *topology {
	whole := fixed(g)
	top := drawing(func(t int) *wiring {
		r := rng.New(seed, "sampled neighbours", t)
		w := pushing(g.Nodes(), func(sender int) []int {
			candidates := whole.round(0).to[sender]
			receivers := sampleBelow(r, len(candidates), min(count, len(candidates)))
			for i, pick := range receivers {
				receivers[i] = candidates[pick]
			}
			return receivers
		})
		w.graph = g
		return w
	})
	top.links = g
	top.neighbours = whole.neighbours
	top.lockstep = true
	return top
}

// pushing returns a round in which each node chooses its receivers. It asks the nodes in order of id.
func pushing(nodes int, choose func(sender int) []int) *wiring {
	w := &wiring{to: make([][]int, nodes), from: make([][]int, nodes), mixing: plainMean}
	for sender := range nodes {
		w.to[sender] = choose(sender)
		slices.Sort(w.to[sender])
		for _, receiver := range w.to[sender] {
			w.from[receiver] = append(w.from[receiver], sender)
		}
	}
	return w
}

// sampleOthers returns count distinct nodes other than self.
func sampleOthers(r *rand.Rand, nodes, count, self int) []int {
	sample := sampleBelow(r, nodes-1, count)
	for i, pick := range sample {
		if pick >= self { // the others are numbered without it
			sample[i]++
		}
	}
	return sample
}

// sampleBelow returns count distinct numbers from 0 up to end. It is Floyd's algorithm, which
// makes every subset equally likely with one draw for each member.
func sampleBelow(r *rand.Rand, end, count int) []int {
	sample := make([]int, 0, count)
	chosen := make(map[int]bool, count)
	for last := end - count; last < end; last++ {
		pick := r.IntN(last + 1)
		if chosen[pick] {
			pick = last
		}
		chosen[pick] = true
		sample = append(sample, pick)
	}
	return sample
}
