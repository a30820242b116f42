package graph

import (
	"cmp"
	"slices"
	"sync"
)

// NewDirected returns the graph in which the first node of each edge sends to the second. An edge may be repeated.
//
// If every edge lies on a cycle, as when every node reaches every other, its weights keep the mean of all nodes.
// No weights can do that otherwise, and then each node takes the plain mean of itself and its senders.
func NewDirected(nodes int, edges [][2]int) (*Graph, error) {
	return buildChecked(nodes, edges, buildDirected)
}

// buildDirected is build for edges that run one way.
func buildDirected(nodes int, edges [][2]int) *Graph {
	g := build(nodes, edges)
	g.directed = true
	g.receivers = make([][]int, nodes)
	g.senders = make([][]int, nodes)
	for _, e := range edges {
		if e[0] != e[1] {
			g.receivers[e[0]] = append(g.receivers[e[0]], e[1])
		}
	}
	for from, list := range g.receivers {
		slices.Sort(list)
		g.receivers[from] = slices.Compact(list)
		for _, to := range g.receivers[from] {
			g.senders[to] = append(g.senders[to], from)
		}
	}
	g.weights = sync.OnceValue(g.directedWeights) // a drawing, say, never needs them
	return g
}

// Directed reports whether the edges run one way.
func (g *Graph) Directed() bool { return g.directed }

// Receivers returns those that a node sends to, in rising order. In an undirected graph they are its neighbours.
func (g *Graph) Receivers(node int) []int { return slices.Clone(g.receivers[node]) }

// Senders returns those that a node hears from, in rising order. In an undirected graph they are its neighbours.
func (g *Graph) Senders(node int) []int { return slices.Clone(g.senders[node]) }

// StrongComponents returns the largest sets of nodes that all reach each other along the edges' directions.
// Each is in rising order, and they go by their lowest node. In an undirected graph they are the Components.
func (g *Graph) StrongComponents() [][]int {
	if !g.directed {
		return g.Components()
	}
	// This is Kosaraju's algorithm. No other component that is left reaches the one that was finished last,
	// so a search from there against the edges finds just that component.
	var components [][]int
	distance := allUnreached(g.Nodes())
	for _, node := range slices.Backward(g.finishingOrder()) {
		if distance[node] == unreached {
			component := search(g.senders, node, distance, nil)
			slices.Sort(component)
			components = append(components, component)
		}
	}
	slices.SortFunc(components, func(a, b []int) int { return cmp.Compare(a[0], b[0]) })
	return components
}

// finishingOrder returns the nodes in the order in which a depth-first search is done with them.
func (g *Graph) finishingOrder() []int {
	order := make([]int, 0, g.Nodes())
	seen := make([]bool, g.Nodes())
	var visit func(node int)
	visit = func(node int) {
		if seen[node] {
			return
		}
		seen[node] = true
		for _, next := range g.receivers[node] {
			visit(next)
		}
		order = append(order, node)
	}
	for node := range g.Nodes() {
		visit(node)
	}
	return order
}

// KeepsMean reports whether averaging with the graph's weights leaves the mean of all nodes as it was.
// That fails only where an edge lies on no cycle, so that what it carries can never come back.
func (g *Graph) KeepsMean() bool {
	return !g.directed || len(g.StrongComponents()) == len(g.Components())
}
