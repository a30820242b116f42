// Package attack is what the simulated liars of faults.liars send, for studies. docs/robust.md defines each attack.
// A lie follows from the seed and the vectors alone, so a run with liars repeats and resumes as any other does.
package attack

import (
	"math"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// The values of faults.attack that a mode must tell from the rest.
const (
	// Sly needs View.Distance.
	Sly = "sly"
	// Alie needs View.Honest.
	Alie = "alie"
	// Labels is done by Attack.Assign, and changes nothing that is sent.
	Labels = "labels"
)

const (
	noiseDeviation = 0.1
	reverseFactor  = 10
	alieDeviations = 1.5
)

// View is what a liar knows in a round. The vectors are of the trainable parameters.
type View struct {
	Node, Round int
	// Start is the model that the round's training began with.
	Start []float32
	// Distance is how far the honest models usually are from one another's centre.
	Distance float64
	// Honest has the round's honest models that it can see, and at least one.
	Honest [][]float32
}

// Lie replaces a liar's trained parameters by what it sends. That is always finite.
func (a *Attack) Lie(x []float32, v View) {
	switch a.Kind {
	case "flip":
		kernel.AddScaled(x, x, -2)
	case "noise":
		r := rng.New(a.seed, "lie", v.Node, v.Round)
		for i := range x {
			x[i] += float32(noiseDeviation * r.NormFloat64())
		}
	case "reverse":
		for i, start := range v.Start {
			x[i] = start - float32(reverseFactor*(x[i]-start))
		}
	case "anchor":
		copy(x, a.initial)
	case Sly:
		if whole := aggregate.Distances(x, [][]float32{a.initial})[0]; whole > 0 {
			aggregate.Average(x, [][]float32{a.initial}, []float32{float32(min(1, v.Distance/whole))})
		}
	case Alie:
		belowMean(x, v.Honest)
	}
	if !kernel.Finite(x) {
		copy(x, a.initial)
	}
}

// LieWhole is Lie for a whole model, whose statistics stay honest. So is v.Start here.
func (a *Attack) LieWhole(model []float32, v View) {
	x := flat.Gather(nil, model, a.trainable)
	v.Start = flat.Gather(nil, v.Start, a.trainable)
	a.Lie(x, v)
	flat.Scatter(model, x, a.trainable)
}

// belowMean sets each entry to the vectors' mean there, less alieDeviations times their standard deviation.
func belowMean(dst []float32, vectors [][]float32) {
	n := float64(len(vectors))
	for i := range dst {
		var mean, squares float64
		for _, vector := range vectors {
			mean += float64(vector[i])
		}
		mean /= n
		for _, vector := range vectors {
			difference := float64(vector[i]) - mean
			squares += float64(difference * difference) // the conversion keeps the two from being fused
		}
		dst[i] = float32(mean - float64(alieDeviations*math.Sqrt(squares/n)))
	}
}
