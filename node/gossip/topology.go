package gossip

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// topology says who sends to whom in each round. Every node can work that out alone.
type topology struct {
	fixed *wiring             // nil if the links change
	draw  func(t int) *wiring // depends on the seed and the round alone

	mu    sync.Mutex
	drawn map[int]func() *wiring // by round; each draws once, for all the nodes of this process
}

// wiring is one round's links. The lists are in rising order.
type wiring struct {
	graph    *graph.Graph // undirected, even where the links are not
	to, from [][]int
	directed bool
}

func undirected(g *graph.Graph) *wiring {
	lists := make([][]int, g.Nodes())
	for i := range lists {
		lists[i] = g.Neighbours(i)
	}
	return &wiring{graph: g, to: lists, from: lists}
}

// fixed is the same graph in every round.
func fixed(g *graph.Graph) *topology { return &topology{fixed: undirected(g)} }

// dynamic is a new regular graph in every round. The options must be ones that graph.Generate accepts.
func dynamic(o graph.Options) *topology {
	return &topology{drawn: map[int]func() *wiring{}, draw: func(t int) *wiring {
		round := o
		round.Seed = rng.New(o.Seed, "dynamic graph", t).Int64()
		g, err := graph.Generate(round)
		if err != nil {
			panic(err) // no error depends on the seed
		}
		return undirected(g)
	}}
}

// epidemic has each node send to degree random others in every round. The degree is below nodes.
func epidemic(nodes, degree int, seed int64) *topology {
	return &topology{drawn: map[int]func() *wiring{}, draw: func(t int) *wiring {
		r := rng.New(seed, "epidemic", t)
		w := &wiring{to: make([][]int, nodes), from: make([][]int, nodes), directed: true}
		var edges [][2]int
		for sender := range nodes {
			w.to[sender] = sampleOthers(r, nodes, degree, sender)
			for _, receiver := range w.to[sender] {
				w.from[receiver] = append(w.from[receiver], sender)
				edges = append(edges, [2]int{sender, receiver})
			}
			slices.Sort(w.to[sender])
		}
		w.graph, _ = graph.New(nodes, edges) // the caller has checked the size
		return w
	}}
}

// sampleOthers returns count distinct nodes other than self. It is Floyd's algorithm, which
// makes every subset equally likely with one draw for each member.
func sampleOthers(r *rand.Rand, nodes, count, self int) []int {
	others := nodes - 1
	sample := make([]int, 0, count)
	chosen := make(map[int]bool, count)
	for last := others - count; last < others; last++ {
		pick := r.IntN(last + 1)
		if chosen[pick] {
			pick = last
		}
		chosen[pick] = true
		if pick >= self { // the others are numbered without it
			pick++
		}
		sample = append(sample, pick)
	}
	return sample
}

// Changes reports whether rounds differ.
func (top *topology) Changes() bool { return top.fixed == nil }

// First returns the graph of the first round.
func (top *topology) First() *graph.Graph { return top.round(0).graph }

// Messages returns how many messages a round has.
func (top *topology) Messages() int {
	total := 0
	for _, to := range top.round(0).to {
		total += len(to)
	}
	return total
}

// Linked reports whether two nodes ever exchange messages.
func (top *topology) Linked(a, b int) bool {
	if top.Changes() {
		return a != b
	}
	_, adjacent := slices.BinarySearch(top.fixed.to[a], b)
	return adjacent
}

// Peers returns whom a node sends to or hears from in round t.
func (top *topology) Peers(node, t int) []int {
	w := top.round(t)
	if !w.directed {
		return w.to[node]
	}
	peers := slices.Concat(w.to[node], w.from[node])
	slices.Sort(peers)
	return slices.Compact(peers)
}

// Expecting returns who waits for a node's model in any of the rounds from first up to end.
func (top *topology) Expecting(node, first, end int) []int {
	if !top.Changes() {
		return top.Peers(node, first)
	}
	receivers := map[int]bool{}
	others := top.First().Nodes() - 1
	for t := first; t < end && len(receivers) < others; t++ {
		for _, id := range top.round(t).to[node] {
			receivers[id] = true
		}
	}
	return slices.Sorted(maps.Keys(receivers))
}

// remembered is how far from the round last drawn others are kept. Nodes are rarely further apart.
const remembered = 16

// round returns the links of round t. They are drawn outside the lock, so nodes in other rounds do not wait.
func (top *topology) round(t int) *wiring {
	if top.fixed != nil {
		return top.fixed
	}
	top.mu.Lock()
	w := top.drawn[t]
	if w == nil {
		w = sync.OnceValue(func() *wiring { return top.draw(t) })
		top.drawn[t] = w
		for other := range top.drawn {
			if other < t-remembered || other > t+remembered {
				delete(top.drawn, other)
			}
		}
	}
	top.mu.Unlock()
	return w()
}
