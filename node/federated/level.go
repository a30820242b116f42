package federated

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// level is a sub-model. Each of its tensors is the leading corner of the global one of the same name.
type level struct {
	learning.Model
	// spans are where its values lie in the global vector, in its own order.
	spans []flat.Span
	// scratches has the room for clients to train it, so that an idle client holds no model.
	scratches sync.Pool
}

// newLevel locates a sub-model within the global one.
func newLevel(global, sub learning.Model) *level {
	whole := map[string]flat.Tensor{}
	for _, t := range global.Layout().Tensors {
		whole[t.Name] = t
	}
	l := &level{Model: sub}
	for _, t := range sub.Layout().Tensors {
		g := whole[t.Name]
		l.spans = corner(l.spans, g.Offset, g.Size, g.Shape, t.Shape)
	}
	return l
}

// saveCalibrated writes a model file with running statistics from the samples, if there are any and the model needs them.
func (l *level) saveCalibrated(path string, x []float32, samples learning.Shard) error {
	if calibrated, ok := l.Model.(learning.Calibrator); ok && samples.Len() > 0 {
		return calibrated.SaveCalibrated(path, x, samples)
	}
	return l.Save(path, x)
}

// corner appends the spans of a tensor's leading corner. The tensor has size values, from an offset on.
func corner(spans []flat.Span, offset, size int, whole, part []int) []flat.Span {
	if len(part) == 0 {
		return flat.Extend(spans, flat.Span{From: offset, To: offset + 1})
	}
	stride := size / whole[0]
	if slices.Equal(whole[1:], part[1:]) { // whole rows follow one another
		return flat.Extend(spans, flat.Span{From: offset, To: offset + part[0]*stride})
	}
	for row := range part[0] {
		spans = corner(spans, offset+row*stride, stride, whole[1:], part[1:])
	}
	return spans
}

// dealLevels gives each client a level. The counts follow the shares, by largest remainder.
func dealLevels(shares []float64, clients int, seed int64) []int {
	total := 0.0
	for _, share := range shares {
		total += share
	}
	var levels []int
	remainders := make([]float64, len(shares))
	for level, share := range shares {
		whole, fraction := math.Modf(share / total * float64(clients))
		levels = append(levels, slices.Repeat([]int{level}, int(whole))...)
		remainders[level] = fraction
	}
	order := flat.Indices(len(shares))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(remainders[b], remainders[a]), b-a) })
	levels = append(levels, order[:clients-len(levels)]...)
	rng.New(seed, "levels").Shuffle(clients, func(i, j int) { levels[i], levels[j] = levels[j], levels[i] })
	return levels
}
