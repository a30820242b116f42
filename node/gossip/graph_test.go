package gossip

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

// planOn plans a run of the small model under some settings, and on a file of the edges if there are any.
func planOn(t *testing.T, settings string, edges ...[2]int) (*mode.Plan, error) {
	t.Helper()
	c := configs.Default()
	if edges != nil {
		var text []byte
		for _, e := range edges {
			text = fmt.Appendln(text, e[0], e[1])
		}
		c.Graph.File = filepath.Join(t.TempDir(), "g.edges")
		if err := os.WriteFile(c.Graph.File, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	settings = "model.name=linear train.batch=4 train.steps=1 train.shuffle=false " + settings
	for assignment := range strings.FieldsSeq(settings) {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	c, err := c.Resolved()
	if err != nil {
		t.Fatal(err)
	}
	shape, err := outline(c, nil)
	if err != nil {
		return nil, err
	}
	sizes := slices.Repeat([]int{40}, shape.Nodes)
	return shape.Plan(siteOf(small.Model(t, c), small, sizes, flat.Indices(shape.Nodes)...))
}

// peersOn returns the peers of such a plan. It changes their links first, if change is not nil.
func peersOn(t *testing.T, settings string, rounds int, change func([]transport.Link), edges ...[2]int) (all peers) {
	t.Helper()
	p, err := planOn(t, settings, edges...)
	if err != nil {
		t.Fatal(err)
	}
	links := memory.New(p.Graph.Nodes())
	if change != nil {
		change(links)
	}
	for _, n := range nodetest.Nodes(t, rounds, links) {
		role, err := p.Role(n)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, role.(*peer))
	}
	return all
}

func TestEveryKindMatchesItsNumPyTwin(t *testing.T) {
	var cases []struct {
		Settings string
		Edges    [][2]int
		Changes  []golden.Digest
	}
	golden.Load(t, "testdata/graphs.json", &cases)
	for _, c := range cases {
		const rounds = 7
		all := peersOn(t, "train.lr=0.1 "+c.Settings, rounds, nil, c.Edges...).run(t)
		sent := int64(0)
		for id, p := range all {
			change := slices.Clone(p.params)
			for i, start := range p.Model.Initial() {
				change[i] -= start
			}
			c.Changes[id].Check(t, fmt.Sprintf("%s: node %d's change", c.Settings, id), *p.Model.Layout(), change, 1e-4)
			sent += p.BytesSent
		}
		frame := wire.New(wire.Header{Kind: wire.Model}, 0)
		frame.Payload = make([]byte, all[0].Payload)
		if want := all[0].Topology.Messages(rounds) * int64(frame.Size()); sent != want || len(all) != len(c.Changes) {
			t.Errorf("%s: %d nodes sent %d bytes, and the plan expects %d", c.Settings, len(all), sent, want)
		}
	}
}

var (
	chain  = [][2]int{{0, 1}, {1, 2}}
	uneven = [][2]int{{0, 1}, {1, 2}, {2, 3}, {3, 0}, {0, 2}, {3, 1}, {1, 0}, {2, 4}, {4, 0}}
)

const onChain = "graph.directed=true graph.allow_disconnected=true "

// Node 2 never starts. Nobody needs its model, and still the others must stop within a few rounds.
func TestASenderWaitsForItsReceivers(t *testing.T) {
	for _, settings := range []string{onChain, onChain + "graph.sample=1"} {
		synctest.Test(t, func(t *testing.T) {
			all := peersOn(t, settings, 50, nil, chain...)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() { _ = nodetest.Run(ctx, all[0], all[1]) }()
			synctest.Wait()
			if all[0].Totals.Rounds != 1 || all[1].Totals.Rounds != 0 {
				t.Errorf("%s: they have done %d and %d rounds", settings, all[0].Totals.Rounds, all[1].Totals.Rounds)
			}
		})
	}
}

func TestALostReceiverIsNotWaitedForAndMissesNothing(t *testing.T) {
	all := peersOn(t, onChain, 5, nil, chain...)
	if err := all[1].handle(0, transport.Event{Kind: transport.Lost, From: 2}); err != nil {
		t.Fatal(err)
	}
	if p := all[:2].run(t)[1]; p.Totals.Rounds != 5 || p.Missed != 0 {
		t.Errorf("%+v", p.Totals)
	}
}

func TestAModelAgainstAnEdgeIsRejected(t *testing.T) {
	forge := func(links []transport.Link) {
		links[0] = &nodetest.Tampered{Link: links[0], Change: func(e transport.Event) []transport.Event {
			return []transport.Event{nodetest.Edited(e, func(f *wire.Frame) { f.Kind = wire.Model })}
		}}
	}
	clean := peersOn(t, onChain, 3, nil, chain...).run(t)
	forged := peersOn(t, onChain, 3, forge, chain...).run(t)
	if forged[0].Rejected != 3 || !slices.Equal(forged.models(), clean.models()) {
		t.Errorf("%+v", forged[0].Totals)
	}
}

func TestLatencyChangesNoBitOnOneWayLinksAndCycles(t *testing.T) {
	delay := func(links []transport.Link) {
		links[0] = transport.Emulate(links[0], transporttest.UniformLine(time.Minute, 0))
	}
	for _, settings := range []string{
		"graph.kind=exponential", "graph.kind=base graph.degree=1", "graph.kind=star graph.sample=1",
		"graph.kind=dynamic graph.degree=1 graph.directed=true",
	} {
		synctest.Test(t, func(t *testing.T) {
			prompt := peersOn(t, "nodes=5 "+settings, 12, nil).run(t)
			late := peersOn(t, "nodes=5 "+settings, 12, delay).run(t)
			degraded := slices.ContainsFunc(late, func(p *peer) bool { return p.Degraded() })
			if degraded || !slices.Equal(prompt.models(), late.models()) {
				t.Errorf("%s: the runs differ", settings)
			}
			time.Sleep(time.Hour) // on the fake clock, for frames that nobody waits for
		})
	}
}

func TestPublicCopiesReachTheMeanOnADirectedGraph(t *testing.T) {
	for _, strategy := range []string{"delta", "choco sharing.alpha=0.5"} {
		all := peersOn(t, "train.lr=0 graph.directed=true sharing.strategy="+strategy, 80, nil, uneven...)
		want := make([]float64, len(all[0].params))
		for id, p := range all {
			for i := range p.params {
				p.params[i] += float32(golden.Noise(id, i))
				want[i] += float64(p.params[i]) / float64(len(all))
			}
		}
		for id, vector := range all.run(t).vectors() {
			if d := distance(vector, want); !(d < 0.01) {
				t.Errorf("%s: node %d ends %v from the mean", strategy, id, d)
			}
		}
	}
}

func TestASampleIsEvenAmongANodesReceivers(t *testing.T) {
	const rounds = 600
	g, _ := graph.NewDirected(5, append([][2]int{{0, 3}}, uneven...))
	top := sampled(g, 2, 1)
	used := map[[2]int]float64{}
	for round := range rounds {
		for from, receivers := range top.round(round).to {
			for _, to := range slices.Compact(slices.Clone(receivers)) {
				used[[2]int{from, to}]++
			}
		}
	}
	for _, e := range g.Edges() {
		want := min(1, 2/float64(len(g.Receivers(e[0]))))
		if math.Abs(used[e]/rounds-want) > 0.06 || len(used) != len(g.Edges()) {
			t.Errorf("the edge %v is used in %v of %d rounds", e, used[e], rounds)
		}
	}
}

func TestThePlanSaysWhatAGraphDoes(t *testing.T) {
	const ring = "nodes=16 graph.kind=ring graph.directed=true "
	for _, c := range []struct {
		settings string
		edges    [][2]int
		want     string
	}{
		{"graph.directed=true", chain, "not strongly connected: nodes reach each other only within its 3 components"},
		{onChain, chain, "a weighted mean of the nodes [0] alone"},
		{onChain, [][2]int{{0, 1}, {2, 1}}, "never agree"},
		{onChain + "sharing.tracking=true", chain, "for sharing.tracking, and on this graph it does not"},
		{"graph.sample=2 sharing.correction=0.1", nil, "on average at best"},
		{"graph.kind=star graph.sample=2", nil, "more than 15 of the 16 nodes"},
		{"graph.sample=2 sharing.strategy=delta", nil, "cannot run with graph.sample"},
		{"graph.kind=base sharing.strategy=choco", nil, "cannot run on the graph kind base"},
		{"graph.kind=exponential sharing.weighting=samples", nil, "cannot work with the graph kind exponential"},
		{ring + "sharing.weighting=samples", nil, "cannot work with graph.directed"},
		{"graph.kind=none faults.on_loss=abort cluster.machines=127.0.0.1:1,127.0.0.1:2", nil, "never loses one"},
		{"graph.kind=base sharing.strategy=topk sharing.averaging=participation", nil, "weights are not used"},
		// NumPy gives these from the rounds' matrices: a largest singular value, and two spectral radii.
		{"nodes=6 graph.kind=exponential", nil, "leaves at most 22% of"},
		{ring + "sharing.correction=0.05", nil, "grow by 2.7% a round"},
		{ring + "sharing.outer_momentum=0.9", nil, "grow by 5.4% a round"},
	} {
		p, err := planOn(t, c.settings, c.edges...)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(p.Details, p.Notes)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", c.settings, got)
		}
	}
	for _, settings := range []string{
		"graph.kind=none sharing.strategy=delta sharing.outer_momentum=0.9", "graph.kind=base sharing.correction=0.05",
		"graph.kind=exponential sharing.correction=0.05 sharing.outer_momentum=0.9", ring + "sharing.tracking=true",
	} {
		if p, err := planOn(t, settings); err != nil || len(p.Notes) > 0 {
			t.Errorf("%s: %+v, %v", settings, p, err)
		}
	}
}
