package aggregate

import "github.com/starling-learn/starling/internal/kernel"

// Median sets each entry of dst to the median of the vectors' values there. Of an even number, that is the mean of two.
func Median(dst []float32, vectors [][]float32) { trimmedMean(dst, vectors, (len(vectors)-1)/2) }

// trimmedMean sets each entry of dst to the mean of the vectors' values there, without so many at either end.
//
// It sorts a strip of entries at once, by a sorting network over the vectors. That takes vector
// instructions, and so is many times faster than sorting each entry's values by themselves.
func trimmedMean(dst []float32, vectors [][]float32, drop int) {
	const width = 512
	n := len(vectors)
	rows := make([][width]float32, n)
	network := sortingNetwork(n)
	for from := 0; from < len(dst); from += width {
		part := dst[from:min(from+width, len(dst))]
		for j, vector := range vectors {
			copy(rows[j][:], vector[from:])
		}
		for _, pair := range network {
			kernel.Order(rows[pair[0]][:len(part)], rows[pair[1]][:])
		}
		clear(part)
		for j := drop; j < n-drop; j++ {
			kernel.AddScaled(part, rows[j][:len(part)], 1/float32(n-2*drop)) // scaled first, so that the sum cannot overflow
		}
	}
}

// sortingNetwork returns the pairs of places that sort n values, if each pair in turn is put in order.
// It is Batcher's odd-even merge sort.
func sortingNetwork(n int) (pairs [][2]int) {
	for run := 1; run < n; run *= 2 { // sorted runs of this length are merged two by two
		for gap := run; gap >= 1; gap /= 2 {
			for start := gap % run; start+gap < n; start += 2 * gap {
				for i := start; i < min(start+gap, n-gap); i++ {
					if i/(2*run) == (i+gap)/(2*run) {
						pairs = append(pairs, [2]int{i, i + gap})
					}
				}
			}
		}
	}
	return pairs
}
