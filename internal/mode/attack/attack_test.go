package attack

import (
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
)

func TestEachLieIsAsTheDocsSay(t *testing.T) {
	view := View{Start: []float32{3, 99, 6}, Distance: 2.5, Honest: [][]float32{{0, 1}, {4, 1}}}
	for kind, want := range map[string][]float32{
		"flip": {-4, 7, -5}, "reverse": {-7, 7, 16}, "anchor": {1, 7, 1}, Sly: {2.5, 7, 3}, Alie: {-1, 7, 1}, Labels: {4, 7, 5},
	} {
		a := &Attack{Kind: kind, initial: []float32{1, 1}, trainable: []flat.Span{{To: 1}, {From: 2, To: 3}}}
		model := []float32{4, 7, 5} // with a statistic in the middle
		a.LieWhole(model, view)
		if !slices.Equal(model, want) {
			t.Errorf("%s sends %v, want %v", kind, model, want)
		}
	}
}

func TestNoiseHasItsDeviationAndFollowsFromTheSeed(t *testing.T) {
	draw := func(node, round int) []float32 {
		x := make([]float32, 10_000)
		(&Attack{Kind: "noise"}).Lie(x, View{Node: node, Round: round})
		return x
	}
	squares := 0.0
	for _, v := range draw(1, 1) {
		squares += float64(v * v)
	}
	if deviation := math.Sqrt(squares / 10_000); math.Abs(deviation-0.1) > 0.003 {
		t.Errorf("the deviation is %v", deviation)
	}
	if !slices.Equal(draw(1, 1), draw(1, 1)) || draw(1, 1)[0] == draw(1, 2)[0] || draw(1, 1)[0] == draw(2, 1)[0] {
		t.Error("the noise is not a function of the node and the round")
	}
}

func TestALieThatOverflowsIsTheInitialModel(t *testing.T) {
	x := []float32{math.MaxFloat32}
	(&Attack{Kind: "reverse", initial: []float32{2}}).Lie(x, View{Start: []float32{0}})
	if x[0] != 2 {
		t.Errorf("it sends %v", x)
	}
}

func TestOnlyALiarsTrainingLabelsAreReversed(t *testing.T) {
	a := &Attack{Kind: Labels, liars: []int{1}, classes: 5}
	shard := learning.Shard{Set: golden.Samples{Channels: 1, Classes: 5}, Indices: flat.Indices(9)}
	honest := a.Assign(learning.Assignment{Node: 0, Train: shard})
	liar := a.Assign(learning.Assignment{Node: 1, Train: shard, Test: shard})
	for i := range shard.Len() {
		if y := shard.Label(i); liar.Train.Label(i) != 4-y || liar.Test.Label(i) != y || honest.Train.Label(i) != y {
			t.Errorf("sample %d has the wrong label", i)
		}
	}
}
