package codedtrain

import (
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/internal/coding"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

var spec = nodetest.Spec{Name: "mlp", Input: [3]int{8, 1, 1}, Classes: 3, Hidden: []int{6}}

// run plays 200 slots of 4 workers with 30% stragglers, on a fake clock. fault may replace what the master gets in a slot.
func run(t *testing.T, s, delay int, fault func(slot int, e transport.Event) []transport.Event) (m *master, took time.Duration, err error) {
	synctest.Test(t, func(bubble *testing.T) {
		model := spec.Model(t, spec.Config(3)).(learning.Differentiable)
		code, _ := coding.NewCode(4, s, delay)
		o := &options{
			Model: model, Code: code, Samples: spec.Shard(0, 50), Batch: 3, Rates: []float64{0.01, 0.05, 0.1},
			Straggler: role.Straggler{Chance: 0.3, Delay: 500 * time.Millisecond},
		}
		links := memory.New(5)
		links[4] = transport.Emulate(links[4], transporttest.UniformLine(time.Millisecond, 0))
		if fault != nil {
			links[4] = &nodetest.Tampered{Link: links[4], Change: func(e transport.Event) []transport.Event { return fault(m.Totals.Rounds, e) }}
		}
		nodes := nodetest.Nodes(t, 200, links)
		m = newMaster(nodes[4], o, model.NewLearner(learning.Assignment{Test: spec.Shard(50, 10)})).(*master)
		roles := []role.Role{m}
		for _, n := range nodes[:4] {
			roles = append(roles, newWorker(n, o))
		}
		start := time.Now()
		err = nodetest.Run(bubble.Context(), roles...)
		took = time.Since(start)
		time.Sleep(time.Minute) // for the replies that are held back
	})
	return m, took, err
}

// expectPlainSGD compares the models with those of one trainer that takes each slot's whole batch.
func expectPlainSGD(t *testing.T, m *master) {
	t.Helper()
	lines := nodetest.Lines[runlog.Metrics](t, m.Node, runlog.MetricsFile)
	for k, got := range m.models {
		want := slices.Clone(m.Model.Initial())
		for slot := k; slot < 200; slot += len(m.models) {
			batch := learning.Shard{Set: m.Samples.Set, Indices: m.samples(slot)}
			c := spec.Config(batch.Len())
			c.Train.LR = m.Rates[k]
			metrics, err := spec.Model(t, c).NewLearner(learning.Assignment{Train: batch}).Train(t.Context(), 0, want)
			loss := metrics[0].Value
			if line := lines[slot]; err != nil || line.Round != slot+1 || math.Abs(*line.TrainLoss-loss) > 1e-4 {
				t.Fatalf("slot %d: loss %v, logged as %+v; error %v", slot, loss, line, err)
			}
		}
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }) {
			t.Errorf("model %d is %v, want %v", k, got[:4], want[:4])
		}
	}
}

func TestEveryCodeGivesPlainSGDAndDelayCutsTheWaits(t *testing.T) {
	var waits []int
	var times []time.Duration
	for _, code := range [][2]int{{0, 0}, {2, 0}, {2, 2}} {
		m, took, err := run(t, code[0], code[1], nil)
		if err != nil || m.Degraded() {
			t.Fatal(err, m.Totals)
		}
		expectPlainSGD(t, m)
		waits, times = append(waits, m.results.Waits), append(times, took)
	}
	if waits[0] < 130 || waits[1] > 30 || waits[2] >= waits[1] || times[2] > times[0]/10 {
		t.Errorf("waits %v, on the fake clock %v", waits, times)
	}
}

// dying loses each of the workers at its own slot.
func dying(at map[int]int) func(int, transport.Event) []transport.Event {
	dead := map[int]bool{}
	return func(slot int, e transport.Event) []transport.Event {
		switch when, dies := at[e.From]; {
		case !dies || slot < when:
			return []transport.Event{e}
		case dead[e.From]:
			return nil
		}
		dead[e.From] = true
		return []transport.Event{{Kind: transport.Lost, From: e.From}}
	}
}

func TestUpToSDeadWorkersAreSurvived(t *testing.T) {
	for first := 5; first < 45; first += 3 { // some of these catch a block open
		m, _, err := run(t, 2, 2, dying(map[int]int{first % 4: first, (first + 1) % 4: first + first%2}))
		if err != nil || !m.Degraded() {
			t.Fatal(err, m.Totals)
		}
		expectPlainSGD(t, m)
	}
	if _, _, err := run(t, 2, 2, dying(map[int]int{0: 5, 1: 6, 2: 7})); err == nil || !strings.Contains(err.Error(), "3 of the 4 workers are lost") {
		t.Errorf("error %v", err)
	}
}

func TestRestartsAndBadResultsCostOnlyReissues(t *testing.T) {
	count := 0
	m, _, err := run(t, 2, 2, func(_ int, e transport.Event) []transport.Event {
		switch count++; count % 7 {
		case 0:
			e = transport.Event{Kind: transport.Joined, From: e.From}
		case 5:
			e = nodetest.Edited(e, func(f *wire.Frame) { f.Round += count % 2 * 1000 })
		case 3:
			e = nodetest.Edited(e, func(f *wire.Frame) { f.Payload = f.Payload[:len(f.Payload)/2] })
		}
		return []transport.Event{e}
	})
	if err != nil || m.Rejected == 0 {
		t.Fatal(err, m.Totals)
	}
	expectPlainSGD(t, m)
}
