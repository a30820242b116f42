package gossip

import (
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

var filter = &aggregate.Robust{Name: "filter", Tolerance: 1.5}

// guardedPeer returns node 0 of a graph under the filter, with every value of its model at 1.
func guardedPeer(t *testing.T, spec nodetest.Spec, top *topology) *peer {
	p := newPeers(t, spec, "full", top, 10, memory.New(top.First().Nodes()))[0]
	p.guard = newGuard(filter)
	copy(p.params, slices.Repeat([]float32{1}, len(p.params)))
	return p
}

// level returns a message whose trainable parameters all have one value, and its statistics another.
func (p *peer) level(from int, parameters, statistics float32) message {
	layout := p.Model.Layout()
	return message{
		from: from, samples: 1, vector: slices.Repeat([]float32{parameters}, layout.Parameters()),
		whole: slices.Repeat([]float32{statistics}, layout.Size-layout.Parameters()),
	}
}

func expectNear(t *testing.T, what string, got, want float32) {
	t.Helper()
	if !(math.Abs(float64(got-want)) < 1e-5) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestStatisticsAreNoWayAroundTheRule(t *testing.T) {
	p := guardedPeer(t, nodetest.Spec{Name: "resnet8", Input: [3]int{1, 8, 8}, Classes: 3, Width: 0.25}, generated(t, "full", 5))
	layout := p.Model.Layout()
	mix := func(messages ...message) (statistics []float32) {
		if err := p.mix(0, p.Topology.round(0), messages, messages, nil); err != nil {
			t.Fatal(err)
		}
		return flat.Gather(nil, p.params, layout.Statistics)
	}
	// Node 3 lies in its statistics alone, and node 4 in its parameters alone.
	statistics := mix(p.level(1, 2, 2), p.level(2, 2, 2), p.level(3, 2, 1e30), p.level(4, -50, 2))
	expectNear(t, "a parameter", p.params[0], 1.6)
	expectNear(t, "a statistic", statistics[0], 1.4)
	if len(p.guard.leftOut) != 1 || p.guard.leftOut[4] != 1 {
		t.Errorf("it has left out %v", p.guard.leftOut)
	}
	statistics = mix(p.level(1, 2, -9), p.level(2, 2, -9))
	expectNear(t, "a variance", statistics[len(statistics)-1], 0)
}

func TestAClaimOfSamplesIsCut(t *testing.T) {
	p := guardedPeer(t, small, epidemic(4, 3, 1))
	messages := []message{p.level(1, 2, 0), p.level(2, 2, 0), p.level(3, 0, 0)}
	messages[2].samples = 4e9
	if err := p.mix(0, p.Topology.round(0), messages, messages, nil); err != nil {
		t.Fatal(err)
	}
	expectNear(t, "a parameter", p.params[0], (1+2+2+3*0)/6.0)
}

func TestALoneModelIsNotTaken(t *testing.T) {
	p := guardedPeer(t, small, generated(t, "full", 4))
	messages := []message{p.level(1, 50, 0)}
	if err := p.mix(0, p.Topology.round(0), messages, messages, nil); err != nil {
		t.Fatal(err)
	}
	expectNear(t, "a parameter", p.params[0], 1)
}

func TestNoOneCopyOrRoundIsAdopted(t *testing.T) {
	size := len(scriptedPeer(t, generated(t, "full", 2)).params)
	sent := func(from, round int, value float32) transport.Event {
		f := wire.New(wire.Header{Kind: wire.Copy, Round: round}, 0)
		f.Payload = append(f.Payload, rawfloat.Bytes(slices.Repeat([]float32{value}, size))...)
		return transport.Event{From: from, Frame: f}
	}
	searching := transport.Event{From: 4, Frame: wire.New(wire.Header{Kind: wire.Want, Round: 5, Degree: 1}, 0)}
	p := scriptedPeer(t, generated(t, "full", 5), sent(1, 9, 1e30), sent(1, 9, 1e30), searching, sent(2, 5, 3), sent(3, 5, 2))
	p.guard = newGuard(filter)
	reached, err := p.fetchModel(t.Context(), 5)
	if err != nil || reached != 5 || p.Adopted != 1 {
		t.Errorf("it has adopted %d of round %d, with the error %v", p.Adopted, reached, err)
	}
	expectNear(t, "a parameter", p.params[0], 3)
}

// newsFor returns a peer of age 5 without the barrier, whose four neighbours were level with it at 1.1.
func newsFor(t *testing.T) (a *asyncPeer, tell func(from, age int, value float32)) {
	a = newAsyncPeer(guardedPeer(t, small, generated(t, "full", 5)))
	a.age = 5
	copy(a.start, a.params)
	tell = func(from, age int, value float32) {
		m := a.level(from, value, 0)
		m.age = age
		a.guard.remember(m)
		a.neighbours[from].keep(&m, nil)
	}
	for id := 1; id <= 4; id++ {
		tell(id, 5, 1.1)
	}
	a.markMerged()
	return a, tell
}

func TestWithoutTheBarrierNoOneClaimIsBelieved(t *testing.T) {
	merged := func(a *asyncPeer) float32 {
		a.rebase()
		if err := a.mergeNew(0, new(runlog.Metrics)); err != nil {
			t.Fatal(err)
		}
		return a.params[0]
	}
	a, tell := newsFor(t)
	tell(1, 5, -7)
	expectNear(t, "a model after a lone lie", merged(a), 1)
	tell(2, 5, 1.1)
	expectNear(t, "a model after a lone honest one", merged(a), 1.02)

	a, tell = newsFor(t)
	tell(1, 4e9, 1.1)
	expectNear(t, "a model after a claim to be newer", merged(a), 1.02)
	expectNear(t, "its age", float32(a.age), 5)

	a, tell = newsFor(t)
	copy(a.pace, a.params)
	tell(1, 0, 1.1)
	expectNear(t, "a model after a claim to be stale", merged(a), 1.02)

	a, tell = newsFor(t)
	tell(1, 5, 1.1)
	a.neighbours[1].ended = true
	expectNear(t, "a model after a claim to have ended", merged(a), 1)

	a, tell = newsFor(t)
	tell(1, 4e9, -3)
	for id := 2; id <= 4; id++ {
		tell(id, 8, 3)
	}
	a.rebase()
	expectNear(t, "a model that most have left behind", a.params[0], 3)
	expectNear(t, "its age", float32(a.age), 8)
}
