package graph

import (
	"fmt"

	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// Options describes a graph to generate.
type Options struct {
	// Kind is ring, star, full, regular, smallworld (Watts-Strogatz), torus, random (Erdős-Rényi), none (no edges),
	// or one of the two that [Cycle] describes: exponential or base.
	Kind  string
	Nodes int
	// Degree is exact for regular, the mean for smallworld and random, and the most for base.
	// Zero chooses 3, or the nearest that this many nodes allow.
	Degree int
	// Rewire is the chance that smallworld moves an edge.
	Rewire float64
	Seed   int64
	// Directed makes the edges of ring, torus, regular, smallworld and random run one way. Degree then counts
	// those that leave a node. The other kinds ignore it.
	Directed bool
}

// Generate returns a graph in which every node reaches every other, unless the kind is none. The same options
// always give the same one. For exponential and base, it has the edges of all the rounds of the [Cycle].
func Generate(o Options) (*Graph, error) {
	n := o.Nodes
	if err := checkSize(n, 0); err != nil {
		return nil, err
	}
	switch o.Kind {
	case "none":
		return build(n, nil), nil
	case "exponential", "base":
		rounds, err := Cycle(o)
		if err != nil {
			return nil, err
		}
		return union(rounds), nil
	case "ring":
		return o.build(n, lattice(n, 2)), nil
	case "star":
		return star(n), nil
	case "full":
		if err := checkSize(n, n*(n-1)/2); err != nil {
			return nil, fmt.Errorf("a full graph of %d nodes: %w", n, err)
		}
		return build(n, lattice(n, n-1)), nil
	case "torus":
		return torus(n, o.build)
	case "regular", "smallworld", "random":
		return o.draw()
	}
	kinds := []string{"ring", "star", "full", "regular", "smallworld", "torus", "random", "none", "exponential", "base"}
	return nil, suggest.Unknown("graph kind", o.Kind, kinds)
}

func (o Options) build(nodes int, edges [][2]int) *Graph {
	if o.Directed {
		return buildDirected(nodes, edges)
	}
	return build(nodes, edges)
}

// draw returns a graph of one of the kinds that depend on the seed.
func (o Options) draw() (*Graph, error) {
	if err := o.CheckDegree(); err != nil {
		return nil, err
	}
	if o.Kind == "smallworld" && !(o.Rewire >= 0 && o.Rewire <= 1) {
		return nil, fmt.Errorf("a rewiring chance of %v is out of range: 0 to 1", o.Rewire)
	}
	degree := o.EffectiveDegree()
	n := o.Nodes
	ringEdges := lattice
	randomEdges := erdosRenyi
	join := connect
	if o.Directed {
		ringEdges = forwardLattice
		randomEdges = directedErdosRenyi
		join = connectStrongly
	}
	if degree == n-1 { // every pair is linked, so there is nothing to draw
		return o.build(n, ringEdges(n, degree)), nil
	}
	r := rng.New(o.Seed, "graph")
	if o.Kind == "random" {
		return join(r, n, randomEdges(r, n, degree)), nil
	}
	start := newEdgeSet(n, ringEdges(n, degree), o.Directed)
	if o.Kind == "regular" {
		return regular(r, start), nil
	}
	return join(r, n, smallWorld(r, start, o.Rewire)), nil
}

// EffectiveDegree returns Degree, or if that is zero, the one that Generate chooses.
func (o Options) EffectiveDegree() int {
	if o.Degree != 0 {
		return o.Degree
	}
	degree := min(3, o.Nodes-1)
	if o.pairsEnds() && o.Nodes*degree%2 == 1 {
		degree++
	}
	return degree
}

// pairsEnds reports whether the number of edges is nodes·degree/2, and not just near it.
func (o Options) pairsEnds() bool { return o.Kind != "random" && o.Kind != "base" && !o.Directed }

// CheckDegree returns Generate's error for a degree that a regular, smallworld, random or base graph
// cannot have. It draws nothing, so it is quick.
func (o Options) CheckDegree() error {
	n := o.Nodes
	degree := o.EffectiveDegree()
	exact := o.pairsEnds()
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
	case o.Kind == "base":
		return nil // its edges are counted as they are made
	case o.Directed:
		return checkSize(n, n*degree)
	default:
		return checkSize(n, n*degree/2)
	}
	return fmt.Errorf("there is no %s graph of degree %d on %d nodes: %s", o.Kind, degree, n, reason)
}
