package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/sparse"
)

const size = block + 100

// median shows that a robust rule is one function. It ignores the weights, and the node's own vector.
func median(own []float32, theirs [][]float32, _ []float32) {
	for i := range own {
		var values []float32
		for _, other := range theirs {
			values = append(values, other[i])
		}
		slices.Sort(values)
		own[i] = values[len(values)/2]
	}
}

var aggregators = map[string]struct {
	make   func() Aggregator
	linear bool
}{
	"mean":    {func() Aggregator { return NewMean(size) }, true},
	"average": {func() Aggregator { return By(Average, size) }, true},
	"median":  {func() Aggregator { return By(median, size) }, false},
}

// draw returns a vector whole, and as the entries that are not zero.
func draw(r *rand.Rand, density float64) ([]float32, *sparse.Vector) {
	whole, v := make([]float32, size), new(sparse.Vector)
	for i := range whole {
		if r.Float64() < density {
			whole[i] = float32(r.NormFloat64())
			v.Indices = append(v.Indices, int32(i))
			v.Values = append(v.Values, whole[i])
		}
	}
	return whole, v
}

func TestConformance(t *testing.T) {
	for name, c := range aggregators {
		t.Run(name, func(t *testing.T) {
			used := c.make()
			for seed := range uint64(40) {
				r := rand.New(rand.NewPCG(seed, 0))
				before, _ := draw(r, 1)
				all, weights, total := [][]float32{before}, []float64{0}, 0.0
				fresh := c.make()
				for range seed % 5 {
					whole, v := draw(r, []float64{1, 0.3}[seed%2])
					weight := []float64{0.2 * r.Float64(), float64(1 + r.IntN(500))}[seed/2%2]
					used.Add(v, weight)
					fresh.Add(v, weight)
					clear(v.Values) // it must not have been kept
					all, weights, total = append(all, whole), append(weights, weight), total+weight
				}
				weights[0] = max(0, 1-total)
				got, again := slices.Clone(before), slices.Clone(before)
				used.Apply(got)
				fresh.Apply(again)
				if !slices.Equal(got, again) || total == 0 && !slices.Equal(got, before) {
					t.Fatalf("seed %d: the result depends on earlier rounds, or on nothing", seed)
				}
				for i, value := range got {
					want, low, high := 0.0, math.Inf(1), math.Inf(-1)
					for j, vector := range all {
						want += weights[j] * float64(vector[i]) / max(1, total)
						low, high = min(low, float64(vector[i])), max(high, float64(vector[i]))
					}
					inside := low-1e-5 <= float64(value) && float64(value) <= high+1e-5
					if !inside || c.linear && math.Abs(float64(value)-want) > 1e-5 {
						t.Fatalf("seed %d, entry %d: %v, from %v to %v with the mean %v", seed, i, value, low, high, want)
					}
				}
			}
		})
	}
}
