// Package softmax turns the outputs of a classifier into classes and probabilities.
package softmax

import (
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
)

// Best returns the class with the largest logit, the lowest of equals. It is 0 if there is a NaN.
func Best(z []float32) int { return max(0, slices.Index(z, slices.Max(z))) }

// Of sets p to the softmax of z/temperature, and returns the log of its normaliser,
// so that log p[i] = z[i]/temperature − that.
func Of(p []float64, z []float32, temperature float64) float64 {
	// Taking the peak from every exponent changes no ratio, and nothing can then overflow.
	peak := float64(slices.Max(z)) / temperature
	sum := 0.0
	for i, v := range z {
		p[i] = kernel.Exp(float64(v)/temperature - peak)
		sum += p[i]
	}
	for i := range z {
		p[i] /= sum
	}
	return peak + math.Log(sum)
}
