package kernel

import "math"

// Exp returns e^x for x ≤ 0, to about 1e-12. Unlike math.Exp, which has assembly
// for some processors, it gives the same bits everywhere.
func Exp(x float64) float64 {
	if x < -700 { // below 1e-304, near the smallest normal float64
		return 0
	}
	if math.IsNaN(x) {
		return x
	}
	// e^x = 2^k · e^r, where |r| ≤ ln(2)/2 is small enough for ten terms of the series.
	k := math.Round(x * math.Log2E)
	r := x - float64(k*math.Ln2)
	sum := 1.0
	for n := 10.0; n > 0; n-- { // the Taylor series, by Horner's rule
		sum = 1 + float64(sum*(r/n))
	}
	return sum * powerOfTwo(int(k))
}

// powerOfTwo is math.Ldexp(1, k) for k from −1022 to 1023, without its special cases.
func powerOfTwo(k int) float64 { return math.Float64frombits(uint64(k+1023) << 52) }
