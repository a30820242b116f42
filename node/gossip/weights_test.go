package gossip

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/node/internal/nodetest"
	"github.com/starling-learn/starling/sharing"
)

var unequal = []int{40, 5, 12, 90, 20}

// siteOf returns what a machine knows that holds the data of the given nodes.
func siteOf(model learning.Model, spec nodetest.Spec, sizes []int, local ...int) mode.Site {
	data := &learning.Data{Train: map[int]learning.Shard{}}
	for _, id := range local {
		data.Train[id] = spec.Shard(100*id, sizes[id])
	}
	return mode.Site{Task: learning.Task{Model: model, Data: data}, Local: local}
}

// weighted returns peers that only average, each from a vector of its own, and each as if on a machine of its own.
func weighted(
	t *testing.T, spec nodetest.Spec, strategy string, top *topology, rounds int, links []transport.Link,
) (all peers) {
	c := spec.Config(4)
	c.Train.LR = 0
	c.Sharing.Strategy = strategy
	c.Sharing.Weighting = "samples"
	c.Sharing.Alpha = 0.5
	model := spec.Model(t, c)
	for _, n := range nodetest.Nodes(t, rounds, links) {
		site := siteOf(model, spec, unequal, n.ID)
		rule, err := chooseStrategy(c, site, top.Changes())
		if err != nil {
			t.Fatal(err)
		}
		weights, err := chooseWeighting(c, site, rule)
		if err != nil {
			t.Fatal(err)
		}
		o := &options{Model: model, Topology: top, NewStrategy: rule.make, Weighting: weights}
		role, err := newPeer(n, o, model.NewLearner(learning.Assignment{Node: n.ID, Train: site.Data.Train[n.ID]}))
		if err != nil {
			t.Fatal(err)
		}
		p := role.(*peer)
		random := rng.New(1, "start", n.ID)
		for i := range p.params {
			p.params[i] = float32(n.ID) + random.Float32()
		}
		all = append(all, p)
	}
	return all
}

func (all peers) vectors() (vectors [][]float64) {
	for _, p := range all {
		vector := make([]float64, len(p.params))
		for i, v := range p.params {
			vector[i] = float64(v)
		}
		vectors = append(vectors, vector)
	}
	return vectors
}

func weightedMean(vectors [][]float64) []float64 {
	mean := make([]float64, len(vectors[0]))
	total := 0.0
	for id := range vectors {
		total += float64(unequal[id])
	}
	for id, vector := range vectors {
		for i, v := range vector {
			mean[i] += v * float64(unequal[id]) / total
		}
	}
	return mean
}

func distance(a, b []float64) (largest float64) {
	for i := range a {
		largest = max(largest, math.Abs(a[i]-b[i]))
	}
	return largest
}

// twinRound is one round of averaging, written from the rule.
func twinRound(w *wiring, x [][]float64) (next [][]float64) {
	for i := range x {
		own := float64(unequal[i])
		heard := own
		for _, j := range w.from[i] {
			heard += float64(unequal[j])
		}
		moved := slices.Clone(x[i])
		for _, j := range w.from[i] {
			theirs := float64(unequal[j])
			weight := min(1/float64(w.graph.Degree(i)+1), theirs/own/float64(w.graph.Degree(j)+1))
			if w.mixing == plainMean {
				weight = theirs / heard
			}
			for k := range moved {
				moved[k] += weight * (x[j][k] - x[i][k])
			}
		}
		next = append(next, moved)
	}
	return next
}

func TestWeightsBySamplesFollowTheRule(t *testing.T) {
	const rounds = 4
	for name, top := range map[string]*topology{
		"star": generated(t, "star", 5), "ring": generated(t, "ring", 5), "epidemic": epidemic(5, 2, 1),
		"dynamic": dynamic(graph.Options{Kind: "regular", Nodes: 5, Degree: 2}),
	} {
		all := weighted(t, small, "full", top, rounds, memory.New(5))
		want := all.vectors()
		for round := range rounds {
			want = twinRound(top.round(round), want)
		}
		for id, got := range all.run(t).vectors() {
			if d := distance(got, want[id]); d > 1e-5 {
				t.Errorf("%s: node %d is %v from its twin", name, id, d)
			}
		}
	}
}

func TestEveryStrategyReachesTheSampleWeightedMean(t *testing.T) {
	for _, name := range sharing.Names() {
		all := weighted(t, small, name, generated(t, "full", 5), 250, memory.New(5))
		want := weightedMean(all.vectors())
		got := all.run(t).vectors()
		if slices.Contains([]string{"full", "choco", "delta", "lowrank"}, name) { // which move both ends of a link alike
			for id := range got {
				if d := distance(got[id], want); d > 1e-3 {
					t.Errorf("%s: node %d is %v from the weighted mean", name, id, d)
				}
			}
			continue
		}
		// The others preserve it only on average. The plain mean is 0.27 lower.
		drift := 0.0
		for i := range want {
			drift += (got[1][i] - want[i]) / float64(len(want))
		}
		if math.Abs(drift) > 0.1 {
			t.Errorf("%s: the entries end %v from the weighted mean", name, drift)
		}
	}
}

func TestOneWayLinksPreserveTheWeightedMeanInExpectation(t *testing.T) {
	const draws = 5000
	top := epidemic(5, 2, 1)
	x := []float64{0, 1, 2, 3, 4}
	drift := 0.0
	for round := range draws {
		w := top.round(round)
		for i, senders := range w.from {
			var received []message
			for _, j := range senders {
				received = append(received, message{from: j, samples: float64(unequal[j])})
			}
			for k, weight := range w.weights(i, float64(unequal[i]), received) {
				drift += float64(unequal[i]) * weight * (x[senders[k]] - x[i]) / 167 / draws
			}
		}
	}
	if math.Abs(drift) > 0.02 {
		t.Errorf("a round moves the weighted mean by %v on average", drift)
	}
}

func TestRunningStatisticsAreWeightedBySamples(t *testing.T) {
	spec := nodetest.Spec{Name: "resnet8", Input: [3]int{1, 6, 6}, Classes: 3, Width: 0.25}
	apart, _ := graph.New(2, nil)
	alone := weighted(t, spec, "topk", fixed(apart), 1, memory.New(2)).run(t)
	together := weighted(t, spec, "topk", generated(t, "full", 2), 1, memory.New(2)).run(t)
	statistics := func(p *peer) []float32 { return flat.Gather(nil, p.params, p.Model.Layout().Statistics) }
	a, b := statistics(alone[0]), statistics(alone[1])
	for i, got := range statistics(together[0]) {
		want := a[i] + (b[i]-a[i])*5/40/2
		if math.Abs(float64(got-want)) > 1e-5*math.Abs(float64(want)) {
			t.Fatalf("statistic %d is %v, from %v and %v", i, got, a[i], b[i])
		}
	}
}

func TestTheRestPreserveTheirWeightedMeanWhenANeighbourIsLost(t *testing.T) {
	links := memory.New(5)
	all := weighted(t, small, "delta", generated(t, "full", 5), 20, links)[:4]
	for _, p := range all {
		p.inbox.lose(4)
	}
	want := weightedMean(all.vectors())
	if d := distance(weightedMean(all.run(t).vectors()), want); d > 1e-5 || all[0].Missed != 20 {
		t.Errorf("it moved by %v, with %d messages missed", d, all[0].Missed)
	}
}

func TestAFalseCountIsRejected(t *testing.T) {
	claim := func(samples uint32) func(*wire.Frame) {
		return func(f *wire.Frame) { binary.LittleEndian.PutUint32(f.Payload, samples) }
	}
	for name, c := range map[string]struct {
		edit     func(*wire.Frame)
		known    bool
		rejected int
	}{
		"cut short":          {func(f *wire.Frame) { f.Payload = f.Payload[:3] }, false, 1},
		"none":               {claim(0), false, 1},
		"not the known one":  {claim(6), true, 1},
		"the known one":      {claim(5), true, 0},
		"the most, and safe": {claim(math.MaxUint32), false, 0},
	} {
		links := memory.New(2)
		links[0] = &nodetest.Tampered{Link: links[0], Change: func(e transport.Event) []transport.Event {
			if e.Frame.Kind == wire.Model {
				e = nodetest.Edited(e, c.edit)
			}
			return []transport.Event{e}
		}}
		all := weighted(t, small, "full", generated(t, "full", 2), 1, links)
		if c.known {
			all[0].Weighting.known[1] = unequal[1]
		}
		before := all.vectors()
		moved := distance(all.run(t).vectors()[0], before[0])
		if all[0].Rejected != c.rejected || moved > distance(before[0], before[1])/2+1e-6 {
			t.Errorf("%s: %d rejected, and the model moved by %v", name, all[0].Rejected, moved)
		}
	}
}

func TestThePlanSpeaksOfUnequalSizes(t *testing.T) {
	for _, c := range []struct {
		sizes         []int
		set           string
		note, refusal string
	}{
		{[]int{5, 50}, "", "a node with 5 samples counts as much as one with 50", ""},
		{[]int{5, 49}, "", "", ""},
		{[]int{5, 50}, "sharing.weighting=uniform", "", ""},
		{[]int{5, 50}, "sharing.weighting=samples", "", ""},
		{[]int{5, 50}, "sharing.weighting=samples sharing.averaging=participation sharing.strategy=delta", "", ""},
		{[]int{5, 50}, "sharing.weighting=samples sharing.averaging=participation", "", "participation"},
		{[]int{5, 50}, "sharing.weighting=samples sharing.averaging=participation sharing.strategy=jwins", "", "participation"},
		{[]int{5, 50}, "sharing.weighting=samples sharing.averaging=participation sharing.strategy=random", "", "participation"},
	} {
		config := configs.Default()
		for assignment := range strings.FieldsSeq("nodes=2 model.name=linear " + c.set) {
			if err := config.Set(assignment); err != nil {
				t.Fatal(err)
			}
		}
		config, _ = config.Resolved()
		shape, err := outline(config, nil)
		if err != nil {
			t.Fatal(err)
		}
		p, err := shape.Plan(siteOf(small.Model(t, config), small, c.sizes, 0, 1))
		if err != nil {
			if c.refusal == "" || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: %v", c.set, err)
			}
			continue
		}
		notes := strings.Join(p.Notes, "")
		if c.refusal != "" || !strings.HasPrefix(notes, c.note) || (notes == "") != (c.note == "") {
			t.Errorf("%v with %q: the notes are %q", c.sizes, c.set, notes)
		}
	}
}
