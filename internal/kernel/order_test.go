package kernel_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/golden"
)

func TestOrderGivesTheSmallerAndTheLarger(t *testing.T) {
	golden.OnEveryPath(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 1))
		for size := range 40 {
			a, b := make([]float32, size+1), make([]float32, size+1)
			for i := range size {
				a[i], b[i] = float32(r.IntN(9)-4), float32(r.IntN(9)-4)
			}
			a[size] = 1 // a guard cell, which is out of order
			low, high := slices.Clone(a), slices.Clone(b)
			kernel.Order(low[:size], high)
			for i := range size {
				a[i], b[i] = min(a[i], b[i]), max(a[i], b[i])
			}
			if !slices.Equal(low, a) || !slices.Equal(high, b) {
				t.Fatalf("got %v and %v, want %v and %v", low, high, a, b)
			}
		}
	})
}
