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
	// The extreme eigenvalues converge first, so stop when more steps no longer move the gap.
	l := newLanczos(g)
	gap := math.Inf(1)
	for checkAt := 32; !l.exhausted(); {
		l.step()
		if len(l.diagonal) < checkAt {
			continue
		}
		before := gap
		gap = 1 - l.spectralRadius()
		if before-gap < 1e-7*gap || checkAt > 2*g.Nodes() {
			return gap
		}
		checkAt += checkAt / 2
	}
	return 1 - l.spectralRadius()
}

// lanczos builds a tridiagonal matrix whose extreme eigenvalues approach those of the weight matrix.
//
// It works on the vectors with mean zero, where the eigenvalue 1 is absent, so the largest that it finds is
// the second. It keeps only three vectors: lost orthogonality only repeats eigenvalues, so the extreme ones stay right.
type lanczos struct {
	g                       *Graph
	previous, current, next []float64
	norm                    float64 // of current, before it was scaled to 1
	diagonal, offDiagonal   []float64
}

func newLanczos(g *Graph) *lanczos {
	n := g.Nodes()
	l := &lanczos{g: g, previous: make([]float64, n), current: make([]float64, n), next: make([]float64, n)}
	r := rng.New(0, "lanczos")
	for i := range l.current {
		l.current[i] = r.NormFloat64()
	}
	l.norm = normalise(l.current)
	return l
}

// exhausted reports that no new direction is left, so the eigenvalues are exact.
func (l *lanczos) exhausted() bool { return l.norm <= 1e-12 }

// step multiplies the current vector by the weights, and removes what lies along it and the previous one.
func (l *lanczos) step() {
	l.g.mix(l.next, l.current)
	along := floats.Dot(l.next, l.current)
	floats.AddScaled(l.next, -along, l.current)
	floats.AddScaled(l.next, -l.norm, l.previous)
	l.norm = normalise(l.next)
	l.diagonal = append(l.diagonal, along)
	l.offDiagonal = append(l.offDiagonal, l.norm)
	l.previous, l.current, l.next = l.current, l.next, l.previous
}

// spectralRadius returns the largest absolute eigenvalue of the tridiagonal matrix.
func (l *lanczos) spectralRadius() float64 {
	values := slices.Clone(l.diagonal)
	lapack.Implementation{}.Dsterf(len(values), values, slices.Clone(l.offDiagonal))
	return floats.Norm(values, math.Inf(1))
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
