package graph

import (
	"fmt"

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
	kinds := []string{"ring", "star", "full", "regular", "smallworld", "torus", "random"}
	return nil, suggest.Unknown("graph kind", o.Kind, kinds)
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
	n := o.Nodes
	degree := o.EffectiveDegree()
	exact := o.Kind != "random" // the number of edges is n·degree/2, and not just near it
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
