package graph

import (
	"math"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/starling-learn/starling/internal/numeric/rng"
)

func cycle(t *testing.T, o Options) []*Graph {
	t.Helper()
	rounds, err := Cycle(o)
	if err != nil {
		t.Fatalf("%+v: %v", o, err)
	}
	return rounds
}

// distanceAfter averages random values through some rounds, and returns how far they end from their first mean.
// Only the matrix of the exact mean takes a random vector there.
func distanceAfter(rounds []*Graph) float64 {
	n := rounds[0].Nodes()
	r := rng.New(1, "values", n)
	x := make([]float64, n)
	for i := range x {
		x[i] = r.NormFloat64()
	}
	mean := floats.Sum(x) / float64(n)
	for _, g := range rounds {
		g.mix(x, slices.Clone(x))
	}
	floats.AddConst(-mean, x)
	return floats.Norm(x, math.Inf(1))
}

func TestABaseCycleGivesTheExactMeanWithinThePapersBounds(t *testing.T) {
	sizes := []int{243, 255, 257, 1001, 2 * 3 * 5 * 7 * 11}
	for n := 1; n <= 100; n++ {
		sizes = append(sizes, n)
	}
	for _, n := range sizes {
		for _, k := range []int{1, 2, 3, 4, 5, 7, 10} {
			k = min(k, n-1)
			rounds := cycle(t, Options{Kind: "base", Nodes: n, Degree: k})
			if distance := distanceAfter(rounds); distance > 1e-12 {
				t.Fatalf("n = %d, k = %d: a node ends %g from the mean", n, k, distance)
			}
			if bound := 2*math.Log(float64(n))/math.Log(float64(k+1)) + 2; float64(len(rounds)) > bound {
				t.Fatalf("n = %d, k = %d: %d rounds", n, k, len(rounds))
			}
			for _, g := range rounds {
				for i := range n {
					if g.Degree(i) > k || g.Weight(i, i) <= 0 {
						t.Fatalf("n = %d, k = %d: node %d has %v, and keeps %v", n, k, i, g.Neighbours(i), g.Weight(i, i))
					}
				}
			}
		}
	}
}

func TestTheExponentialGraphDoublesItsHop(t *testing.T) {
	for n := 2; n <= 65; n++ {
		rounds := cycle(t, Options{Kind: "exponential", Nodes: n})
		if len(rounds) != bits.Len(uint(n-1)) {
			t.Fatalf("%d nodes have %d rounds", n, len(rounds))
		}
		for round, g := range rounds {
			for i := range n {
				sender := (i + n - 1<<round) % n
				if !slices.Equal(g.Senders(i), []int{sender}) || g.Weight(i, sender) != 0.5 {
					t.Fatalf("%d nodes, round %d: node %d hears %v", n, round, i, g.Senders(i))
				}
			}
		}
		if exact := distanceAfter(rounds) < 1e-12; exact != (bits.OnesCount(uint(n)) == 1) {
			t.Errorf("%d nodes: exact is %v", n, exact)
		}
	}
	if rounds := cycle(t, Options{Kind: "exponential", Nodes: 1}); len(rounds) != 1 || len(rounds[0].Edges()) > 0 {
		t.Errorf("a lone node has %d rounds", len(rounds))
	}
}

func TestImpossibleCyclesAreRefused(t *testing.T) {
	for want, o := range map[string]Options{
		"only 4 others":  {Kind: "base", Nodes: 5, Degree: 5},
		"is not a cycle": {Kind: "ring", Nodes: 5},
		"out of range":   {Kind: "exponential", Nodes: maxNodes + 1},
	} {
		if _, err := Cycle(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", o, err)
		}
	}
}
