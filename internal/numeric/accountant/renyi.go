package accountant

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// renyiEpsilon returns the best ε that a Rényi divergence of a whole order gives. Those add up over steps.
func (s Steps) renyiEpsilon(noise, delta float64) float64 {
	const highestOrder = 512
	best := math.Inf(1)
	for order := 2; order <= highestOrder; order += 1 + order/16 {
		a := float64(order)
		divergence := float64(s.Count) * logMoment(s.Rate, noise, order) / (a - 1)
		best = min(best, divergence+math.Log1p(-1/a)-math.Log(delta*a)/(a-1))
	}
	return max(0, best)
}

// logMoment returns log Σ C(order, k)·q^k·(1 − q)^(order − k)·exp((k² − k)/2σ²), the moment of a step's likelihood ratio.
func logMoment(q, noise float64, order int) float64 {
	gaussian := func(k float64) float64 { return (k*k - k) / (2 * noise * noise) }
	a := float64(order)
	if q == 1 {
		return gaussian(a)
	}
	terms := make([]float64, order+1)
	logWeight := a * math.Log1p(-q)
	for i := range terms {
		k := float64(i)
		terms[i] = logWeight + gaussian(k)
		logWeight += math.Log((a - k) / (k + 1) * q / (1 - q))
	}
	return floats.LogSumExp(terms)
}
