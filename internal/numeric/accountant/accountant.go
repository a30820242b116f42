// Package accountant says what privacy a run of noisy steps has, and what noise a budget needs.
//
// A step takes each sample with some chance, and adds Gaussian noise to the sum of contributions whose norm is at most 1.
// Two data sets are neighbours if one has a sample more. Every ε here is an upper bound.
package accountant

import "math"

// Steps is a run of equal steps.
type Steps struct {
	Rate  float64 // the chance that a step takes a sample, in (0, 1]
	Count int
}

// MaxNoise is the most that Noise gives.
const MaxNoise = 1e6

// Epsilon returns the ε of the steps at a δ, given the noise's deviation. It is usually within 0.2% of the
// tight value. Where floats cannot resolve that, it is the looser bound from Rényi divergences.
func (s Steps) Epsilon(noise, delta float64) float64 {
	if s.Count == 0 {
		return 0
	}
	return min(s.lossEpsilon(noise, delta), s.renyiEpsilon(noise, delta))
}

// Noise returns a deviation of four digits whose Epsilon is within a budget, and close to it.
// It reports false if even MaxNoise is too little.
func (s Steps) Noise(epsilon, delta float64) (noise float64, found bool) {
	const leastNoise, tolerance, tries = 1e-3, 2e-4, 60
	// On logarithmic scales ε falls almost in a line, so secants find the root in a few tries. Bisection catches the rest.
	excess := func(logNoise float64) float64 { return math.Log(s.Epsilon(math.Exp(logNoise), delta) / epsilon) }
	low, high := math.Log(leastNoise), math.Log(MaxNoise)
	x := math.Log(min(MaxNoise, 0.7+4*s.Rate*math.Sqrt(float64(s.Count))/epsilon))
	y := excess(x)
	slope := -1.5
	for try := 0; try < tries && math.Abs(y) > tolerance && high-low > tolerance; try++ {
		if y > 0 {
			low = x
		} else {
			high = x
		}
		next := x - y/slope
		if !(next > low && next < high) {
			next = (low + high) / 2
		}
		nextY := excess(next)
		slope = (nextY - y) / (next - x)
		x = next
		y = nextY
	}
	// The search only proposes. What is returned has passed this test.
	noise = roundUp(math.Exp(x))
	for growth := 1e-6; noise <= MaxNoise; growth *= 4 {
		if s.Epsilon(noise, delta) <= epsilon {
			return noise, true
		}
		noise = roundUp(noise * (1 + growth))
	}
	return 0, false
}

// roundUp keeps four digits.
func roundUp(x float64) float64 {
	decimals := 3 - int(math.Floor(math.Log10(x)))
	if decimals < 0 {
		return math.Ceil(x)
	}
	return math.Ceil(x*math.Pow10(decimals)) / math.Pow10(decimals)
}
