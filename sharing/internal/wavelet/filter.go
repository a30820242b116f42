package wavelet

import "github.com/starling-learn/starling/internal/kernel"

// Products are converted explicitly, so that no compiler fuses them and every processor gives the same bits.

// split computes one level: a[k] = Σ_j low[j]·x[2k+1−j], and d likewise with high.
func (t *Transform) split(a, d, x []float32) {
	// Between first and end, the filter stays within x.
	first := min(len(t.low)/2-1, len(a))
	end := max(first, len(x)/2)
	for k := range first {
		a[k], d[k] = t.splitEdge(x, k)
	}
	for k := end; k < len(a); k++ {
		a[k], d[k] = t.splitEdge(x, k)
	}
	if len(t.low) == 2 {
		kernel.SplitPairs(a[:end], d[:end], x, t.low[0])
		return
	}
	if first < end {
		kernel.Split(a[first:end], d[first:end], x, t.low, t.high)
	}
}

// splitEdge computes a[k] and d[k] where the filter reaches past an end of x.
func (t *Transform) splitEdge(x []float32, k int) (sum, difference float32) {
	for j, l := range t.low {
		v := x[mirror(2*k+1-j, len(x))]
		sum += float32(l * v)
		difference += float32(t.high[j] * v)
	}
	return sum, difference
}

// mirror returns the index that i stands for when a signal of length n is reflected about its ends, as
// often as it takes. The reflected signal repeats every 2n values.
func mirror(i, n int) int {
	period := 2 * n
	i = (i%period + period) % period
	return min(i, period-1-i)
}

// join inverts split, and cuts the result to the length of x.
func (t *Transform) join(x, a, d []float32) {
	pairs := 0 // that Haar's faster kernel has done
	if len(t.low) == 2 {
		pairs = len(x) / 2
		kernel.JoinPairs(x, a[:pairs], d[:pairs], t.low[0])
	}
	kernel.Join(x[2*pairs:], a[pairs:], d[pairs:], t.low, t.high)
}
