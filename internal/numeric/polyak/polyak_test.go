package polyak

import (
	"math"
	"math/rand/v2"
	"testing"
)

// For one row x and the error e, the loss is e², the gradient is 2ex, and a step of the rate r leaves e·(1 − 2r|x|²).
func TestAStepIsShortenedExactlyIfItWouldRaiseTheLoss(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		rate := r.Float64()
		miss := r.NormFloat64()
		squaredRow := 4 * r.Float64()
		after := func(factor float64) float64 { return miss * (1 - 2*factor*rate*squaredRow) }

		factor := Factor(rate, miss*miss, 4*miss*miss*squaredRow)
		overshoots := math.Abs(after(1)) > math.Abs(miss)
		if overshoots && math.Abs(after(factor)) > 1e-12 || !overshoots && factor != 1 {
			t.Fatalf("rate %v, error %v, row %v: the factor %v leaves %v", rate, miss, squaredRow, factor, after(factor))
		}
	}
}

func TestDivergenceIsNotHidden(t *testing.T) {
	for _, c := range [][3]float64{{1, 1, 100}, {0.1, math.NaN(), 1}, {0.1, math.Inf(1), math.Inf(1)}, {0.1, 0, 0}} {
		if got := Factor(c[0], c[1], c[2]); got != 1 {
			t.Errorf("%v gives %v", c, got)
		}
	}
}
