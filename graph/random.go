package graph

import (
	"math"
	"math/rand/v2"
)

// A seed gives the same graph in every version, so no function here may change the order of its draws.

// swapsPerEdge is how often regular tries to swap each edge, on average.
const swapsPerEdge = 10

// regular shuffles a lattice by swapping edges, which keeps every degree, and unlike pairing at random cannot get stuck.
//
// In a directed one every node has as many edges in as out, so once it is connected, it is strongly connected.
func regular(r *rand.Rand, s *edgeSet) *Graph {
	n := s.nodes
	s.shuffle(r, swapsPerEdge*len(s.list))
	for {
		g := build(n, s.edges())
		distance := allUnreached(n)
		reached := search(g.neighbours, 0, distance, nil)
		if len(reached) == n && s.directed {
			return buildDirected(n, s.edges())
		}
		if len(reached) == n {
			return g
		}
		// A swap between two components joins them, unless both edges are bridges.
		inside := s.pick(r, func(node int32) bool { return distance[node] != unreached })
		outside := s.pick(r, func(node int32) bool { return distance[node] == unreached })
		s.try(swap{i: inside, j: outside})
	}
}

// smallWorld is the Watts-Strogatz graph: each edge of a lattice keeps one end, and by chance moves the other.
func smallWorld(r *rand.Rand, s *edgeSet, rewire float64) [][2]int {
	const maxTries = 100 // the node may have no free partner left
	for i, e := range s.list {
		if r.Float64() >= rewire {
			continue
		}
		for range maxTries {
			other := int32(r.IntN(s.nodes))
			if s.free(e[0], other) {
				s.replace(i, e[0], other)
				break
			}
		}
	}
	return s.edges()
}

// erdosRenyi links each pair with the chance degree/(n−1), which must be below 1.
//
// It walks the pairs (a, b) with b < a, row by row. The number of pairs between two edges is geometric,
// so it draws that number and skips them, and its time is linear in the edges.
func erdosRenyi(r *rand.Rand, n, degree int) [][2]int {
	var edges [][2]int
	logMiss := math.Log1p(-float64(degree) / float64(n-1))
	a, b := 1, -1
	for a < n {
		skipped := int(math.Log1p(-r.Float64()) / logMiss)
		b += skipped + 1
		for b >= a && a < n { // row a has a pairs, and the rest carries over to the next
			b -= a
			a++
		}
		if a < n {
			edges = append(edges, [2]int{a, b})
		}
	}
	return edges
}

// connect joins each stray component to the ones before it with one edge.
func connect(r *rand.Rand, n int, edges [][2]int) *Graph {
	g := build(n, edges)
	components := g.Components()
	if len(components) == 1 {
		return g
	}
	joined := components[0]
	for _, component := range components[1:] {
		from := joined[r.IntN(len(joined))]
		to := component[r.IntN(len(component))]
		edges = append(edges, [2]int{from, to})
		joined = append(joined, component...)
	}
	return build(n, edges)
}

// directedErdosRenyi has each node send to each other with the chance degree/(n−1), which must be below 1.
func directedErdosRenyi(r *rand.Rand, n, degree int) [][2]int {
	edges := erdosRenyi(r, n, degree) // from the higher node to the lower
	for _, e := range erdosRenyi(r, n, degree) {
		edges = append(edges, [2]int{e[1], e[0]})
	}
	return edges
}

// connectStrongly lets every node reach every other, with one edge from each strong component to the next.
func connectStrongly(r *rand.Rand, n int, edges [][2]int) *Graph {
	g := buildDirected(n, edges)
	components := g.StrongComponents()
	if len(components) == 1 {
		return g
	}
	for i, component := range components {
		next := components[(i+1)%len(components)]
		from := component[r.IntN(len(component))]
		to := next[r.IntN(len(next))]
		edges = append(edges, [2]int{from, to})
	}
	return buildDirected(n, edges)
}
