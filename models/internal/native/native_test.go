package native

import (
	"slices"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/models/internal/nn"
)

func TestBatchesContinueThroughTheShard(t *testing.T) {
	c := configs.Default()
	c.Train.Batch = 4
	for _, size := range []int{3, 10, 12} { // smaller than a batch, with a short last batch, and without
		fresh := func() *learner {
			m := &model{Request: learning.Request{Config: c}, arch: new(nn.Architecture)}
			return &learner{model: m, task: learning.Assignment{Train: learning.Shard{Indices: flat.Indices(size)}}}
		}
		l := fresh()
		perEpoch := (size + 3) / 4
		var epochs [2][]int
		for step := range 2 * perEpoch {
			epochs[step/perEpoch] = append(epochs[step/perEpoch], l.batch(step)...)
			if !slices.Equal(l.batch(step), fresh().batch(step)) {
				t.Fatalf("step %d depends on the steps before it", step)
			}
		}
		for _, epoch := range epochs {
			if !slices.Equal(slices.Sorted(slices.Values(epoch)), flat.Indices(size)) {
				t.Errorf("%d samples: an epoch has %v", size, epoch)
			}
		}
		if size > 3 && slices.Equal(epochs[0], epochs[1]) {
			t.Errorf("%d samples: both epochs have the order %v", size, epochs[0])
		}
	}
}

func TestDefaultExits(t *testing.T) {
	for _, c := range []struct {
		blocks, levels int
		want           []int
	}{{54, 4, []int{30, 38, 46}}, {6, 4, []int{3, 4, 5}}, {3, 4, []int{1, 2, 3}}, {9, 2, []int{5}}, {9, 1, nil}} {
		if got := defaultExits(c.blocks, c.levels); !slices.Equal(got, c.want) {
			t.Errorf("%+v: %v", c, got)
		}
	}
}
