package accountant

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

// The reference values were computed apart from this package, and are rounded to three decimals.
func TestEpsilonIsJustAboveTheTightValue(t *testing.T) {
	for _, row := range []struct {
		steps                      Steps
		noise, delta, renyi, tight float64
	}{
		{Steps{256. / 60000, 14063}, 1.1, 1e-5, 2.597, 2.382},
		{Steps{0.01, 1000}, 1, 1e-5, 2.108, 1.828},
		{Steps{0.05, 500}, 2, 1e-6, 3.104, 2.873},
	} {
		epsilon := row.steps.Epsilon(row.noise, row.delta)
		t.Logf("%+v: %.5f", row, epsilon)
		if epsilon < row.tight || epsilon > 1.003*row.tight {
			t.Errorf("%+v: ε is %v", row, epsilon)
		}
		if renyi := row.steps.renyiEpsilon(row.noise, row.delta); math.Abs(renyi-row.renyi) > 0.001 {
			t.Errorf("%+v: the Rényi bound is %v", row, renyi)
		}
	}
}

// gaussianDelta is the exact δ of a shift by so many deviations.
func gaussianDelta(shift, epsilon float64) float64 {
	cdf := distuv.UnitNormal.CDF
	return cdf(shift/2-epsilon/shift) - math.Exp(epsilon)*cdf(-shift/2-epsilon/shift)
}

func logUniform(r *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, r.Float64())
}

// Steps that take every sample are one Gaussian shift, and a single step is a mixture with one.
func TestEpsilonIsNeverBelowAClosedForm(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 40 {
		s := Steps{1, int(logUniform(r, 1, 2000))}
		shift := logUniform(r, 0.02, 4)
		if i%2 == 1 {
			s = Steps{logUniform(r, 0.05, 1), 1}
		}
		delta := logUniform(r, 1e-9, 1e-4)
		exact := func(epsilon float64) float64 {
			return s.Rate * gaussianDelta(shift, math.Log1p(math.Expm1(epsilon)/s.Rate))
		}
		epsilon := s.Epsilon(math.Sqrt(float64(s.Count))/shift, delta)
		if exact(epsilon) > delta || exact(0.99*epsilon) < delta {
			t.Errorf("%+v with a shift of %v: ε = %v has δ = %v, want %v", s, shift, epsilon, exact(epsilon), delta)
		}
	}
}

func TestNoiseMeetsItsBudgetWithLittleToSpare(t *testing.T) {
	for _, c := range []struct {
		steps          Steps
		epsilon, delta float64
	}{
		{Steps{128. / 3750, 1000}, 3, 1e-5},
		{Steps{1, 1}, 0.01, 1e-5},
		{Steps{0.2, 8}, 1000, 1e-5},
		{Steps{0.1, 100}, 1, 1e-20},
	} {
		noise, found := c.steps.Noise(c.epsilon, c.delta)
		if got := c.steps.Epsilon(noise, c.delta); !found || got > c.epsilon || got < 0.99*c.epsilon {
			t.Errorf("%+v: the noise %v gives ε = %v", c, noise, got)
		}
	}
	if noise, found := (Steps{1, 1e9}).Noise(1e-3, 1e-9); found {
		t.Errorf("a budget that is out of reach has the noise %v", noise)
	}
}
