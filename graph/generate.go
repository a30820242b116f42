package graph

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// Options describes a graph to generate.
type Options struct {
	// Kind is ring, star, full, regular, smallworld (Watts-Strogatz), torus or random (Erdős-Rényi).
	Kind  string
	Nodes int
	// Degree is exact for regular, and the mean for smallworld and random.
	// Zero chooses 3, or the nearest that this many nodes allow.
	Degree int
	// Rewire is the chance that smallworld moves an edge.
	Rewire float64
	Seed   int64
}

// Generate returns a connected graph. The same options always give the same one.
func Generate(o Options) (*Graph, error) {
	n := o.Nodes
	if err := checkSize(n, 0); err != nil {
		return nil, err
	}
	switch o.Kind {
	case "ring":
		return build(n, lattice(n, 2)), nil
	case "star":
		return star(n), nil
	case "full":
		if err := checkSize(n, n*(n-1)/2); err != nil {
			return nil, fmt.Errorf("a full graph of %d nodes: %w", n, err)
		}
		return build(n, lattice(n, n-1)), nil
	case "torus":
		return torus(n)
	case "regular", "smallworld", "random":
		return o.draw()
	}
	return nil, suggest.Unknown("graph kind", o.Kind, []string{"ring", "star", "full", "regular", "smallworld", "torus", "random"})
}

func (o Options) draw() (*Graph, error) {
	if err := o.CheckDegree(); err != nil {
		return nil, err
	}
	if o.Kind == "smallworld" && !(o.Rewire >= 0 && o.Rewire <= 1) {
		return nil, fmt.Errorf("a rewiring chance of %v is out of range: 0 to 1", o.Rewire)
	}
	degree := o.EffectiveDegree()
	if degree == o.Nodes-1 { // every pair is linked, so there is nothing to draw
		return build(o.Nodes, lattice(o.Nodes, degree)), nil
	}
	r := rng.New(o.Seed, "graph")
	switch o.Kind {
	case "regular":
		return regular(r, o.Nodes, degree), nil
	case "smallworld":
		return connect(r, o.Nodes, smallWorld(r, o.Nodes, degree, o.Rewire)), nil
	default:
		return connect(r, o.Nodes, erdosRenyi(r, o.Nodes, degree)), nil
	}
}

// EffectiveDegree returns Degree, or if that is zero, the one that Generate chooses.
func (o Options) EffectiveDegree() int {
	if o.Degree != 0 {
		return o.Degree
	}
	degree := min(3, o.Nodes-1)
	if o.Kind != "random" && o.Nodes*degree%2 == 1 {
		degree++
	}
	return degree
}

// CheckDegree returns Generate's error for a degree that a regular, smallworld or random graph
// cannot have. It draws nothing, so it is quick.
func (o Options) CheckDegree() error {
	n, degree, exact := o.Nodes, o.EffectiveDegree(), o.Kind != "random"
	reason := ""
	switch {
	case degree < 0:
		reason = "a degree is at least 1"
	case degree >= n:
		reason = fmt.Sprintf("a node has only %d others to link to; lower the degree or leave it unset", n-1)
	case exact && n*degree%2 == 1:
		reason = "every edge has two ends, so the degree or the number of nodes must be even"
	case exact && degree == 1 && n > 2:
		reason = "it would fall apart into pairs; use a degree of at least 2"
	default:
		return checkSize(n, n*degree/2)
	}
	return fmt.Errorf("there is no %s graph of degree %d on %d nodes: %s", o.Kind, degree, n, reason)
}

// lattice links each node on a ring to its nearest others, and for an odd degree to the opposite one.
func lattice(n, degree int) [][2]int {
	edges := make([][2]int, 0, n*degree/2)
	for hop := 1; hop <= degree/2; hop++ {
		for i := range n {
			edges = append(edges, [2]int{i, (i + hop) % n})
		}
	}
	for i := range degree % 2 * n / 2 {
		edges = append(edges, [2]int{i, i + n/2})
	}
	return edges
}

func star(n int) *Graph {
	var edges [][2]int
	for leaf := 1; leaf < n; leaf++ {
		edges = append(edges, [2]int{0, leaf})
	}
	return build(n, edges)
}

// torus uses the squarest grid that n allows.
func torus(n int) (*Graph, error) {
	rows := int(math.Sqrt(float64(n)))
	for n%rows != 0 {
		rows--
	}
	if rows == 1 && n > 3 {
		return nil, fmt.Errorf("there is no torus on %d nodes: a prime number cannot fill a grid; try %d or %d", n, n-1, n+1)
	}
	columns := n / rows
	var edges [][2]int
	for i := range n {
		edges = append(edges, [2]int{i, i - i%columns + (i+1)%columns}, [2]int{i, (i + columns) % n})
	}
	return build(n, edges), nil
}

// regular shuffles a lattice by swapping edges, which unlike pairing at random cannot get stuck.
func regular(r *rand.Rand, n, degree int) *Graph {
	s := newEdgeSet(n, lattice(n, degree))
	s.shuffle(r, 10*len(s.list))
	for {
		g, distance := build(n, s.edges()), unvisited(n)
		if len(g.search(0, distance, nil)) == n {
			return g
		}
		// A swap between two components joins them, unless both edges are bridges.
		pick := func(reached bool) int {
			for {
				i := r.IntN(len(s.list))
				if (distance[s.list[i][0]] >= 0) == reached {
					return i
				}
			}
		}
		s.try(swap{pick(true), pick(false), 0})
	}
}

func smallWorld(r *rand.Rand, n, degree int, rewire float64) [][2]int {
	s := newEdgeSet(n, lattice(n, degree))
	for i, e := range s.list {
		if r.Float64() >= rewire {
			continue
		}
		for range 100 { // the node may have no free partner left
			if other := int32(r.IntN(n)); s.free(e[0], other) {
				s.replace(i, e[0], other)
				break
			}
		}
	}
	return s.edges()
}

// erdosRenyi jumps from edge to edge by geometric steps, so it is linear in their number.
// The degree is below n−1.
func erdosRenyi(r *rand.Rand, n, degree int) [][2]int {
	var edges [][2]int
	logMiss := math.Log1p(-float64(degree) / float64(n-1))
	for a, b := 1, -1; a < n; {
		for b += 1 + int(math.Log1p(-r.Float64())/logMiss); b >= a && a < n; a++ {
			b -= a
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
	var joined []int
	for _, component := range components {
		if joined != nil {
			edges = append(edges, [2]int{joined[r.IntN(len(joined))], component[r.IntN(len(component))]})
		}
		joined = append(joined, component...)
	}
	return build(n, edges)
}
