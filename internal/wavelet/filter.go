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
	low, high := t.low, t.high[:len(t.low)]
	for k := first; k < end; k++ {
		var sum, difference float32
		for j, l := range low {
			v := x[2*k+1-j]
			sum += float32(l * v)
			difference += float32(high[j] * v)
		}
		a[k], d[k] = sum, difference
	}
}

// splitEdge mirrors x about its ends, as often as it takes.
func (t *Transform) splitEdge(x []float32, k int) (sum, difference float32) {
	period := 2 * len(x)
	for j, l := range t.low {
		i := ((2*k+1-j)%period + period) % period
		v := x[min(i, period-1-i)]
		sum += float32(l * v)
		difference += float32(t.high[j] * v)
	}
	return sum, difference
}

// join inverts split, and cuts the result to the length of x.
func (t *Transform) join(x, a, d []float32) {
	m := 0
	if len(t.low) == 2 {
		m = len(x) / 2
		kernel.JoinPairs(x, a[:m], d[:m], t.low[0])
	}
	low, high := t.low, t.high[:len(t.low)]
	for ; 2*m < len(x); m++ {
		var even, odd float32
		for j := 1; j < len(low); j += 2 {
			sum, difference := a[m+j/2], d[m+j/2]
			even += float32(sum*low[j]) + float32(difference*high[j])
			odd += float32(sum*low[j-1]) + float32(difference*high[j-1])
		}
		if x[2*m] = even; 2*m+1 < len(x) {
			x[2*m+1] = odd
		}
	}
}
