package aggregate

import (
	"math"

	"github.com/starling-learn/starling/internal/kernel"
)

// Distances returns the Euclidean distance from a centre to each vector. One that float32 cannot square is infinite.
func Distances(centre []float32, vectors [][]float32) []float64 {
	distances := make([]float64, len(vectors))
	for j, vector := range vectors {
		distances[j] = math.Sqrt(squaredDistance(centre, vector))
	}
	return distances
}

// squaredDistance sums a block's squares in a few lanes of float32, and the lanes in float64.
func squaredDistance(a, b []float32) (total float64) {
	const lanes = 64
	var difference [block]float32
	var sums, zero [lanes]float32
	for from := 0; from < len(a); from += block {
		n := copy(difference[:], a[from:])
		kernel.AddScaled(difference[:n], b[from:from+n], -1)
		padded := difference[:(n+lanes-1)/lanes*lanes]
		clear(padded[n:])
		kernel.ColumnDot(sums[:], padded, zero[:], padded, zero[:])
		for _, sum := range sums {
			total += float64(sum)
		}
	}
	return total
}
