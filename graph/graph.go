// Package graph builds, reads and measures the topologies that peers gossip over.
package graph

import (
	"fmt"
	"slices"
)

// Limits on the size of a graph.
const (
	maxNodes = 100_000
	maxEdges = 5_000_000
)

// Graph is a graph without self-loops, on the nodes 0 to Nodes()−1. It is immutable.
// Its edges run both ways, unless it is [Graph.Directed].
type Graph struct {
	// These list nodes in rising order, for each node. In an undirected graph they are one and the same.
	neighbours, receivers, senders [][]int
	directed                       bool
	// weights returns what each node gives to each of its senders. It is nil if they follow from the degrees.
	weights func() [][]float64
}

// New returns the graph with the given edges. An edge may be repeated, in either direction.
func New(nodes int, edges [][2]int) (*Graph, error) { return buildChecked(nodes, edges, build) }

// builder makes a graph of edges whose ends exist.
type builder func(nodes int, edges [][2]int) *Graph

func buildChecked(nodes int, edges [][2]int, build builder) (*Graph, error) {
	if err := checkSize(nodes, 0); err != nil {
		return nil, err
	}
	for _, e := range edges {
		if min(e[0], e[1]) < 0 || max(e[0], e[1]) >= nodes || e[0] == e[1] {
			return nil, fmt.Errorf("edge %d–%d does not join two different nodes from 0 to %d", e[0], e[1], nodes-1)
		}
	}
	g := build(nodes, edges)
	if err := checkSize(nodes, g.edgeCount()); err != nil {
		return nil, err
	}
	return g, nil
}

func checkSize(nodes, edges int) error {
	if nodes < 1 || nodes > maxNodes {
		return fmt.Errorf("%d nodes is out of range: the limit is 1 to %d", nodes, maxNodes)
	}
	if edges > maxEdges {
		return fmt.Errorf("%d edges is over the limit of %d", edges, maxEdges)
	}
	return nil
}

// build returns the graph with the given edges, whose ends must exist. It drops loops and repeats.
func build(nodes int, edges [][2]int) *Graph {
	ends := make([]int, nodes)
	for _, e := range edges {
		ends[e[0]]++
		ends[e[1]]++
	}
	lists := make([][]int, nodes)
	g := &Graph{neighbours: lists, receivers: lists, senders: lists}
	for i, count := range ends {
		g.neighbours[i] = slices.Grow(g.neighbours[i], count)
	}
	for _, e := range edges {
		a, b := e[0], e[1]
		if a != b { // a generator's wrap-around makes loops in tiny graphs
			g.neighbours[a] = append(g.neighbours[a], b)
			g.neighbours[b] = append(g.neighbours[b], a)
		}
	}
	for i, list := range g.neighbours {
		slices.Sort(list)
		g.neighbours[i] = slices.Compact(list)
	}
	return g
}

func (g *Graph) edgeCount() int {
	ends := 0
	for _, list := range g.receivers {
		ends += len(list)
	}
	if g.directed {
		return ends
	}
	return ends / 2
}

// Nodes returns the number of nodes.
func (g *Graph) Nodes() int { return len(g.neighbours) }

// Degree returns the number of neighbours that a node has.
func (g *Graph) Degree(node int) int { return len(g.neighbours[node]) }

// Neighbours returns a node's neighbours in rising order. They are those that it sends to or hears from.
func (g *Graph) Neighbours(node int) []int { return slices.Clone(g.neighbours[node]) }

// Edges returns every edge once, in rising order. The lower node comes first, or in a directed graph the sender.
func (g *Graph) Edges() [][2]int {
	edges := slices.Grow([][2]int(nil), g.edgeCount())
	for a, list := range g.receivers {
		for _, b := range list {
			if a < b || g.directed {
				edges = append(edges, [2]int{a, b})
			}
		}
	}
	return edges
}

// Weight returns the weight that node i gives to node j when it averages, and for i itself what is left of 1.
//
// In an undirected graph it is Metropolis-Hastings: 1/(1 + the larger degree) for neighbours. Those weights are
// symmetric, so averaging with them keeps the mean of all nodes. [NewDirected] and [Cycle] say what theirs are.
func (g *Graph) Weight(i, j int) float64 {
	if i == j {
		own := 1.0
		for k := range g.senders[i] {
			own -= g.senderWeight(i, k)
		}
		return own
	}
	k, sends := slices.BinarySearch(g.senders[i], j)
	if !sends {
		return 0
	}
	return g.senderWeight(i, k)
}

// senderWeight returns what node i gives to the k-th of its senders.
func (g *Graph) senderWeight(i, k int) float64 {
	if g.weights != nil {
		return g.weights()[i][k]
	}
	return g.metropolis(i, g.senders[i][k])
}

// metropolis returns the Metropolis-Hastings weight of the edge on which node i hears from node j.
func (g *Graph) metropolis(i, j int) float64 {
	return 1 / float64(max(len(g.senders[i]), len(g.receivers[j]))+1)
}
