package strategy

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/golden"
)

func near(got, want []float32, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance })
}

func TestReferenceVectors(t *testing.T) {
	var v struct {
		Nodes   int
		Edges   [][2]int
		Initial []float32
		Updates [][][]float32 `json:"training_update_by_round_node"`
		Cases   []struct {
			Sharing json.RawMessage
			Indices [][][]int32 `json:"indices_by_round_node"`
			First   [][]float32 `json:"after_first_round_by_node"`
			Last    [][]float32 `json:"after_last_round_by_node"`
		}
	}
	if golden.Load(t, "testdata/sharing.json", &v); len(v.Cases) == 0 {
		t.Fatal("no cases")
	}
	for _, c := range v.Cases {
		var o Options
		for range 2 { // first for the name, which picks the defaults
			o = defaults(o.Strategy)
			if err := json.Unmarshal([]byte(strings.ReplaceAll(string(c.Sharing), "_", "")), &o); err != nil {
				t.Fatal(err)
			}
		}
		n := newNetwork(t, o, v.Nodes, v.Edges, v.Initial)
		for round, updates := range v.Updates {
			n.round(round, func(node, i int) float32 { return updates[node][i] })
			for node, x := range n.x {
				if o.Strategy != "full" && !slices.Equal(n.shared[node], c.Indices[round][node]) {
					t.Fatalf("%s: round %d, node %d shared %v, want %v", c.Sharing, round, node, n.shared[node], c.Indices[round][node])
				}
				if round == 0 && !near(x, c.First[node], 1e-5) || round == len(v.Updates)-1 && !near(x, c.Last[node], 1e-5) {
					t.Fatalf("%s: round %d, node %d has %v", c.Sharing, round, node, x)
				}
			}
		}
	}
}

func TestTiesGoToTheLowerIndex(t *testing.T) {
	n := newNetwork(t, defaults("topk"), 1, nil, make([]float32, 25)) // 2.5 rounds to 2
	n.round(0, func(_, i int) float32 { return float32(i%2*2 - 1) })
	if !slices.Equal(n.shared[0], []int32{0, 1}) {
		t.Errorf("shared %v", n.shared[0])
	}
}

func TestTheLowerBoundPicksAmongTheStarved(t *testing.T) {
	o := defaults("lowerbound")
	o.LowerBound = 0.25
	n, counts := newNetwork(t, o, 1, nil, make([]float32, 400)), make([]int, 400)
	for round := range 300 {
		n.round(round, func(_, i int) float32 { return float32(1 - min(1, i/40)) }) // only the first 40 ever change
		if want := 40 + 10*min(1, round/5); len(n.shared[0]) != want || !slices.IsSorted(n.shared[0]) {
			t.Fatalf("round %d: shared %v, want %d", round, n.shared[0], want)
		}
		for _, i := range n.shared[0] {
			if counts[i]++; i >= 40 && float64(counts[i]-1) >= 0.25*float64(round) {
				t.Fatalf("round %d: index %d was not starved", round, i)
			}
		}
	}
	if slices.Min(counts) == 0 {
		t.Errorf("some index was never shared: %v", counts)
	}
}

func TestFullWithParticipationIsThePlainMean(t *testing.T) {
	o := defaults("full")
	o.Averaging = "participation"
	n := newNetwork(t, o, 3, [][2]int{{0, 1}, {0, 2}}, []float32{0})
	n.round(0, func(node, _ int) float32 { return []float32{0, 3, 6}[node] })
	if got := slices.Concat(n.x...); !near(got, []float32{3, 1.5, 3}, 1e-6) {
		t.Errorf("got %v", got)
	}
}

func TestDeltasQuantiser(t *testing.T) {
	o := defaults("delta")
	o.Step, o.DeadZone, o.Shrink, o.Gain = 0, 0.25, 0.5, 1.5
	// The RMS of node 0's change is 2, and so is its step. The multiples are 2, −1, 0 and 0.
	n := newNetwork(t, o, 2, [][2]int{{0, 1}}, make([]float32, 4))
	n.round(0, func(node, i int) float32 { return float32(1-node) * []float32{3.6, -1.6, 0.6928203, 0}[i] })
	if want := []float32{1.5 * 0.5 * 3, 1.5 * 0.5 * -1, 0, 0}; !near(n.x[1], want, 1e-5) {
		t.Errorf("node 1 has %v, want %v", n.x[1], want)
	}
}
