package graph

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/starling-learn/starling/internal/numeric/rng"
)

func weightMatrix(g *Graph) *mat.Dense {
	w := mat.NewDense(g.Nodes(), g.Nodes(), nil)
	w.Apply(func(i, j int, _ float64) float64 { return g.Weight(i, j) }, w)
	return w
}

// checkBalanced wants every edge and every node itself to have some weight, and every column to add up to 1.
func checkBalanced(t *testing.T, g *Graph) {
	t.Helper()
	for j := range g.Nodes() {
		column := 0.0
		for _, i := range append(g.Receivers(j), j) {
			if !(g.Weight(i, j) > 0) {
				t.Fatalf("node %d gives %v to node %d in %v", i, g.Weight(i, j), j, g.Edges())
			}
			column += g.Weight(i, j)
		}
		if math.Abs(column-1) > 1e-10 {
			t.Fatalf("node %d counts for %v in %v", j, column, g.Edges())
		}
	}
}

func TestDirectedKindsAreStronglyConnectedAndKeepTheMean(t *testing.T) {
	for _, kind := range []string{"ring", "torus", "regular", "smallworld", "random"} {
		for _, n := range []int{1, 2, 3, 9, 20} {
			for degree := range min(n, 4) {
				o := Options{Kind: kind, Nodes: n, Degree: degree, Rewire: 0.5, Seed: int64(n), Directed: true}
				g := generate(t, o)
				if !g.Directed() || len(g.StrongComponents()) != 1 || !slices.Equal(g.Edges(), generate(t, o).Edges()) {
					t.Fatalf("%+v: %v", o, g.Edges())
				}
				checkBalanced(t, g)
				for i := range n {
					want := o.EffectiveDegree()
					if kind == "regular" && (len(g.Senders(i)) != want || len(g.Receivers(i)) != want) {
						t.Fatalf("%+v: %v", o, g.Edges())
					}
				}
				var svd mat.SVD
				svd.Factorize(weightMatrix(g), mat.SVDNone)
				if want := 1 - append(svd.Values(nil), 0)[1]; math.Abs(g.SpectralGap()-want) > 1e-6 {
					t.Errorf("%+v: the gap is %v, want %v", o, g.SpectralGap(), want)
				}
			}
		}
	}
}

// Scaling alone would need some hundred thousand passes for a long ring with a few shortcuts.
func TestWeightsBalanceWhereScalingIsTooSlow(t *testing.T) {
	ring := append(forwardLattice(300, 1), [2]int{0, 150}, [2]int{200, 20}, [2]int{7, 290})
	var twoRings [][2]int
	for _, e := range ring {
		twoRings = append(twoRings, e, [2]int{e[0] + 300, e[1] + 300})
	}
	g := buildDirected(600, twoRings)
	checkBalanced(t, g)
	if least := slices.Min(slices.Concat(g.weights()...)); least < 0.01 {
		t.Errorf("an edge has a weight of only %v", least)
	}
}

func TestEdgesInBothDirectionsGetTheUndirectedWeights(t *testing.T) {
	g := generate(t, Options{Kind: "random", Nodes: 20})
	edges := g.Edges()
	for _, e := range g.Edges() {
		edges = append(edges, [2]int{e[1], e[0]})
	}
	if !mat.Equal(weightMatrix(buildDirected(20, edges)), weightMatrix(g)) {
		t.Error("the weights differ")
	}
}

func TestStrongComponentsAgainstSearchesFromEveryNode(t *testing.T) {
	const n = 8
	for seed := range int64(200) {
		g := buildDirected(n, directedErdosRenyi(rng.New(seed, "test"), n, 1+int(seed%2)))
		reaches := func(a, b int) bool { return slices.Contains(search(g.receivers, a, allUnreached(n), nil), b) }
		for _, part := range g.StrongComponents() {
			for other := range n {
				if slices.Contains(part, other) != (reaches(part[0], other) && reaches(other, part[0])) {
					t.Fatalf("%v has the components %v", g.Edges(), g.StrongComponents())
				}
			}
		}
		offCycle := slices.ContainsFunc(g.Edges(), func(e [2]int) bool { return !reaches(e[1], e[0]) })
		if g.KeepsMean() == offCycle {
			t.Fatalf("%v: KeepsMean is %v", g.Edges(), g.KeepsMean())
		}
		if !offCycle {
			checkBalanced(t, g)
		}
	}
}

func TestOnlyTheMarkOrTheCallerMakesAFileDirected(t *testing.T) {
	want := [][2]int{{0, 1}, {1, 0}, {1, 2}, {2, 0}}
	var saved strings.Builder
	_, _ = buildDirected(3, want).WriteTo(&saved)
	for name, text := range map[string]string{
		"g.edges": "1 2\n0 1\n2 0\n1 0\n1 2\n", "g.adj": "3\n1\n0 2\n0\n", "g.adjlist": "0 1\n1 0 2\n2 0\n",
		"forward.csv": "source,target\n0,1\n1,0\n1,2\n2,0\n", "backward.csv": "Target,Source\n1,0\n0,1\n2,1\n0,2\n",
		"backward.txt": "# ToNodeId FromNodeId\n1 0\n0 1\n2 1\n0 2\n",
	} {
		if g, err := parse(name, text, true); err != nil || !slices.Equal(g.Edges(), want) {
			t.Errorf("%s: %v, %v", name, g, err)
		}
		if g, err := parse(name, "# Directed graph\n"+text, false); err != nil || g.Directed() {
			t.Errorf("%s with a comment: %v, %v", name, g, err)
		}
	}
	if g, err := parse("g", "A title\n"+saved.String(), false); err != nil || !slices.Equal(g.Edges(), want) {
		t.Errorf("%q: %v, %v", saved.String(), g, err)
	}
	if g, err := Load("testdata/directed.edges"); err != nil || !slices.Equal(g.Edges(), want) {
		t.Errorf("the stored file: %v, %v", g, err)
	}
}

func TestADirectedAdjacencyListMayStartWithANodeThatSendsToNobody(t *testing.T) {
	for _, text := range []string{"0\n1 0\n2 0\n", "3\n1 0\n2 0\n"} { // the second starts with a count
		g, err := parse("g.adjlist", text, true)
		if err != nil || g.Nodes() != 3 || !slices.Equal(g.Edges(), [][2]int{{1, 0}, {2, 0}}) {
			t.Errorf("%q: %v, %v", text, g, err)
		}
	}
}
