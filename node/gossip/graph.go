package gossip

import (
	"crypto/sha256"
	"fmt"
	"math/bits"
	"os"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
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
	kind     string // empty for a file
	nodes    int
	degree   int // 0 for a file, and for a lone node
	facts    map[string]string
}

func chooseGraph(c *configs.Config) (chosenGraph, error) {
	makeGraph := generateGraph
	if c.Graph.File != "" {
		makeGraph = loadGraph
	}
	chosen, err := makeGraph(c)
	if err != nil {
		return chosen, err
	}
	chosen.topology.paced = chosen.is("none") && fromconfig.Machines(c) > 1
	return chosen, chosen.refuseOthers(c)
}

func generateGraph(c *configs.Config) (chosenGraph, error) {
	o := graphOptions(c)
	chosen := chosenGraph{name: c.Graph.Kind, kind: c.Graph.Kind, nodes: o.Nodes, degree: o.Degree}
	if err := allowGraph(drawnEdgeMemory * expectedEdges(c.Graph.Kind, o)); err != nil {
		return chosen, c.Blame("graph.degree", err)
	}
	var err error
	switch {
	case o.Kind == "exponential" || o.Kind == "base":
		chosen.topology, err = generateCycle(o)
	case o.Kind == c.Graph.Kind || o.Degree == 0:
		var g *graph.Graph
		if g, err = graph.Generate(o); err == nil {
			chosen = chosen.withFixed(c, g)
		}
	default:
		chosen.topology, err = redrawn(c.Graph.Kind, o)
	}
	if err != nil {
		return chosen, c.Blame("graph.degree", err)
	}
	return chosen, nil
}

// graphOptions has a degree that is not left open. A kind that is drawn anew in every round has the same limits on
// its degree as a fixed kind, which stands in for it.
func graphOptions(c *configs.Config) graph.Options {
	o := graph.Options{
		Kind: c.Graph.Kind, Nodes: mode.Nodes(c), Rewire: c.Graph.Rewire, Seed: *c.Graph.Seed, Directed: c.Graph.Directed,
	}
	if c.Graph.Degree != nil {
		o.Degree = *c.Graph.Degree
	}
	switch o.Kind {
	case "dynamic":
		o.Kind = "regular"
	case "epidemic":
		o.Kind = "random"
	}
	o.Degree = o.EffectiveDegree()
	return o
}

func generateCycle(o graph.Options) (*topology, error) {
	rounds, err := graph.Cycle(o)
	if err != nil {
		return nil, err
	}
	links, err := graph.Generate(o)
	if err != nil {
		return nil, err
	}
	if len(rounds) == 1 {
		top := fixed(links) // so that every strategy can run on it
		top.cycle[0].mixing = byGraph
		return top, nil
	}
	return cyclic(rounds, links), nil
}

// redrawn returns the topology of the kind dynamic or epidemic.
func redrawn(kind string, o graph.Options) (*topology, error) {
	if err := o.CheckDegree(); err != nil {
		return nil, err
	}
	switch {
	case kind == "dynamic":
		return dynamic(o), nil
	case o.Nodes*o.Degree > maxEpidemicLinks:
		return nil, fmt.Errorf("%d nodes of degree %d are over the limit of %d messages a round",
			o.Nodes, o.Degree, maxEpidemicLinks)
	}
	return epidemic(o.Nodes, o.Degree, o.Seed), nil
}

// withFixed sets a graph for all rounds, and the fingerprint by which machines compare it.
func (chosen chosenGraph) withFixed(c *configs.Config, g *graph.Graph) chosenGraph {
	hash := sha256.New()
	_, _ = g.WriteTo(hash) // a hash takes every write
	fingerprint := fmt.Sprintf("%x", hash.Sum(nil))[:mode.FingerprintLength]
	chosen.facts = map[string]string{mode.GraphFact: fingerprint}
	if c.Graph.Sample > 0 {
		chosen.topology = sampled(g, c.Graph.Sample, *c.Graph.Seed)
	} else {
		chosen.topology = fixed(g)
	}
	return chosen
}

// whatChanges names the setting by which the neighbours change from round to round, to end a sentence.
func whatChanges(c *configs.Config) string {
	if c.Graph.Sample > 0 {
		return "with graph.sample"
	}
	return "on the graph kind " + c.Graph.Kind
}

// expectedEdges returns about how many edges will be drawn. That is none if there are so many that they are refused.
func expectedEdges(kind string, o graph.Options) int64 {
	nodes := int64(o.Nodes)
	edges := nodes * int64(o.Degree) / 2
	if o.Directed {
		edges *= 2
	}
	switch kind {
	case "none":
		edges = 0
	case "exponential":
		edges = nodes * int64(bits.Len(uint(nodes)))
	case "base": // a cycle has at most 2·log(n) + 2 rounds, in the base degree + 1
		rounds := 2*bits.Len(uint(nodes))/max(1, bits.Len(uint(o.Degree+1))-1) + 2
		edges = min(edges*int64(rounds), maxEpidemicLinks)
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
	load := graph.Load
	if c.Graph.Directed {
		load = graph.LoadDirected
	}
	g, err := load(path)
	if err != nil {
		return chosenGraph{}, err
	}
	if g.Directed() && !c.Graph.Directed {
		return chosenGraph{}, mode.Blame(c, "graph.file", "%s holds a directed graph; set graph.directed = true, "+
			`or remove its line "# starling: directed" to have the edges run both ways`, path)
	}
	if !c.Graph.AllowDisconnected {
		if err := checkConnected(g); err != nil {
			return chosenGraph{}, fmt.Errorf("%s: %w", path, err)
		}
	}
	return chosenGraph{name: path, nodes: g.Nodes()}.withFixed(c, g), mode.CheckNodes(c, g.Nodes(), path)
}

func checkConnected(g *graph.Graph) error {
	const remedy = "set graph.allow_disconnected = true"
	if parts := g.Components(); len(parts) > 1 {
		hint := ""
		if len(parts) == 2 && len(parts[0]) == 1 {
			hint = "ids start at 0, so renumber a file that counts from 1, or "
		}
		return fmt.Errorf("the graph falls apart into %d components, %s; %s%s",
			len(parts), describeComponents(parts), hint, remedy)
	}
	if parts := g.StrongComponents(); len(parts) > 1 {
		return fmt.Errorf("the graph is not strongly connected: nodes reach each other only within its %d components, %s; "+
			"add edges back, leave graph.directed unset, or %s", len(parts), describeComponents(parts), remedy)
	}
	return nil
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
