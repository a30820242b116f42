package federated

import (
	"slices"

	"github.com/starling-learn/starling/internal/numeric/sparse"
)

// aggregator moves each element of the global model by the weighted mean of the changes of
// the clients that trained it. An entry that a sparse change leaves out counts as zero. It does no I/O.
type aggregator struct {
	levels  []*level
	sums    [][]float64 // per level, in its own layout
	weights []float64   // per level

	sum, weight []float64 // in the global layout
}

func newAggregator(levels []*level, size int) *aggregator {
	a := &aggregator{levels: levels, weights: make([]float64, len(levels)), sum: make([]float64, size), weight: make([]float64, size)}
	for _, l := range levels {
		a.sums = append(a.sums, make([]float64, l.Layout().Size))
	}
	return a
}

// add takes one client's change. The weight is a count, so each product is exact.
func (a *aggregator) add(level int, change *sparse.Vector, weight uint32) {
	sums, w := a.sums[level], float64(weight)
	for i, index := range change.Indices {
		sums[index] += float64(w * float64(change.Values[i]))
	}
	a.weights[level] += w
}

// apply updates the model, and empties the aggregator.
func (a *aggregator) apply(params []float32) {
	if slices.Max(a.weights) == 0 {
		return
	}
	for level, l := range a.levels {
		sums := a.sums[level]
		for _, s := range l.spans {
			for i, v := range sums[:s.To-s.From] {
				a.sum[s.From+i] += v
				a.weight[s.From+i] += a.weights[level]
			}
			sums = sums[s.To-s.From:]
		}
		clear(a.sums[level])
	}
	for i, weight := range a.weight {
		if weight > 0 {
			params[i] += float32(a.sum[i] / weight)
		}
	}
	clear(a.weights)
	clear(a.sum)
	clear(a.weight)
}
