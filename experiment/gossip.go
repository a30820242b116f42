package experiment

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/store/sharedlog"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/node/gossip"
	"github.com/starling-learn/starling/sharing"
	"github.com/starling-learn/starling/sharing/strategy"
)

func (p *plan) gossip() (*pattern, error) {
	topology, err := p.topology()
	if err := inTurn(err, func() error { return p.place(0) }, p.loadShards, p.prepareModel); err != nil {
		return nil, err
	}
	o := &gossip.Options{Task: p.task, Topology: topology, Setup: p.strategySetup(), ResetOptimizer: p.config.Train.ResetOptimizer}
	rule, err := p.strategy(topology)
	if err != nil {
		return nil, err
	}
	o.Strategy, o.Payload = rule.New, rule.Payload+4*(p.task.Arch.Size-p.task.Arch.Parameters())
	if p.config.Log.Shared || p.config.Log.Scores {
		o.SharedLog, o.LogScores = p.sharedLogHeader(o.Setup, rule), p.config.Log.Scores
	}
	g := topology.First()
	pat := &pattern{
		graph: g, linked: topology.Linked, peers: func(id int) []int { return topology.Peers(id, 0) },
		maxPayload: gossip.MaxPayload(p.task.Arch),
		role: func(n *node.Node) (node.Role, error) {
			return gossip.NewPeer(n, o, p.data.train[n.ID], p.data.testFor(n.ID))
		},
	}
	if topology.Changes() {
		pat.idleLinks = min(p.nodes, 4**p.config.Graph.Degree+4)
	}
	return pat, p.sizeGossip(pat, o, rule)
}

func (p *plan) topology() (*gossip.Topology, error) {
	c := p.config
	if c.Graph.File != "" {
		return p.topologyFromFile()
	}
	if err := p.settleNodes(0, ""); err != nil {
		return nil, err
	}
	o := graph.Options{Kind: c.Graph.Kind, Nodes: *c.Nodes, Rewire: c.Graph.Rewire, Seed: *c.Graph.Seed}
	if c.Graph.Degree != nil {
		o.Degree = *c.Graph.Degree
	}
	// The changing kinds have the limits on their degree of these two.
	like, changes := map[string]string{"dynamic": "regular", "epidemic": "random"}[o.Kind]
	if changes {
		o.Kind = like
	}
	o.Degree = o.EffectiveDegree()
	if o.Degree > 0 { // a lone node has none
		c.Graph.Degree = &o.Degree
	}
	if err := allowGraph(drawnEdgeMemory * expectedEdges(c.Graph.Kind, o)); err != nil {
		return nil, c.Blame("graph.degree", err)
	}
	if !changes || o.Degree == 0 {
		g, err := graph.Generate(o)
		if err != nil {
			return nil, c.Blame("graph.degree", err)
		}
		return p.fixed(g), nil
	}
	if err := o.CheckDegree(); err != nil {
		return nil, c.Blame("graph.degree", err)
	}
	if c.Graph.Kind == "dynamic" {
		return gossip.Dynamic(o), nil
	}
	if o.Nodes*o.Degree > maxEpidemicLinks {
		return nil, p.blame("graph.degree", "%d nodes of degree %d are over the limit of %d messages a round",
			o.Nodes, o.Degree, maxEpidemicLinks)
	}
	return gossip.Epidemic(o.Nodes, o.Degree, o.Seed), nil
}

const (
	maxEpidemicLinks = 5_000_000
	maxGraphFile     = 128 << 20 // graph.Load reads no more
	// keptGraphs is how many rounds' graphs a changing topology remembers.
	keptGraphs = 17
)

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

func (p *plan) fixed(g *graph.Graph) *gossip.Topology {
	hash := sha256.New()
	_, _ = g.WriteTo(hash) // a hash takes every write
	p.facts["the graph's fingerprint"] = fmt.Sprintf("%x", hash.Sum(nil))[:fingerprintLength]
	return gossip.Fixed(g)
}

func (p *plan) topologyFromFile() (*gossip.Topology, error) {
	c := p.config.Graph
	if info, err := os.Stat(c.File); err == nil {
		if err := allowGraph(graphFileMemory * min(info.Size(), maxGraphFile)); err != nil {
			return nil, p.config.Blame("graph.file", err)
		}
	}
	g, err := graph.Load(c.File)
	if err != nil {
		return nil, err
	}
	if parts := g.Components(); len(parts) > 1 && !c.AllowDisconnected {
		hint := ""
		if len(parts) == 2 && len(parts[0]) == 1 {
			hint = "ids start at 0, so renumber a file that counts from 1, or "
		}
		return nil, fmt.Errorf("%s: the graph falls apart into %d components, %s; %sset graph.allow_disconnected = true",
			c.File, len(parts), describeComponents(parts), hint)
	}
	return p.fixed(g), p.settleNodes(g.Nodes(), c.File)
}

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

func (p *plan) strategySetup() sharing.Setup {
	a := p.task.Arch
	s := sharing.Setup{Seed: p.config.Seed, Initial: flat.Gather(nil, p.task.Initial, a.Trainable), Options: p.config.Sharing.Options}
	offset := 0
	for _, t := range a.Tensors {
		if !t.Statistic {
			s.Tensors, offset = append(s.Tensors, sharing.Tensor{Name: t.Name, Shape: t.Shape, Offset: offset, Size: t.Size}), offset+t.Size
		}
	}
	return s
}

func (p *plan) strategy(topology *gossip.Topology) (strategy.Plan, error) {
	s, size := p.config.Sharing, p.task.Arch.Parameters()
	factory, custom := p.Strategies[s.Strategy]
	switch builtIn := slices.Contains(strategy.Names, s.Strategy); {
	case custom && builtIn:
		return strategy.Plan{}, fmt.Errorf("%q is a built-in strategy; give yours another name", s.Strategy)
	case custom:
		return strategy.Plan{New: factory, Payload: 4 * size}, nil
	case !builtIn:
		known := append(slices.Clone(strategy.Names), slices.Sorted(maps.Keys(p.Strategies))...)
		return strategy.Plan{}, p.config.Blame("sharing.strategy", suggest.Unknown("sharing.strategy", s.Strategy, known))
	case s.Strategy == "jwins" && len(s.Alphas) == 0:
		return strategy.Plan{}, p.blame("sharing.alphas", "sharing.alphas needs at least one value")
	}
	rule, err := strategy.NewPlan(strategy.Options{
		Strategy: s.Strategy, Averaging: s.Averaging, Alpha: s.Alpha, Alphas: s.Alphas, Accumulate: s.Accumulate, Select: s.Select,
		LowerBound: *s.LowerBound, FullAbove: *s.FullAbove, Wavelet: s.Wavelet, Level: s.Level,
		Gamma: s.Gamma, Step: s.Step, DeadZone: s.DeadZone, Shrink: s.Shrink, Gain: s.Gain,
	}, size)
	if err == nil && rule.NeedsFixedGraph && topology.Changes() {
		err = p.blame("sharing.strategy", "the strategy %s needs the same neighbours in every round, so it cannot run on the graph kind %s",
			s.Strategy, p.config.Graph.Kind)
	}
	return rule, err
}

func (p *plan) sharedLogHeader(setup sharing.Setup, rule strategy.Plan) *sharedlog.Header {
	h := &sharedlog.Header{LowerBound: rule.LowerBound}
	for i, size := range rule.Bands {
		name := fmt.Sprint("detail ", len(rule.Bands)-i)
		if i == 0 {
			name = "approximation"
		}
		h.Parts, h.Length = append(h.Parts, sharedlog.Part{Name: name, Shape: []int{size}}), h.Length+size
	}
	if rule.Bands == nil {
		for _, t := range setup.Tensors {
			h.Parts, h.Length = append(h.Parts, sharedlog.Part{Name: t.Name, Shape: t.Shape}), h.Length+t.Size
		}
	}
	if !rule.ChoosesIndices {
		p.data.notes = append(p.data.notes, "log.shared has nothing to record: this strategy does not choose indices")
	}
	return h
}

// sizeGossip fills in what a run will cost.
func (p *plan) sizeGossip(pat *pattern, o *gossip.Options, rule strategy.Plan) error {
	c, a, g := p.config, p.task.Arch, pat.graph
	message, scratch := int64(frameOverhead+o.Payload), rule.Scratch
	if len(a.Statistics) > 0 {
		scratch += 4 * a.Size // the strategy gets a copy without them
	}
	pat.traffic = message * int64(o.Topology.Messages()) * int64(c.Rounds)
	trainers, err := p.trainerMemory(a, int64(scratch))
	edges := int64(len(g.Edges()))
	graphs := 1
	if o.Topology.Changes() {
		graphs = min(keptGraphs, c.Rounds)
	}
	pat.memory = trainers + edgeMemory*edges*int64(graphs)
	for _, id := range p.local {
		degree := int64(g.Degree(id))
		pat.memory += 4*int64(a.Size*(1+p.task.Optimizer.Moments())) + int64(rule.State) + degree*int64(rule.StatePerNeighbour) + p.framesInFlight(message, degree)
	}
	kind := c.Graph.Kind
	if c.Graph.File != "" {
		kind = c.Graph.File
	}
	pat.details = [][2]string{
		{"graph", fmt.Sprintf("%s, %d edges", kind, edges)},
		{"sharing", fmt.Sprintf("%s, about %s a message", c.Sharing.Strategy, bytesText(message))},
	}
	return err
}
