package gossip

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/system/memorylimit"
)

const (
	maxEpidemicLinks = 5_000_000
	maxGraphFile     = 128 << 20 // graph.Load reads no more
	// While a graph is made, it takes these bytes for each edge that is drawn, or for each byte of its file.
	drawnEdgeMemory = 100
	graphFileMemory = 16
)

// chosenGraph is what the [graph] table comes to.
type chosenGraph struct {
	topology *topology
	name     string // its kind, or its file
	nodes    int
	degree   int // 0 for a file, and for a lone node
	facts    map[string]string
}

func chooseGraph(c *configs.Config) (chosenGraph, error) {
	if c.Graph.File != "" {
		return loadGraph(c)
	}
	o := graph.Options{Kind: c.Graph.Kind, Nodes: mode.Nodes(c), Rewire: c.Graph.Rewire, Seed: *c.Graph.Seed}
	if c.Graph.Degree != nil {
		o.Degree = *c.Graph.Degree
	}
	// A kind that changes has the same limits on its degree as a fixed kind.
	switch o.Kind {
	case "dynamic":
		o.Kind = "regular"
	case "epidemic":
		o.Kind = "random"
	}
	changes := o.Kind != c.Graph.Kind
	o.Degree = o.EffectiveDegree()
	chosen := chosenGraph{name: c.Graph.Kind, nodes: o.Nodes, degree: o.Degree}
	if err := allowGraph(drawnEdgeMemory * expectedEdges(c.Graph.Kind, o)); err != nil {
		return chosen, c.Blame("graph.degree", err)
	}
	if !changes || o.Degree == 0 {
		g, err := graph.Generate(o)
		if err != nil {
			return chosen, c.Blame("graph.degree", err)
		}
		return chosen.withFixed(g), nil
	}
	if err := o.CheckDegree(); err != nil {
		return chosen, c.Blame("graph.degree", err)
	}
	switch {
	case c.Graph.Kind == "dynamic":
		chosen.topology = dynamic(o)
	case o.Nodes*o.Degree > maxEpidemicLinks:
		return chosen, mode.Blame(c, "graph.degree", "%d nodes of degree %d are over the limit of %d messages a round",
			o.Nodes, o.Degree, maxEpidemicLinks)
	default:
		chosen.topology = epidemic(o.Nodes, o.Degree, o.Seed)
	}
	return chosen, nil
}

// withFixed sets a graph for all rounds, and the fingerprint by which machines compare it.
func (c chosenGraph) withFixed(g *graph.Graph) chosenGraph {
	hash := sha256.New()
	_, _ = g.WriteTo(hash) // a hash takes every write
	fingerprint := fmt.Sprintf("%x", hash.Sum(nil))[:mode.FingerprintLength]
	c.facts = map[string]string{mode.GraphFact: fingerprint}
	c.topology = fixed(g)
	return c
}

// expectedEdges returns about how many edges will be drawn. That is none if there are so many that they are refused.
func expectedEdges(kind string, o graph.Options) int64 {
	nodes := int64(o.Nodes)
	edges := nodes * int64(o.Degree) / 2
	switch kind {
	case "ring", "star", "torus":
		edges = 2 * nodes
	case "full":
		edges = nodes * (nodes - 1) / 2
	case "epidemic":
		edges *= 2
	}
	if edges > maxEpidemicLinks { // graph has the same limit
		return 0
	}
	return edges
}

// allowGraph refuses a graph that would run out of memory while it is made, before the whole run's memory is checked.
func allowGraph(bytes int64) error {
	if err := memorylimit.Allow(bytes); err != nil {
		return fmt.Errorf("making the graph needs %w; use fewer edges or a higher limit", err)
	}
	return nil
}

func loadGraph(c *configs.Config) (chosenGraph, error) {
	path := c.Graph.File
	if info, err := os.Stat(path); err == nil {
		if err := allowGraph(graphFileMemory * min(info.Size(), maxGraphFile)); err != nil {
			return chosenGraph{}, c.Blame("graph.file", err)
		}
	}
	g, err := graph.Load(path)
	if err != nil {
		return chosenGraph{}, err
	}
	if parts := g.Components(); len(parts) > 1 && !c.Graph.AllowDisconnected {
		hint := ""
		if len(parts) == 2 && len(parts[0]) == 1 {
			hint = "ids start at 0, so renumber a file that counts from 1, or "
		}
		return chosenGraph{}, fmt.Errorf(
			"%s: the graph falls apart into %d components, %s; %sset graph.allow_disconnected = true",
			path, len(parts), describeComponents(parts), hint)
	}
	return chosenGraph{name: path, nodes: g.Nodes()}.withFixed(g), mode.CheckNodes(c, g.Nodes(), path)
}

// describeComponents lists the first few nodes of the first few components.
func describeComponents(parts [][]int) string {
	const shown = 6
	var texts []string
	for _, part := range parts[:min(shown, len(parts))] {
		text := fmt.Sprint(part[:min(shown, len(part))])
		if len(part) > shown {
			text = fmt.Sprintf("%s … %d nodes]", strings.TrimSuffix(text, "]"), len(part))
		}
		texts = append(texts, text)
	}
	if len(parts) > shown {
		texts = append(texts, "…")
	}
	return strings.Join(texts, " ")
}
