package graph

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// A run can be resumed only on the graph that it began with. The hashes are of what
// the first release printed for `starling graph gen --rewire 0.3 --seed 7`.
func TestASeedGivesTheGraphThatItAlwaysGave(t *testing.T) {
	for _, c := range []struct {
		kind          string
		nodes, degree int
		want          string
	}{
		{"regular", 40, 39, "21645ad598ddb6e2"},
		{"regular", 40, 38, "fcef06cb517abdf9"},
		{"regular", 41, 20, "354a626990e03bb5"},
		{"regular", 200, 2, "4675f718d9e1f415"},
		{"regular", 300, 7, "87e4e3f4a6b197eb"},
		{"regular", 20000, 3, "c5d7e8cfba99bc78"},
		{"regular", 20000, 2, "d8339fa56b6e1360"},
		{"smallworld", 40, 39, "21645ad598ddb6e2"},
		{"smallworld", 40, 36, "e08fd63488921435"},
		{"smallworld", 300, 5, "c0a775950847dccb"},
		{"smallworld", 20000, 4, "a96ccc36b30eb0db"},
		{"random", 300, 2, "a6128dfeb34489e6"},
		{"full", 40, 0, "21645ad598ddb6e2"},
		{"torus", 36, 0, "7d2eaba4a318718e"},
	} {
		hash := sha256.New()
		g := generate(t, Options{Kind: c.kind, Nodes: c.nodes, Degree: c.degree, Rewire: 0.3, Seed: 7})
		if _, err := g.WriteTo(hash); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%.8x", hash.Sum(nil)); got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

// A draw allocates a generator and an edgeSet. The full graph does neither.
func TestAGraphWithEveryEdgeIsNotDrawn(t *testing.T) {
	allocations := func(kind string) float64 {
		return testing.AllocsPerRun(10, func() { generate(t, Options{Kind: kind, Nodes: 30, Degree: 29}) })
	}
	full := allocations("full")
	for _, kind := range []string{"regular", "smallworld"} {
		if got := allocations(kind); got > full {
			t.Errorf("%s: %v allocations, and %v for the full graph", kind, got, full)
		}
	}
}

func BenchmarkLargestGraphs(b *testing.B) {
	for _, kind := range []string{"regular", "smallworld", "random"} {
		for _, size := range [][2]int{{3000, 2999}, {3000, 2998}, {3000, 1500}, {100_000, 100}} {
			b.Run(fmt.Sprint(kind, "/", size[0], "x", size[1]), func(b *testing.B) {
				for b.Loop() {
					generate(b, Options{Kind: kind, Nodes: size[0], Degree: size[1], Rewire: 0.1})
				}
			})
		}
	}
}
