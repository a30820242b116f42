package sparse

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTopKAgainstSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var selector Selector
	for trial := range 400 {
		x := make([]float32, 1+r.IntN(4000))
		for i := range x {
			x[i] = []float32{
				float32(r.NormFloat64()),
				float32(r.IntN(5) - 2),              // ties
				1 + float32(r.IntN(600))/(1<<23),    // neighbouring floats
				float32(1 / (1 + 99*float64(i%61))), // fools the sample
			}[trial%4]
		}
		k := 1 + r.IntN(len(x))>>r.IntN(5)
		want := All(nil, len(x))
		slices.SortStableFunc(want, func(a, b int32) int {
			return cmp.Compare(math.Abs(float64(x[b])), math.Abs(float64(x[a])))
		})
		slices.Sort(want[:k])
		got := selector.TopK(nil, x, k)
		if !slices.Equal(got, want[:k]) {
			t.Fatalf("trial %d: top %d of %d is %v, want %v", trial, k, len(x), got, want[:k])
		}
		var v Vector
		err := v.Decode(Append(nil, x, got), len(x))
		if err != nil || !slices.Equal(v.Indices, got) || v.Values[k-1] != x[got[k-1]] {
			t.Fatalf("trial %d: decoded %v, %v", trial, v, err)
		}
	}
}
