package strategy

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/sharing"
)

const size = 203

var kite = [][2]int{{0, 1}, {0, 2}, {0, 3}, {1, 2}, {3, 4}}

func training(round int) func(node, i int) float32 {
	return func(node, i int) float32 { return float32(0.05 * golden.Noise(10*round+node+1, i)) }
}

func frozen(int, int) float32 { return 0 }

func everyStrategy(t *testing.T, names []string, test func(t *testing.T, start func() *network)) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			test(t, func() *network {
				initial := make([]float32, size)
				for i := range initial {
					initial[i] = float32(golden.Noise(0, i))
				}
				return newNetwork(t, defaults(name), 5, kite, initial)
			})
		})
	}
}

func (n *network) expectSameAs(other *network) {
	n.Helper()
	if !slices.Equal(slices.Concat(n.x...), slices.Concat(other.x...)) {
		n.Fatal("the models differ")
	}
}

func TestSaveAndRestoreAreExact(t *testing.T) {
	everyStrategy(t, Names, func(t *testing.T, start func() *network) {
		unbroken, resumed := start(), start()
		for round := range 30 {
			unbroken.round(round, training(round))
			resumed.round(round, training(round))
			for node, s := range resumed.strategies {
				var state bytes.Buffer
				resumed.check(s.Save(&state))
				if cut := state.Bytes()[:state.Len()/2]; len(cut) > 0 && resumed.newStrategy(node).Restore(bytes.NewReader(cut)) == nil {
					t.Fatal("half a state was restored")
				}
				resumed.strategies[node] = resumed.newStrategy(node)
				if resumed.check(resumed.strategies[node].Restore(&state)); state.Len() > 0 {
					t.Fatal("some state was not read")
				}
			}
		}
		resumed.expectSameAs(unbroken)
	})
}

func TestMalformedPayloadsAreRefusedAndChangeNothing(t *testing.T) {
	everyStrategy(t, Names, func(t *testing.T, start func() *network) {
		clean, n := start(), start()
		for round := range 15 {
			clean.round(round, training(round))
			payloads := n.share(round, training(round))
			good := payloads[3]
			poisoned := func(v float64) []byte { // the first value, or delta's step, is at one of these places
				bad := slices.Clone(good)
				at := map[bool]int{true: 8, false: 4}[n.plan.NeedsFixedGraph]
				if _, isChoco := n.strategies[0].(*choco); isChoco {
					at += 4
				}
				copy(bad[at:], rawfloat.Bytes([]float32{float32(v)}))
				return bad
			}
			for i, bad := range [][]byte{
				nil, good[:3], good[:len(good)-1], append(slices.Clone(good), 0), bytes.Repeat([]byte{0xff}, len(good)),
				poisoned(math.NaN()), poisoned(math.Inf(1)),
			} {
				received := n.inbox(round, 0, payloads)
				received[2].Payload = bad
				if refusal, ok := errors.AsType[*sharing.MessageError](n.strategies[0].Merge(round, n.x[0], received)); !ok || refusal.From != 3 {
					t.Fatalf("round %d: bad payload %d gave %v", round, i, refusal)
				}
			}
			n.merge(round, payloads)
		}
		n.expectSameAs(clean)
	})
}

func TestTheMeanIsPreserved(t *testing.T) {
	everyStrategy(t, []string{"full", "choco", "delta"}, func(t *testing.T, start func() *network) {
		n := start()
		sum := func() []float32 {
			total := make([]float32, size)
			for at, v := range slices.Concat(n.x...) {
				total[at%size] += v
			}
			return total
		}
		for round := range 40 {
			payloads := n.share(round, training(round))
			before := sum()
			if n.merge(round, payloads); !near(sum(), before, 1e-5) {
				t.Fatalf("round %d moved the mean", round)
			}
		}
	})
}

func TestNodesAgreeOnceTrainingStops(t *testing.T) {
	everyStrategy(t, []string{"full", "lowerbound", "jwins", "random", "choco", "delta"}, func(t *testing.T, start func() *network) {
		n := start()
		n.round(0, training(0))
		for round := 1; round < 3000; round++ {
			n.round(round, frozen)
		}
		if !near(n.x[2], n.x[4], 1e-3) {
			t.Errorf("%v\n%v", n.x[2][:8], n.x[4][:8])
		}
	})
}

func TestPublicCopiesResynchronise(t *testing.T) {
	everyStrategy(t, []string{"choco", "delta"}, func(t *testing.T, start func() *network) {
		n := start()
		n.lost = func(round, from, to int) bool { return from == 3 && to == 0 && round >= 3 && round < 6 }
		for round := range 2000 {
			if round == 10 {
				n.strategies[1] = n.newStrategy(1) // it restarts without a checkpoint
			}
			if round < 20 {
				n.round(round, training(round))
			} else {
				n.round(round, frozen)
			}
		}
		// One rejection for the gap, and one each way on the restarted node's two links.
		if n.rejected != 5 || !near(n.x[1], n.x[4], 1e-3) {
			t.Errorf("%d rejections; models\n%v\n%v", n.rejected, n.x[1][:8], n.x[4][:8])
		}
	})
}

func FuzzMerge(f *testing.F) {
	initial := make([]float32, 40)
	for i, name := range Names {
		f.Add(uint8(i), newNetwork(f, defaults(name), 2, kite[:1], initial).share(0, training(0))[1])
	}
	f.Fuzz(func(t *testing.T, which uint8, payload []byte) {
		n := newNetwork(t, defaults(Names[int(which)%len(Names)]), 2, kite[:1], initial)
		payloads := n.share(0, training(0))
		payloads[1] = payload
		before := slices.Clone(n.x[0])
		if n.strategies[0].Merge(0, n.x[0], n.inbox(0, 0, payloads)) != nil && !slices.Equal(before, n.x[0]) {
			t.Fatal("a refused payload changed the model")
		}
	})
}
