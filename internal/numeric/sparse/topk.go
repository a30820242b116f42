// Package sparse selects the largest entries of a vector, and encodes parts of vectors for the wire.
package sparse

import (
	"math"
	"slices"
)

// Selector finds top-k sets. It keeps its scratch space from call to call; the zero value is ready.
type Selector struct{ keys []uint32 }

// key orders floats by magnitude.
func key(v float32) uint32 { return math.Float32bits(v) &^ (1 << 31) }

// TopK returns in dst, in rising order, the indices of the k entries of largest magnitude.
// Ties go to the lower index. k is from 1 to len(x).
func (s *Selector) TopK(dst []int32, x []float32, k int) []int32 {
	// One branch-free pass keeps what could be in the set, judged by a sample. The exact
	// threshold is then found among those few.
	dst = slices.Grow(dst[:0], len(x))[:len(x)]
	candidates := atLeast(dst, x, s.estimate(x, k))
	if len(candidates) < k {
		candidates = atLeast(dst, x, 0)
	}
	s.keys = slices.Grow(s.keys[:0], len(candidates))[:len(candidates)]
	for i, index := range candidates {
		s.keys[i] = key(x[index])
	}
	threshold, ties := kthLargest(s.keys, k)
	n := 0
	for _, index := range candidates {
		v := key(x[index])
		if v == threshold && ties > 0 {
			v, ties = v+1, ties-1
		}
		dst[n] = index
		n += int((threshold - v) >> 31)
	}
	return dst[:n]
}

// estimate returns a key that, very probably, a little over k entries reach.
func (s *Selector) estimate(x []float32, k int) uint32 {
	const stride = 61 // a prime, so that it does not keep step with the rows of a matrix
	s.keys = s.keys[:0]
	for i := 0; i < len(x); i += stride {
		s.keys = append(s.keys, key(x[i]))
	}
	expected := float64(k) / stride
	rank := int(expected+4*math.Sqrt(expected)) + 4
	if rank > len(s.keys) {
		return 0
	}
	threshold, _ := kthLargest(s.keys, rank)
	return threshold
}

func atLeast(dst []int32, x []float32, floor uint32) []int32 {
	n := 0
	for i, v := range x {
		dst[n] = int32(i)
		n += int((floor - 1 - key(v)) >> 31)
	}
	return dst[:n]
}

// kthLargest returns the k-th largest key, and how many of the k largest equal it.
// It is a radix selection, and overwrites keys.
func kthLargest(keys []uint32, k int) (threshold uint32, ties int) {
	const digits = 1 << 11
	for _, shift := range [...]uint{20, 9, 0} {
		var counts [digits]int32
		for _, v := range keys {
			counts[v>>shift%digits]++
		}
		digit := uint32(digits - 1)
		for ; int(counts[digit]) < k; digit-- {
			k -= int(counts[digit])
		}
		n := 0
		for _, v := range keys {
			keys[n] = v
			n += int(((v>>shift%digits ^ digit) - 1) >> 31)
		}
		keys = keys[:n]
	}
	return keys[0], k
}
