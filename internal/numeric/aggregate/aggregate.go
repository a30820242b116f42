// Package aggregate combines whole vectors, each with a weight, into one. It does no I/O.
package aggregate

import (
	"github.com/starling-learn/starling/internal/numeric/sparse"
)

// Aggregator combines a node's own vector with those of others: a peer's model with its neighbours',
// or a coordinator's change, which is zero, with its clients'.
//
// The node's own weight is what the others' leave of 1. If they add up to more, as counts of samples do, they
// are taken in proportion and it has none. The result depends only on the calls since the last Apply, but it
// may depend on their order, so callers add in order of sender. Implementations need not agree bit for bit.
type Aggregator interface {
	// Add takes a finite vector, in which the entries that are left out are zero. It does not keep it.
	Add(v *sparse.Vector, weight float64)
	// Apply replaces own by the result. If nothing was added, it leaves it as it is.
	Apply(own []float32)
}

// Rule is an Aggregator as one function, which sees all the vectors at once. Their weights add up to at most 1.
// It replaces own by the result, and changes nothing else.
type Rule func(own []float32, theirs [][]float32, weights []float32)

// By returns the Aggregator of a rule, for vectors of a size. It keeps a copy of each until Apply.
func By(rule Rule, size int) Aggregator { return &byRule{rule: rule, size: size} }

type byRule struct {
	rule    Rule
	size    int
	theirs  [][]float32
	weights []float64
	total   float64
}

func (a *byRule) Add(v *sparse.Vector, weight float64) {
	whole := make([]float32, a.size)
	for i, index := range v.Indices {
		whole[index] = v.Values[i]
	}
	a.theirs = append(a.theirs, whole)
	a.weights = append(a.weights, weight)
	a.total += weight
}

func (a *byRule) Apply(own []float32) {
	if len(a.theirs) == 0 {
		return
	}
	shares := make([]float32, len(a.weights))
	for j, weight := range a.weights {
		shares[j] = float32(weight / max(1, a.total))
	}
	a.rule(own, a.theirs, shares)
	*a = byRule{rule: a.rule, size: a.size}
}

// Mean is the Aggregator of FedAvg: the weighted mean, summed in float64 as the vectors
// come. So its memory does not grow with their number, and neither do its rounding errors matter.
type Mean struct {
	// Sums and Weight are of what has been added since the last Apply or Clear.
	Sums   []float64
	Weight float64
}

// NewMean returns a Mean for vectors of a size.
func NewMean(size int) *Mean { return &Mean{Sums: make([]float64, size)} }

// Add implements Aggregator.
func (m *Mean) Add(v *sparse.Vector, weight float64) {
	sums := m.Sums
	for i, index := range v.Indices {
		sums[index] += float64(weight * float64(v.Values[i])) // the conversion keeps the two from being fused
	}
	m.Weight += weight
}

// Apply implements Aggregator.
func (m *Mean) Apply(own []float32) {
	for i, sum := range m.Sums {
		if m.Weight >= 1 {
			own[i] = float32(sum / m.Weight)
		} else {
			own[i] = float32(sum + float64((1-m.Weight)*float64(own[i])))
		}
	}
	m.Clear()
}

// Clear forgets what has been added.
func (m *Mean) Clear() {
	clear(m.Sums)
	m.Weight = 0
}
