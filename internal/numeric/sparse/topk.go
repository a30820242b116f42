// Package sparse selects the largest entries of a vector, and encodes parts of vectors for the wire.
package sparse

import (
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/branchless"
)

// Selector finds top-k sets. It compares entries by their keys, which are the bits of their magnitudes.
// It keeps its scratch space from call to call; the zero value is ready.
type Selector struct{ keys []uint32 }

// TopK returns in dst, in rising order, the indices of the k entries of largest magnitude.
// Ties go to the lower index. k is from 1 to len(x).
func (s *Selector) TopK(dst []int32, x []float32, k int) []int32 {
	// One pass keeps what could be in the set, judged by a sample. The exact threshold is then found among
	// those few. If at least k entries reach the estimate, the top k are among them, and if not, all are
	// taken. So a bad sample costs time, and never changes the result.
	dst = slices.Grow(dst[:0], len(x))[:len(x)]
	candidates := atLeast(dst, x, s.estimate(x, k))
	if len(candidates) < k {
		candidates = atLeast(dst, x, 0)
	}
	s.keys = slices.Grow(s.keys[:0], len(candidates))[:len(candidates)]
	for i, index := range candidates {
		s.keys[i] = branchless.Magnitude(x[index])
	}
	threshold, ties := kthLargest(s.keys, k)
	n := 0
	for _, index := range candidates {
		key := branchless.Magnitude(x[index])
		if key == threshold && ties > 0 {
			key++ // the first ties count as above the threshold
			ties--
		}
		dst[n] = index
		n += branchless.Less(threshold, key)
	}
	return dst[:n]
}

// estimate returns a key that, very probably, a little over k entries reach.
func (s *Selector) estimate(x []float32, k int) uint32 {
	const stride = 61 // a prime, so that it does not keep step with the rows of a matrix
	s.keys = s.keys[:0]
	for i := 0; i < len(x); i += stride {
		s.keys = append(s.keys, branchless.Magnitude(x[i]))
	}
	// The top k have about this many in the sample. The rank leaves four standard deviations to spare.
	expected := float64(k) / stride
	rank := int(expected+4*math.Sqrt(expected)) + 4
	if rank > len(s.keys) {
		return 0
	}
	threshold, _ := kthLargest(s.keys, rank)
	return threshold
}

// atLeast returns in dst the indices whose keys reach the floor.
func atLeast(dst []int32, x []float32, floor uint32) []int32 {
	n := 0
	for i, v := range x {
		dst[n] = int32(i)
		n += branchless.AtLeast(branchless.Magnitude(v), floor)
	}
	return dst[:n]
}

// kthLargest returns the k-th largest key, and how many of the k largest equal it.
//
// It is a radix selection, and overwrites keys. Each pass counts the keys by 11 of their 31 bits, from the
// top, finds the digit that the k-th has, and keeps only the keys with that digit. Those left at the end
// agree in every bit.
func kthLargest(keys []uint32, k int) (threshold uint32, ties int) {
	const digits = 1 << 11
	for _, shift := range [...]uint{20, 9, 0} {
		var counts [digits]int32
		for _, v := range keys {
			counts[(v>>shift)%digits]++
		}
		digit := uint32(digits - 1)
		for int(counts[digit]) < k {
			k -= int(counts[digit])
			digit--
		}
		n := 0
		for _, v := range keys {
			keys[n] = v
			n += branchless.Equal((v>>shift)%digits, digit)
		}
		keys = keys[:n]
	}
	return keys[0], k
}
