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
//
// For a directed graph it takes the second-largest singular value, and is 0 unless every node reaches every other.
// Either way, a round of averaging removes at least this share of the nodes' distance from their mean.
func (g *Graph) SpectralGap() float64 {
	if len(g.StrongComponents()) > 1 {
		return 0
	}
	if !g.directed {
		return gapOf(g.Nodes(), g.mix)
	}
	// The squares of the singular values of W are the eigenvalues of WᵀW, which is symmetric.
	mixed := make([]float64, g.Nodes())
	ofSquares := gapOf(g.Nodes(), func(dst, v []float64) {
		g.mix(mixed, v)
		g.mixTransposed(dst, mixed)
	})
	if ofSquares > 1-1e-12 { // the root would magnify a rounding error
		return 1
	}
	return 1 - math.Sqrt(1-ofSquares)
}

// gapOf returns the spectral gap of a symmetric matrix whose rows add up to 1, given how to multiply by it.
func gapOf(n int, multiply func(dst, v []float64)) float64 {
	// The extreme eigenvalues converge first, so stop when more steps no longer move the gap.
	l := newLanczos(n, multiply)
	gap := math.Inf(1)
	for checkAt := 32; !l.exhausted(); {
		l.step()
		if len(l.diagonal) < checkAt {
			continue
		}
		before := gap
		gap = 1 - l.spectralRadius()
		if before-gap < 1e-7*gap || checkAt > 2*n {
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
	multiply                func(dst, v []float64)
	previous, current, next []float64
	norm                    float64 // of current, before it was scaled to 1
	diagonal, offDiagonal   []float64
}

func newLanczos(n int, multiply func(dst, v []float64)) *lanczos {
	l := &lanczos{multiply: multiply, previous: make([]float64, n), current: make([]float64, n), next: make([]float64, n)}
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
	l.multiply(l.next, l.current)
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
	for i, list := range g.senders {
		dst[i] = v[i]
		for k, j := range list {
			dst[i] += g.senderWeight(i, k) * (v[j] - v[i])
		}
	}
}

// mixTransposed multiplies v by the transpose of the weight matrix.
func (g *Graph) mixTransposed(dst, v []float64) {
	copy(dst, v)
	for i, list := range g.senders {
		for k, j := range list {
			moved := g.senderWeight(i, k) * v[i]
			dst[i] -= moved
			dst[j] += moved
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
