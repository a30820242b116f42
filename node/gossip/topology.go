package gossip

import (
	"maps"
	"slices"
	"sync"

	"github.com/starling-learn/starling/graph"
)

// topology says who sends to whom in each round. Every node can work that out alone.
type topology struct {
	// links has every edge that any round uses, and neighbours has its lists. Both are nil if a round may use any.
	links      *graph.Graph
	neighbours [][]int
	// lockstep is set if a node waits for all its neighbours in every round, and not only for its senders.
	lockstep bool
	// paced is set if no link holds the machines of a cluster together. They must still keep to about one round,
	// since a stop or a checkpoint is at the round of the furthest.
	paced bool

	cycle []*wiring           // the rounds in turn, unless they are drawn; a fixed graph has one
	draw  func(t int) *wiring // depends on the seed and the round alone

	mu    sync.Mutex
	drawn map[int]func() *wiring // by round; each draws once, for all the nodes of this process
}

// wiring is one round's links. The lists are in rising order.
type wiring struct {
	graph    *graph.Graph // the round's; for epidemic it is undirected, and for a sample it is the whole graph
	to, from [][]int
	mixing   mixing
}

// mixing says where a round's weights come from.
type mixing int

const (
	byDegrees mixing = iota // Metropolis-Hastings
	plainMean               // of a node's own model and those that reach it
	byGraph                 // those of graph.Weight
)

// Changes reports whether rounds differ.
func (top *topology) Changes() bool { return len(top.cycle) != 1 }

// First returns the graph of the first round.
func (top *topology) First() *graph.Graph { return top.round(0).graph }

// Graph returns the one to save: all the links, or the first round's if there is no telling which are used.
func (top *topology) Graph() *graph.Graph {
	if top.links == nil {
		return top.First()
	}
	return top.links
}

// Messages returns how many messages so many rounds have.
func (top *topology) Messages(rounds int) (total int64) {
	period := max(1, len(top.cycle)) // rounds that are drawn all have the same number
	for t := range min(period, rounds) {
		repeats := (rounds - t + period - 1) / period
		for _, to := range top.round(t).to {
			total += int64(repeats) * int64(len(to))
		}
	}
	return total
}

// MostSenders returns how many models a node gets in a round at most, or usually if the rounds are drawn.
func (top *topology) MostSenders(node int) int {
	if top.links == nil {
		return top.First().Degree(node)
	}
	most := len(top.round(0).from[node])
	for _, w := range top.cycle {
		most = max(most, len(w.from[node]))
	}
	return most
}

// edgeMemory is the bytes of both ends of an edge, in the graph and in the topology's lists.
const edgeMemory = 32

// Memory returns the bytes that the graphs of a run of so many rounds take.
func (top *topology) Memory(rounds int) int64 {
	saved := edgeMemory * int64(len(top.Graph().Edges()))
	kept := min(remembered+1, rounds)
	switch {
	case top.links == nil:
		return saved * int64(kept)
	case top.draw != nil:
		return saved + edgeMemory*top.Messages(kept)
	case top.Changes():
		return saved + edgeMemory*top.Messages(len(top.cycle))
	}
	return saved
}

// Linked reports whether two nodes ever exchange messages.
func (top *topology) Linked(a, b int) bool {
	if top.links == nil {
		return a != b
	}
	return has(top.neighbours[a], b)
}

func has(sorted []int, id int) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// Peers returns whom a node keeps links to in round t: all its neighbours, or if any node can be one, the round's.
func (top *topology) Peers(node, t int) []int {
	if top.links != nil {
		return top.neighbours[node]
	}
	w := top.round(t)
	if w.mixing == byDegrees {
		return w.to[node]
	}
	peers := slices.Concat(w.to[node], w.from[node])
	slices.Sort(peers)
	return slices.Compact(peers)
}

// Expecting returns who may wait for a node in any of the rounds from first up to end.
func (top *topology) Expecting(node, first, end int) []int {
	if top.links != nil {
		return top.neighbours[node]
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

// awaited returns whom a node waits for in a round.
func (top *topology) awaited(node int, w *wiring) []int {
	if top.lockstep {
		return top.neighbours[node]
	}
	return w.from[node]
}

// passedOver returns those that wait for a node in a round, and get no model from it.
func (top *topology) passedOver(node int, w *wiring) []int {
	if !top.lockstep || len(top.neighbours[node]) == len(w.to[node]) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(top.neighbours[node]), func(id int) bool { return has(w.to[node], id) })
}

// remembered is how far from the round last drawn others are kept. Nodes are rarely further apart.
const remembered = 16

// round returns the links of round t. They are drawn outside the lock, so nodes in other rounds do not wait.
func (top *topology) round(t int) *wiring {
	if top.draw == nil {
		return top.cycle[t%len(top.cycle)]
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
