package graph

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	lapack "gonum.org/v1/gonum/lapack/gonum"

	"github.com/starling-learn/starling/internal/numeric/rng"
)

// SpectralGap returns 1 minus the second-largest absolute eigenvalue of the weight matrix,
// to about six digits. The larger it is, the faster gossip mixes: it is 1 for the full
// graph and 0 for a disconnected one.
func (g *Graph) SpectralGap() float64 {
	if len(g.Components()) > 1 {
		return 0
	}
	// Lanczos iteration, on the vectors with mean zero, where the eigenvalue 1 is absent.
	// Lost orthogonality only repeats eigenvalues, so the extreme ones stay right.
	n, r := g.Nodes(), rng.New(0, "lanczos")
	previous, v, next := make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range v {
		v[i] = r.NormFloat64()
	}
	var diagonal, offDiagonal []float64
	gap, norm := math.Inf(1), normalise(v)
	for check := 32; norm > 1e-12; {
		g.mix(next, v)
		diagonal = append(diagonal, floats.Dot(next, v))
		floats.AddScaled(next, -diagonal[len(diagonal)-1], v)
		floats.AddScaled(next, -norm, previous)
		norm = normalise(next)
		offDiagonal = append(offDiagonal, norm)
		previous, v, next = v, next, previous
		if len(diagonal) == check {
			before := gap
			if gap = 1 - spectralRadius(diagonal, offDiagonal); before-gap < 1e-7*gap || check > 2*n {
				return gap
			}
			check += check / 2
		}
	}
	return 1 - spectralRadius(diagonal, offDiagonal)
}

// mix multiplies v by the weight matrix.
func (g *Graph) mix(dst, v []float64) {
	for i, list := range g.neighbours {
		dst[i] = v[i]
		for _, j := range list {
			dst[i] += g.edgeWeight(i, j) * (v[j] - v[i])
		}
	}
}

// normalise removes v's mean, scales it to length 1, and returns the length it had.
func normalise(v []float64) float64 {
	floats.AddConst(-floats.Sum(v)/float64(len(v)), v)
	norm := math.Sqrt(floats.Dot(v, v))
	if norm > 0 {
		floats.Scale(1/norm, v)
	}
	return norm
}

// spectralRadius returns the largest absolute eigenvalue of a symmetric tridiagonal matrix.
func spectralRadius(diagonal, offDiagonal []float64) float64 {
	values := slices.Clone(diagonal)
	lapack.Implementation{}.Dsterf(len(values), values, slices.Clone(offDiagonal))
	return floats.Norm(values, math.Inf(1))
}
