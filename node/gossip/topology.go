package gossip

import (
	"maps"
	"slices"
	"sync"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// topology says who sends to whom in each round. Every node can work that out alone.
type topology struct {
	fixed *wiring
	draw  func(t int) *wiring

	mu    sync.Mutex
	drawn map[int]func() *wiring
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
		w, r := &wiring{to: make([][]int, nodes), from: make([][]int, nodes), directed: true}, rng.New(seed, "epidemic", t)
		var edges [][2]int
		for i := range nodes {
			chosen := make(map[int]bool, degree)
			for last := nodes - 1 - degree; last < nodes-1; last++ { // Floyd's sampling of the others
				pick := r.IntN(last + 1)
				if chosen[pick] {
					pick = last
				}
				if chosen[pick] = true; pick >= i {
					pick++
				}
				w.to[i], w.from[pick], edges = append(w.to[i], pick), append(w.from[pick], i), append(edges, [2]int{i, pick})
			}
			slices.Sort(w.to[i])
		}
		w.graph, _ = graph.New(nodes, edges) // the caller has checked the size
		return w
	}}
}

// Changes reports whether rounds differ.
func (p *topology) Changes() bool { return p.fixed == nil }

// First returns the graph of the first round.
func (p *topology) First() *graph.Graph { return p.round(0).graph }

// Messages returns how many messages a round has.
func (p *topology) Messages() int {
	total := 0
	for _, to := range p.round(0).to {
		total += len(to)
	}
	return total
}

// Linked reports whether two nodes ever exchange messages.
func (p *topology) Linked(a, b int) bool {
	if p.Changes() {
		return a != b
	}
	_, adjacent := slices.BinarySearch(p.fixed.to[a], b)
	return adjacent
}

// Peers returns whom a node sends to or hears from in round t.
func (p *topology) Peers(node, t int) []int {
	w := p.round(t)
	if !w.directed {
		return w.to[node]
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.to[node], w.from[node]))))
}

// Expecting returns who waits for a node's model in any of the rounds from first up to end.
func (p *topology) Expecting(node, first, end int) []int {
	if !p.Changes() {
		return p.Peers(node, first)
	}
	receivers := map[int]bool{}
	for t, others := first, p.First().Nodes()-1; t < end && len(receivers) < others; t++ {
		for _, id := range p.round(t).to[node] {
			receivers[id] = true
		}
	}
	return slices.Sorted(maps.Keys(receivers))
}

// remembered is how far from the round last drawn others are kept. Nodes are rarely further apart.
const remembered = 16

func (p *topology) round(t int) *wiring {
	if p.fixed != nil {
		return p.fixed
	}
	p.mu.Lock()
	w := p.drawn[t]
	if w == nil {
		w = sync.OnceValue(func() *wiring { return p.draw(t) })
		p.drawn[t] = w
		for other := range p.drawn {
			if other < t-remembered || other > t+remembered {
				delete(p.drawn, other)
			}
		}
	}
	p.mu.Unlock()
	return w()
}

// weight returns what a node gives to one of the messages that it has received.
func (w *wiring) weight(node, sender, received int) float64 {
	if w.directed {
		return 1 / float64(received+1)
	}
	return w.graph.Weight(node, sender)
}
