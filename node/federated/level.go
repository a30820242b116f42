package federated

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/models/nn"
)

// Level is a sub-model. Each of its tensors is the leading corner of the global one of the same name.
type Level struct {
	Arch *nn.Architecture
	// spans are where its values lie in the global vector, in its own order.
	spans []flat.Span
	// benches lends clients the room to train it, so that an idle client holds no model.
	benches sync.Pool
}

// NewLevel locates a sub-model within the global one.
func NewLevel(global, sub *nn.Architecture) *Level {
	l, whole := &Level{Arch: sub}, tensorsByName(global)
	for _, t := range sub.Tensors {
		// A row's leading columns are contiguous, as only the first two dimensions shrink.
		g := whole[t.Name]
		for row := range t.Shape[0] {
			from := g.Offset + row*(g.Size/g.Shape[0])
			if last := len(l.spans) - 1; last >= 0 && l.spans[last].To == from {
				l.spans[last].To += t.Size / t.Shape[0]
			} else {
				l.spans = append(l.spans, flat.Span{From: from, To: from + t.Size/t.Shape[0]})
			}
		}
	}
	return l
}

func tensorsByName(a *nn.Architecture) map[string]flat.Tensor {
	byName := map[string]flat.Tensor{}
	for _, t := range a.Tensors {
		byName[t.Name] = t
	}
	return byName
}

// DefaultExits spreads the early exits evenly from 30/54 of the blocks on, as ScaleFL does
// for ResNet-110, and moves them apart where they meet. It needs levels−1 ≤ blocks.
func DefaultExits(blocks, levels int) []int {
	exits := make([]int, levels-1)
	for i := range exits {
		exits[i] = int(math.Round(float64(blocks) * (30 + 24*float64(i)/float64(levels-1)) / 54))
		if i > 0 {
			exits[i] = max(exits[i], exits[i-1]+1)
		}
	}
	last := max(blocks-1, len(exits)) // before the final block, if there is room
	for i := range exits {
		exits[i] = min(exits[i], last-(len(exits)-1-i))
	}
	return exits
}

// DealLevels gives each client a level. The counts follow the shares, by largest remainder.
func DealLevels(shares []float64, clients int, seed int64) []int {
	total := 0.0
	for _, share := range shares {
		total += share
	}
	var levels []int
	remainders := make([]float64, len(shares))
	for level, share := range shares {
		whole, fraction := math.Modf(share / total * float64(clients))
		levels, remainders[level] = append(levels, slices.Repeat([]int{level}, int(whole))...), fraction
	}
	order := flat.Indices(len(shares))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(remainders[b], remainders[a]), b-a) })
	levels = append(levels, order[:clients-len(levels)]...)
	rng.New(seed, "levels").Shuffle(clients, func(i, j int) { levels[i], levels[j] = levels[j], levels[i] })
	return levels
}
