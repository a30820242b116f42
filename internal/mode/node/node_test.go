package node

import (
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

func TestBatchesContinueThroughTheShard(t *testing.T) {
	for _, size := range []int{3, 10, 12} { // smaller than a batch, with a short last batch, and without
		learner := func() *Learner {
			return &Learner{Task: &Task{Batch: 4, Shuffle: true}, Node: &Node{Machine: &Machine{}}, Shard: Shard{Indices: flat.Indices(size)}}
		}
		l, perEpoch := learner(), (size+3)/4
		var epochs [2][]int
		for step := range 2 * perEpoch {
			if epochs[step/perEpoch] = append(epochs[step/perEpoch], l.batch(step)...); !slices.Equal(l.batch(step), learner().batch(step)) {
				t.Fatalf("step %d depends on the steps before it", step)
			}
		}
		for _, epoch := range epochs {
			if !slices.Equal(slices.Sorted(slices.Values(epoch)), flat.Indices(size)) || size > 3 && slices.Equal(epochs[0], epochs[1]) {
				t.Errorf("%d samples: epochs %v", size, epochs)
			}
		}
	}
}

func TestStragglersHaveTheirShareAndSpells(t *testing.T) {
	for burst, wantSpell := range map[float64]float64{1: 1 / 0.7, 5: 5} {
		s, late, spells, before := Straggler{Chance: 0.3, Burst: burst}, 0.0, 0.0, false
		for turn := range 50_000 {
			now := s.at(1, 2, turn)
			if now {
				late++
			}
			if now && !before {
				spells++
			}
			if before = now; turn%9973 == 0 && now != (&Straggler{Chance: 0.3, Burst: burst}).at(1, 2, turn) {
				t.Fatalf("turn %d depends on which turns were asked about", turn)
			}
		}
		if math.Abs(late/50_000-0.3) > 0.02 || math.Abs(late/spells/wantSpell-1) > 0.05 {
			t.Errorf("burst %v: share %v, mean spell %v", burst, late/50_000, late/spells)
		}
	}
}
