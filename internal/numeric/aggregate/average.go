package aggregate

import "github.com/starling-learn/starling/internal/kernel"

// block is how many values are averaged at a time, so that x crosses the memory bus once.
const block = 2048

// Average is the Rule of gossip. It computes x += Σ_j weights[j]·(theirs[j] − x) in float32, where x on the right is its value
// before the call. The terms are added in order of j, so the size of a block changes no bit.
func Average(x []float32, theirs [][]float32, weights []float32) {
	var own [block]float32
	for from := 0; from < len(x); from += block {
		part := x[from:min(from+block, len(x))]
		copy(own[:], part)
		for j, other := range theirs {
			kernel.AddDifference(part, other[from:], own[:], weights[j])
		}
	}
}
