package kernel

// SplitPairs sets sums[k] = (x[2k] + x[2k+1])·gain and differences[k] = (x[2k] − x[2k+1])·gain:
// one level of the Haar transform. No two of the slices may overlap.
func SplitPairs(sums, differences, x []float32, gain float32) {
	differences, x = differences[:len(sums)], x[:2*len(sums)]
	n := vectorized(len(sums))
	if n > 0 {
		splitPairsAVX2(&sums[0], &differences[0], &x[0], n, gain)
	}
	for k := n; k < len(sums); k++ {
		sums[k], differences[k] = (x[2*k]+x[2*k+1])*gain, (x[2*k]-x[2*k+1])*gain
	}
}

// JoinPairs sets x[2k] = (sums[k] + differences[k])·gain and x[2k+1] = (sums[k] − differences[k])·gain.
func JoinPairs(x, sums, differences []float32, gain float32) {
	differences, x = differences[:len(sums)], x[:2*len(sums)]
	n := vectorized(len(sums))
	if n > 0 {
		joinPairsAVX2(&x[0], &sums[0], &differences[0], n, gain)
	}
	for k := n; k < len(sums); k++ {
		x[2*k], x[2*k+1] = (sums[k]+differences[k])*gain, (sums[k]-differences[k])*gain
	}
}
