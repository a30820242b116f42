package kernel

import "math"

// Exp returns e^x for x ≤ 0, to about 1e-12. Unlike math.Exp, which has assembly
// for some processors, it gives the same bits everywhere.
func Exp(x float64) float64 {
	if x < -700 {
		return 0
	}
	if math.IsNaN(x) {
		return x
	}
	halvings := math.Round(x * math.Log2E)
	r := x - float64(halvings*math.Ln2)
	sum := 1.0
	for n := 10.0; n > 0; n-- { // the Taylor series, by Horner's rule
		sum = 1 + float64(sum*(r/n))
	}
	return math.Ldexp(sum, int(halvings))
}
