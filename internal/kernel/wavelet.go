package kernel

// SplitPairs sets sums[k] = (x[2k] + x[2k+1])·gain and differences[k] = (x[2k] − x[2k+1])·gain:
// one level of the Haar transform. No two of the slices may overlap.
func SplitPairs(sums, differences, x []float32, gain float32) {
	differences = differences[:len(sums)]
	x = x[:2*len(sums)]
	n := vectorized(len(sums))
	if n > 0 {
		splitPairsSIMD(&sums[0], &differences[0], &x[0], n, gain)
	}
	for k := n; k < len(sums); k++ {
		even, odd := x[2*k], x[2*k+1]
		sums[k] = (even + odd) * gain
		differences[k] = (even - odd) * gain
	}
}

// JoinPairs sets x[2k] = (sums[k] + differences[k])·gain and x[2k+1] = (sums[k] − differences[k])·gain.
func JoinPairs(x, sums, differences []float32, gain float32) {
	differences = differences[:len(sums)]
	x = x[:2*len(sums)]
	n := vectorized(len(sums))
	if n > 0 {
		joinPairsSIMD(&x[0], &sums[0], &differences[0], n, gain)
	}
	for k := n; k < len(sums); k++ {
		sum, difference := sums[k], differences[k]
		x[2*k] = (sum + difference) * gain
		x[2*k+1] = (sum - difference) * gain
	}
}

// Split runs a pair of filters of one even length L over x, at every second place:
//
//	a[k] = Σ_j low[j]·x[2k+L−1−j]
//
// and d likewise with high. No two of the slices may overlap.
func Split(a, d, x, low, high []float32) {
	if len(a) == 0 {
		return
	}
	d = d[:len(a)]
	x = x[:2*len(a)+len(low)-2]
	high = high[:len(low)]
	n := vectorized(len(a))
	if n > 0 {
		splitSIMD(&a[0], &d[0], &x[0], &low[0], &high[0], n, len(low)/2)
	}
	for k := n; k < len(a); k++ {
		var sum, difference float32
		for j, l := range low {
			v := x[2*k+len(low)-1-j]
			sum += float32(l * v)
			difference += float32(high[j] * v)
		}
		a[k] = sum
		d[k] = difference
	}
}

// Join is Split's transpose. x may have an odd length.
//
//	x[2k]   = Σ_j a[k+j]·low[2j+1] + d[k+j]·high[2j+1]
//	x[2k+1] = Σ_j a[k+j]·low[2j]   + d[k+j]·high[2j]
func Join(x, a, d, low, high []float32) {
	if len(x) == 0 {
		return
	}
	a = a[:(len(x)+1)/2+len(low)/2-1]
	d = d[:len(a)]
	high = high[:len(low)]
	n := vectorized(len(x) / 2)
	if n > 0 {
		joinSIMD(&x[0], &a[0], &d[0], &low[0], &high[0], n, len(low)/2)
	}
	for k := n; 2*k < len(x); k++ {
		var even, odd float32
		for j := 1; j < len(low); j += 2 {
			sum, difference := a[k+j/2], d[k+j/2]
			even += float32(sum*low[j]) + float32(difference*high[j])
			odd += float32(sum*low[j-1]) + float32(difference*high[j-1])
		}
		x[2*k] = even
		if 2*k+1 < len(x) {
			x[2*k+1] = odd
		}
	}
}
