package gossip

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/internal/nodetest"
	"github.com/starling-learn/starling/sharing"
)

var small = nodetest.Spec{Name: "linear", Input: [3]int{20, 1, 1}, Classes: 3}

func generated(t *testing.T, kind string, nodes int) *topology {
	g, err := graph.Generate(graph.Options{Kind: kind, Nodes: nodes})
	if err != nil {
		t.Fatal(err)
	}
	return fixed(g)
}

type peers []*peer

func newPeers(t *testing.T, spec nodetest.Spec, name string, top *topology, rounds int, links []transport.Link) (all peers) {
	c := spec.Config(4)
	c.Sharing.Strategy = name
	c.Sharing.Alpha = 0.2
	model := spec.Model(t, c)
	rule, err := chooseStrategy(c, mode.Site{Task: learning.Task{Model: model}}, false)
	if err != nil {
		t.Fatal(err)
	}
	o := &options{Model: model, Topology: top, NewStrategy: rule.make}
	for _, n := range nodetest.Nodes(t, rounds, links) {
		a := learning.Assignment{Node: n.ID, Train: spec.Shard(10*n.ID, 10), Test: spec.Shard(100, 10)}
		role, err := newPeer(n, o, model.NewLearner(a))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, role.(*peer))
	}
	return all
}

func (all peers) run(t *testing.T) peers {
	t.Helper()
	var roles []role.Role
	for _, p := range all {
		roles = append(roles, p)
	}
	if err := nodetest.Run(t.Context(), roles...); err != nil {
		t.Fatal(err)
	}
	return all
}

func (all peers) models() (flat []float32) {
	for _, p := range all {
		flat = append(flat, p.params...)
	}
	return flat
}

func TestArrivalOrderDoesNotChangeTheBits(t *testing.T) {
	for _, top := range []*topology{generated(t, "full", 5), dynamic(graph.Options{Kind: "regular", Nodes: 5, Degree: 2}), epidemic(5, 1, 1)} {
		var results [][]float32
		for _, latencies := range [][]time.Duration{{1, 2, 3, 4, 5}, {500, 4, 3, 2, 1}} {
			synctest.Test(t, func(t *testing.T) {
				links := memory.New(5)
				for i := range links {
					links[i] = transport.Emulate(links[i], transporttest.UniformLine(latencies[i]*time.Second, 0))
				}
				all := newPeers(t, small, "topk", top, 40, links).run(t)
				if slices.ContainsFunc(all, func(p *peer) bool { return p.Degraded() }) {
					t.Error("something was missed")
				}
				results = append(results, all.models())
				time.Sleep(time.Hour) // on the fake clock, for frames that nobody waits for
			})
		}
		if !slices.Equal(results[0], results[1]) {
			t.Error("the models differ")
		}
	}
}

// Node 0 gets a bad frame in place of node 1's of round 2. It must end as if that frame had been empty.
func TestBadFramesAreDroppedCountedAndNotWaitedFor(t *testing.T) {
	outcome := func(replace func(transport.Event) []transport.Event) peers {
		links := memory.New(3)
		links[0] = &nodetest.Tampered{Link: links[0], Change: func(e transport.Event) []transport.Event {
			if e.From == 1 && e.Frame.Kind == wire.Model && e.Frame.Round == 2 {
				return replace(e)
			}
			return []transport.Event{e}
		}}
		return newPeers(t, small, "topk", generated(t, "full", 3), 5, links).run(t)
	}
	edit := func(change func(*wire.Frame)) func(transport.Event) []transport.Event {
		return func(e transport.Event) []transport.Event { return []transport.Event{nodetest.Edited(e, change)} }
	}
	value := func(v float64) func(*wire.Frame) {
		return func(f *wire.Frame) { copy(f.Payload[4:], rawfloat.Bytes([]float32{float32(v)})) }
	}
	want := outcome(edit(func(f *wire.Frame) { f.Payload = nil })).models()
	for name, replace := range map[string]func(transport.Event) []transport.Event{
		"cut short":    edit(func(f *wire.Frame) { f.Payload = f.Payload[:20] }),
		"bad indices":  edit(func(f *wire.Frame) { f.Payload = append(f.Payload[:4+4*13], bytes.Repeat([]byte{9}, 17)...) }),
		"NaN":          edit(value(math.NaN())),
		"infinity":     edit(value(math.Inf(-1))),
		"wrong degree": edit(func(f *wire.Frame) { f.Degree = 0 }),
		"the future":   edit(func(f *wire.Frame) { f.Round = 1 << 40 }),
		"oversized": func(e transport.Event) []transport.Event {
			return []transport.Event{{Kind: transport.Rejected, From: e.From, Err: wire.ErrOversized}}
		},
	} {
		if all := outcome(replace); all[0].Missed != 1 || all[0].Rejected != 1 || all[1].Missed != 0 || !slices.Equal(all.models(), want) {
			t.Errorf("%s: %+v", name, all[0].Totals)
		}
	}

	clean := outcome(func(e transport.Event) []transport.Event { return []transport.Event{e} }).models()
	repeated := outcome(func(e transport.Event) []transport.Event { return []transport.Event{e, nodetest.Edited(e, value(9))} })
	if repeated[0].Missed != 0 || repeated[0].Rejected != 1 || !slices.Equal(repeated.models(), clean) || slices.Equal(clean, want) {
		t.Errorf("repeated: %+v", repeated[0].Totals)
	}
}

func TestTheInboxIsBounded(t *testing.T) {
	b := newInbox(1000, 1)
	deliver := func(round int) error { return b.deliver(7, wire.New(wire.Header{Round: round}, 0), 0) }
	if deliver(500) == nil || b.awaits(7, 0) || !b.awaits(7, 1) {
		t.Error("a frame far in the future was kept, or is still waited for")
	}
	for round := range 900 {
		if err := deliver(round); err != nil || len(b.peer(7).held) > 2 {
			t.Fatalf("round %d: %d frames held, error %v", round, len(b.peer(7).held), err)
		}
	}
	if f, reached := b.take(7, 0); f != nil || reached != 899 {
		t.Errorf("frame %v, reached %d", f, reached)
	}
}

// Node 2 is cut off from round 3 until node 0 is in round 20, and stands still meanwhile.
func TestAnAbsentNodeSkipsToItsNeighboursRound(t *testing.T) {
	for _, name := range []string{"full", "delta"} {
		links := memory.New(3)
		raw := slices.Clone(links)
		signal := func(kind transport.EventKind, from int) transport.Event {
			return transport.Event{Kind: kind, From: from}
		}
		links[1] = &nodetest.Tampered{Link: raw[1], Change: func(e transport.Event) []transport.Event {
			switch model := e.Frame.Kind == wire.Model; {
			case model && e.From == 2 && e.Frame.Round == 3:
				return []transport.Event{signal(transport.Lost, 2)}
			case model && e.From == 0 && e.Frame.Round == 20:
				return []transport.Event{signal(transport.Joined, 2), e}
			}
			return []transport.Event{e}
		}}
		away := false
		links[2] = &nodetest.Tampered{Link: raw[2], Change: func(e transport.Event) []transport.Event {
			if e.Frame.Kind == wire.Model && e.Frame.Round == 3 {
				away = true
			}
			if away && e.Frame.Kind == wire.Past {
				away = false
				return []transport.Event{signal(transport.Joined, 1), e}
			} else if away {
				return nil
			}
			return []transport.Event{e}
		}}
		line, _ := graph.New(3, [][2]int{{0, 1}, {1, 2}})
		all := newPeers(t, small, name, fixed(line), 40, links).run(t)
		lines := nodetest.Lines[runlog.Metrics](t, all[2].Node, runlog.MetricsFile)
		events := nodetest.Lines[runlog.Event](t, all[2].Node, runlog.EventsFile)
		if skipped := all[2].Skipped; skipped < 15 || skipped > 16 || len(lines) != 40-skipped || events[0].Event != "skipped" || all[0].Degraded() {
			t.Errorf("%s: %+v, %d lines, events %+v", name, all[2].Totals, len(lines), events)
		}
		if last := lines[len(lines)-1]; last.Missed != lines[len(lines)-12].Missed {
			t.Errorf("%s: it still misses messages at the end", name)
		}
	}
}

func TestRunningStatisticsAreAveragedWholeUnderASparseStrategy(t *testing.T) {
	spec := nodetest.Spec{Name: "resnet8", Input: [3]int{1, 6, 6}, Classes: 3, Width: 0.25}
	apart, _ := graph.New(2, nil)
	alone := newPeers(t, spec, "topk", fixed(apart), 1, memory.New(2)).run(t)
	together := newPeers(t, spec, "topk", generated(t, "full", 2), 1, memory.New(2)).run(t)
	statistics := func(p *peer) []float32 { return flat.Gather(nil, p.params, p.Model.Layout().Statistics) }
	a, b := statistics(alone[0]), statistics(alone[1])
	for i, got := range statistics(together[0]) {
		if a[i] == b[i] || math.Abs(float64(got-(a[i]+b[i])/2)) > 1e-6 {
			t.Fatalf("statistic %d is %v, from %v and %v", i, got, a[i], b[i])
		}
	}
}

func libp2pLinks(t *testing.T, top *topology, timeout time.Duration) (links []transport.Link) {
	o := p2p.Options{Secret: []byte("test"), Linked: top.Linked, Timeout: timeout, MaxPayload: 1 << 20}
	for rank := range top.First().Nodes() {
		o.Places = append(o.Places, p2p.Place{Rank: rank})
	}
	n, err := p2p.Listen(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	for id := range o.Places {
		links = append(links, n.Link(id))
		links[id].Use(top.Peers(id, 0))
	}
	n.Start()
	if n.Connected(t.Context()) != nil {
		t.Fatal("no connection")
	}
	n.Watch()
	return links
}

// hooked calls a function before each Share.
type hooked struct {
	sharing.Strategy
	before func(round int)
}

func (h hooked) Share(dst []byte, round int, x []float32) ([]byte, error) {
	h.before(round)
	return h.Strategy.Share(dst, round, x)
}

func TestSlowIsNotDead(t *testing.T) {
	const timeout = time.Second
	top := generated(t, "ring", 3)
	all := newPeers(t, small, "full", top, 3, libp2pLinks(t, top, timeout))
	all[0].strategy = hooked{all[0].strategy, func(round int) {
		for start := time.Now(); round == 1 && time.Since(start) < 3*timeout; { // a long step keeps its core busy
		}
	}}
	if slices.ContainsFunc(all.run(t), func(p *peer) bool { return p.Degraded() }) {
		t.Error("a slow peer was given up on")
	}
}

func TestResourcesStayFlatWithALaggingPeer(t *testing.T) {
	type usage struct{ heap, goroutines, descriptors int }
	var samples []usage
	top := generated(t, "ring", 4)
	all := newPeers(t, nodetest.Spec{Name: "linear", Input: [3]int{500, 1, 1}, Classes: 4}, "full", top, 5000, libp2pLinks(t, top, time.Minute))
	all[0].strategy = hooked{all[0].strategy, func(round int) {
		for range 20 {
			runtime.Gosched()
		}
		if round == 500 || round == 4990 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			open, _ := os.ReadDir("/dev/fd")
			samples = append(samples, usage{int(m.HeapAlloc), runtime.NumGoroutine(), len(open)})
		}
	}}
	all.run(t)
	// One frame kept per round would be 36 MB.
	if early, late := samples[0], samples[1]; late.heap > early.heap+2<<20 || late.goroutines > early.goroutines+8 || late.descriptors > early.descriptors+4 {
		t.Errorf("from %+v to %+v", early, late)
	}
}

func TestAStrategysErrorEndsTheRun(t *testing.T) {
	all := newPeers(t, small, "full", generated(t, "ring", 1), 3, memory.New(1))
	all[0].strategy = broken{all[0].strategy}
	if err := nodetest.Run(context.Background(), all[0]); !errors.Is(err, os.ErrInvalid) {
		t.Errorf("error %v", err)
	}
}

type broken struct{ sharing.Strategy }

func (broken) Merge(int, []float32, []sharing.Message) error { return os.ErrInvalid }

func TestEpidemicSendsToDistinctOthersAndTakesThePlainMean(t *testing.T) {
	top, received := epidemic(6, 4, 1), make([]int, 6)
	for round := range 600 {
		for from, to := range top.round(round).to {
			if len(slices.Compact(slices.Clone(to))) != 4 || slices.Contains(to, from) {
				t.Fatalf("round %d: node %d sends to %v", round, from, to)
			}
			for _, id := range to {
				received[id]++
			}
		}
	}
	if slices.Min(received) < 2300 || slices.Max(received) > 2500 {
		t.Errorf("messages received: %v", received)
	}
	apart, _ := graph.New(6, nil)
	alone := newPeers(t, small, "full", fixed(apart), 1, memory.New(6)).run(t)
	for id, p := range newPeers(t, small, "full", top, 1, memory.New(6)).run(t) {
		sources, mean := append(slices.Clone(top.round(0).from[id]), id), 0.0
		for _, source := range sources {
			mean += float64(alone[source].params[0]) / float64(len(sources))
		}
		if math.Abs(float64(p.params[0])-mean) > 1e-6 {
			t.Errorf("node %d has %v, want %v", id, p.params[0], mean)
		}
	}
}
