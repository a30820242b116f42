package graph

import (
	"fmt"
	"math"
)

// lattice links each node on a ring to its nearest others, and for an odd degree to the opposite one.
func lattice(n, degree int) [][2]int {
	edges := make([][2]int, 0, n*degree/2)
	for hop := 1; hop <= degree/2; hop++ {
		for i := range n {
			edges = append(edges, [2]int{i, (i + hop) % n})
		}
	}
	if degree%2 == 1 {
		for i := range n / 2 {
			edges = append(edges, [2]int{i, i + n/2})
		}
	}
	return edges
}

// forwardLattice has each node on a ring send to the next few.
func forwardLattice(n, degree int) [][2]int { return lattice(n, 2*degree) }

// star has node 0 for its hub.
func star(n int) *Graph {
	var edges [][2]int
	for leaf := 1; leaf < n; leaf++ {
		edges = append(edges, [2]int{0, leaf})
	}
	return build(n, edges)
}

// torus uses the squarest grid that n allows. If it is directed, its edges go right and down.
func torus(n int, build builder) (*Graph, error) {
	rows := int(math.Sqrt(float64(n)))
	for n%rows != 0 {
		rows--
	}
	if rows == 1 && n > 3 {
		return nil, fmt.Errorf("there is no torus on %d nodes: a prime number cannot fill a grid; try %d or %d",
			n, n-1, n+1)
	}
	columns := n / rows
	var edges [][2]int
	for i := range n {
		rowStart := i - i%columns
		right := rowStart + (i+1)%columns
		below := (i + columns) % n
		edges = append(edges, [2]int{i, right}, [2]int{i, below})
	}
	return build(n, edges), nil
}
