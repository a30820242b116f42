package sharing_test

import (
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/numeric/sharingtest"
	"github.com/starling-learn/starling/sharing"
)

func onKites(t *testing.T, names []string, test func(t *testing.T, n *sharingtest.Network)) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			var o options
			if name == "choco" {
				o = options{"gamma": 0.1} // it is sure to converge only with a small one
			}
			test(t, sharingtest.Kite(t, builtIn(t, name), o))
		})
	}
}

func TestTheMeanIsPreserved(t *testing.T) {
	onKites(t, []string{"full", "choco", "delta", "lowrank"}, func(t *testing.T, n *sharingtest.Network) {
		sum := func() []float32 {
			total := make([]float32, len(n.Models[0]))
			for _, x := range n.Models {
				for i, v := range x {
					total[i] += v
				}
			}
			return total
		}
		for round := range 40 {
			payloads := n.Share(round, sharingtest.Training(round))
			before := sum()
			n.Merge(round, payloads)
			if !near(sum(), before, 1e-5) {
				t.Fatalf("round %d moved the mean", round)
			}
		}
	})
}

// settle plays some rounds without training, and reports whether all nodes agree after the last.
func settle(n *sharingtest.Network, from, to int) bool {
	for round := from; round < to; round++ {
		n.Round(round, sharingtest.Frozen)
	}
	for _, x := range n.Models {
		if !near(x, n.Models[4], 1e-3) {
			return false
		}
	}
	return true
}

func TestNodesAgreeOnceTrainingStops(t *testing.T) {
	names := []string{"full", "lowerbound", "jwins", "random", "choco", "delta", "lowrank"}
	onKites(t, names, func(t *testing.T, n *sharingtest.Network) {
		n.Round(0, sharingtest.Training(0))
		if !settle(n, 1, 3000) {
			t.Errorf("%v\n%v", n.Models[2][:8], n.Models[4][:8])
		}
	})
}

func TestPublicCopiesResynchronise(t *testing.T) {
	onKites(t, []string{"choco", "delta", "lowrank"}, func(t *testing.T, n *sharingtest.Network) {
		n.Lost = func(round, from, to int) bool { return from == 3 && to == 0 && round >= 3 && round < 6 }
		for round := range 20 {
			if round == 10 {
				n.Strategies[1] = n.NewStrategy(1) // it restarts without a checkpoint
			}
			n.Round(round, sharingtest.Training(round))
		}
		// One rejection for the gap, and one on each of the restarted node's two links. It starts with a keyframe.
		if !settle(n, 20, 2000) || n.Rejected != 3 {
			t.Errorf("%d rejections; models\n%v\n%v", n.Rejected, n.Models[1][:8], n.Models[4][:8])
		}
	})
}

// That is what follows a change of the roster. Copies that began at the initial model would scatter the nodes.
func TestStartingAfreshInTheMiddleOfARunLeavesAgreeingModelsAlone(t *testing.T) {
	onKites(t, []string{"choco", "delta", "lowrank"}, func(t *testing.T, n *sharingtest.Network) {
		n.Round(0, sharingtest.Training(0))
		trained := slices.Clone(n.Models[0])
		for node := range n.Models {
			n.Strategies[node] = n.NewStrategy(node)
			copy(n.Models[node], trained)
		}
		n.Strategies[1].(sharing.Resynchroniser).Missed(0) // so that one copy is sure to be exact
		n.Round(50, sharingtest.Frozen)
		for node, x := range n.Models {
			if !slices.Equal(x, trained) {
				t.Errorf("node %d has moved", node)
			}
		}
	})
}

func TestReferenceVectors(t *testing.T) {
	var v struct {
		Edges   [][2]int
		Initial []float32
		Updates [][][]float32 `json:"training_update_by_round_node"`
		Cases   []struct {
			Sharing options
			Indices [][][]int32 `json:"indices_by_round_node"`
			First   [][]float32 `json:"after_first_round_by_node"`
			Last    [][]float32 `json:"after_last_round_by_node"`
		}
	}
	golden.Load(t, "testdata/sharing.json", &v)
	if len(v.Cases) == 0 {
		t.Fatal("no cases")
	}
	for _, c := range v.Cases {
		name := c.Sharing["strategy"].(string)
		delete(c.Sharing, "strategy")
		n := sharingtest.NewNetwork(t, builtIn(t, name), c.Sharing, v.Edges, v.Initial)
		models := map[int][][]float32{0: c.First, len(v.Updates) - 1: c.Last}
		for round, updates := range v.Updates {
			n.Round(round, func(node, i int) float32 { return updates[node][i] })
			for node, x := range n.Models {
				if name != "full" && !slices.Equal(n.Shared[node], c.Indices[round][node]) {
					t.Fatalf("%s %v: round %d, node %d shared %v, want %v",
						name, c.Sharing, round, node, n.Shared[node], c.Indices[round][node])
				}
				if want, ok := models[round]; ok && !near(x, want[node], 1e-5) {
					t.Fatalf("%s %v: round %d, node %d has %v", name, c.Sharing, round, node, x)
				}
			}
		}
	}
}

func TestTiesGoToTheLowerIndex(t *testing.T) {
	n := sharingtest.NewNetwork(t, builtIn(t, "topk"), nil, nil, make([]float32, 25)) // 2.5 rounds to 2
	n.Round(0, func(_, i int) float32 { return []float32{-1, 1}[i%2] })
	if !slices.Equal(n.Shared[0], []int32{0, 1}) {
		t.Errorf("shared %v", n.Shared[0])
	}
}

func TestTheLowerBoundPicksAmongTheStarved(t *testing.T) {
	const size, changing = 400, 40
	n := sharingtest.NewNetwork(t, builtIn(t, "lowerbound"), options{"lower_bound": 0.25}, nil, make([]float32, size))
	counts := make([]int, size)
	for round := range 300 {
		n.Round(round, func(_, i int) float32 {
			if i < changing {
				return 1
			}
			return 0
		})
		want := changing
		if round > 4 {
			want += changing / 4
		}
		if len(n.Shared[0]) != want || !slices.IsSorted(n.Shared[0]) {
			t.Fatalf("round %d: shared %v, want %d", round, n.Shared[0], want)
		}
		for _, i := range n.Shared[0] {
			if i >= changing && float64(counts[i]) >= 0.25*float64(round) {
				t.Fatalf("round %d: index %d was not starved", round, i)
			}
			counts[i]++
		}
	}
	if slices.Min(counts) == 0 {
		t.Errorf("some index was never shared: %v", counts)
	}
}

func TestParticipationIsThePlainMean(t *testing.T) {
	for name, o := range map[string]options{
		"full":   {"averaging": "participation"},
		"topk":   {"averaging": "participation", "alpha": 1},
		"random": {"averaging": "participation", "alpha": 1},
	} {
		n := sharingtest.NewNetwork(t, builtIn(t, name), o, [][2]int{{0, 1}, {0, 2}}, []float32{0})
		n.Round(0, func(node, _ int) float32 { return []float32{0, 3, 6}[node] })
		if got := slices.Concat(n.Models...); !near(got, []float32{3, 1.5, 3}, 1e-6) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestDeltasQuantiser(t *testing.T) {
	o := options{"step": 0, "dead_zone": 0.25, "shrink": 0.5, "gain": 1.5}
	n := sharingtest.NewNetwork(t, builtIn(t, "delta"), o, [][2]int{{0, 1}}, make([]float32, 4))
	// The RMS of node 0's change is 2, and so is its step. The multiples are 2, −1, 0 and 0.
	changes := [][]float32{{3.6, -1.6, 0.6928203, 0}, {0, 0, 0, 0}}
	n.Round(0, func(node, i int) float32 { return changes[node][i] })
	if want := []float32{1.5 * 0.5 * 3, 1.5 * 0.5 * -1, 0, 0}; !near(n.Models[1], want, 1e-5) {
		t.Errorf("node 1 has %v, want %v", n.Models[1], want)
	}
}
