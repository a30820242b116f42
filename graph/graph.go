// Package graph builds, reads and measures the undirected topologies that peers gossip over.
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

// Graph is an undirected graph without self-loops, on the nodes 0 to Nodes()−1. It is immutable.
type Graph struct {
	neighbours [][]int // of each node, in rising order
}

// New returns the graph with the given edges. An edge may be repeated, in either direction.
func New(nodes int, edges [][2]int) (*Graph, error) {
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
	g := &Graph{make([][]int, nodes)}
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
	for _, list := range g.neighbours {
		ends += len(list)
	}
	return ends / 2
}

// Nodes returns the number of nodes.
func (g *Graph) Nodes() int { return len(g.neighbours) }

// Degree returns the number of neighbours that a node has.
func (g *Graph) Degree(node int) int { return len(g.neighbours[node]) }

// Neighbours returns a node's neighbours in rising order.
func (g *Graph) Neighbours(node int) []int { return slices.Clone(g.neighbours[node]) }

// Edges returns every edge once, with the lower node first, in rising order.
func (g *Graph) Edges() [][2]int {
	edges := slices.Grow([][2]int(nil), g.edgeCount())
	for a, list := range g.neighbours {
		for _, b := range list {
			if a < b {
				edges = append(edges, [2]int{a, b})
			}
		}
	}
	return edges
}

// Weight returns the Metropolis-Hastings weight that node i gives to node j. It is
// 1/(1 + the larger degree) for neighbours, and what is left of 1 for i itself.
// The weights are symmetric and a node's add up to 1, so averaging with them keeps the mean of all nodes.
func (g *Graph) Weight(i, j int) float64 {
	if i == j {
		own := 1.0
		for _, k := range g.neighbours[i] {
			own -= g.edgeWeight(i, k)
		}
		return own
	}
	if _, adjacent := slices.BinarySearch(g.neighbours[i], j); !adjacent {
		return 0
	}
	return g.edgeWeight(i, j)
}

func (g *Graph) edgeWeight(i, j int) float64 { return 1 / float64(max(g.Degree(i), g.Degree(j))+1) }
