package graph

import (
	"fmt"
	"slices"
)

// Cycle returns the graphs that the kind exponential or base goes through. Round t, from 0, has the one at
// t modulo their number. Each has weights that keep the mean.
//
// exponential is the one-peer exponential graph: in round t, node i averages equally with node i − 2^t, counted
// around the ring. Its graphs are directed. If the number of nodes is a power of two, a cycle gives the exact mean.
//
// base is the Base-(k+1) graph of Takezawa et al. (2023), with k the Degree. Its graphs are undirected, no node
// has over k neighbours in a round, and a cycle gives the exact mean for any number of nodes.
func Cycle(o Options) ([]*Graph, error) {
	if err := checkSize(o.Nodes, 0); err != nil {
		return nil, err
	}
	switch {
	case o.Kind != "exponential" && o.Kind != "base":
		return nil, fmt.Errorf("the graph kind %s is not a cycle of graphs; exponential and base are", o.Kind)
	case o.Kind == "exponential":
		return exponential(o.Nodes), nil
	}
	if err := o.CheckDegree(); err != nil {
		return nil, err
	}
	return base(o.Nodes, o.EffectiveDegree())
}

// exponential has ⌈log₂ n⌉ graphs, or for a lone node one without edges. Every weight in them is a half.
func exponential(n int) []*Graph {
	var rounds []*Graph
	for hop := 1; hop < n || hop == 1; hop *= 2 {
		edges := make([][2]int, n)
		for i := range edges {
			edges[i] = [2]int{i, (i + hop) % n}
		}
		rounds = append(rounds, buildDirected(n, edges))
	}
	return rounds
}

// union returns the graph that has the edges of all rounds.
func union(rounds []*Graph) *Graph {
	var edges [][2]int
	for _, g := range rounds {
		edges = append(edges, g.Edges()...)
	}
	return Options{Directed: rounds[0].directed}.build(rounds[0].Nodes(), edges)
}

// weightedEdges is an undirected graph in the making, whose two ends of an edge give each other the same weight.
type weightedEdges struct {
	edges   [][2]int
	weights []float64
}

func (w *weightedEdges) graph(nodes int) *Graph {
	g := build(nodes, w.edges)
	given := make([][]float64, nodes)
	for i := range given {
		given[i] = make([]float64, g.Degree(i))
	}
	set := func(i, j int, weight float64) {
		k, _ := slices.BinarySearch(g.neighbours[i], j)
		given[i][k] = weight
	}
	for i, e := range w.edges {
		set(e[0], e[1], w.weights[i])
		set(e[1], e[0], w.weights[i])
	}
	g.weights = func() [][]float64 { return given }
	return g
}
