package coding

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"
)

// Berrut codes K queries for N workers that all run the same model, as in ApproxIFER. The
// queries are the values of a rational function at K points, and each worker gets its value
// at another. The answers are approximate even for a linear model. It is immutable.
type Berrut struct {
	K, N int

	alpha   []float64   // the queries' points: Chebyshev's of the first kind
	beta    []float64   // the workers' points: Chebyshev's of the second kind
	encoder [][]float64 // by worker, then query
}

// NewBerrut returns the code for k ≥ 1 queries and n ≥ 2 workers.
func NewBerrut(k, n int) *Berrut {
	b := &Berrut{K: k, N: n}
	for j := range k {
		b.alpha = append(b.alpha, math.Cos(float64(2*j+1)*math.Pi/float64(2*k)))
	}
	for i := range n {
		b.beta = append(b.beta, math.Cos(float64(i)*math.Pi/float64(n-1)))
		weights := interpolate(b.beta[i], b.alpha, func(j int) bool { return b.Coincide(j, i) })
		b.encoder = append(b.encoder, weights)
	}
	return b
}

// Coincide reports whether a worker gets a query unchanged, because their points are the same. It compares
// the points' angles in whole numbers, as rounded cosines could not tell.
func (b *Berrut) Coincide(query, worker int) bool { return 2*b.K*worker == (2*query+1)*(b.N-1) }

// interpolate returns the weight of each sorted node's value at z, which is ±1/(z − node) scaled to a sum of 1.
// Signs alternate by rank among the nodes given. That keeps the sum from being zero, whichever nodes are missing.
func interpolate(z float64, nodes []float64, isZ func(rank int) bool) []float64 {
	weights := make([]float64, len(nodes))
	for r, node := range nodes {
		if isZ(r) {
			clear(weights)
			weights[r] = 1
			return weights
		}
		weights[r] = 1 / (z - node)
		if r%2 == 1 {
			weights[r] = -weights[r]
		}
	}
	floats.Scale(1/floats.Sum(weights), weights)
	return weights
}

// Encoder returns the weight of each query in what a worker gets.
func (b *Berrut) Encoder(worker int) []float64 { return b.encoder[worker] }

// Decoder returns the weight of each listed worker's answer in a query's estimate. The workers are in rising order.
func (b *Berrut) Decoder(query int, workers []int) []float64 {
	nodes := make([]float64, len(workers))
	for r, i := range workers {
		nodes[r] = b.beta[i]
	}
	return interpolate(b.alpha[query], nodes, func(r int) bool { return b.Coincide(query, workers[r]) })
}

// Locate returns the positions, among the listed workers, of the count answers that are likeliest to
// be wrong, and the squared residual without them. It leaves out each set of that size in turn,
// and fits the rest as if the model were linear. It always names count, even if all are honest.
func (b *Berrut) Locate(workers []int, answers [][]float64, count int) (suspects []int, residual float64) {
	kept := len(workers) - count
	u := mat.NewDense(kept, b.K, nil)
	y := mat.NewDense(kept, len(answers[0]), nil)
	var fit leastSquares
	residual = math.Inf(1)
	sets := combin.NewCombinationGenerator(len(workers), count)
	for sets.Next() {
		set := sets.Combination(nil)
		row := 0
		for position, worker := range workers {
			if !slices.Contains(set, position) {
				u.SetRow(row, b.encoder[worker])
				y.SetRow(row, answers[position])
				row++
			}
		}
		misfit := fit.residual(u, y)
		if misfit < residual || suspects == nil {
			suspects = set
			residual = misfit
		}
	}
	return suspects, residual
}

// leastSquares keeps its matrices from one fit to the next, which must be of the same size.
type leastSquares struct {
	qr             mat.QR
	solution, left mat.Dense
}

// residual returns the least |u·s − y|² over all s, or the largest float if u is singular.
func (l *leastSquares) residual(u, y *mat.Dense) float64 {
	l.qr.Factorize(u)
	if err := l.qr.SolveTo(&l.solution, false, y); err != nil {
		return math.MaxFloat64
	}
	l.left.Mul(u, &l.solution)
	l.left.Sub(&l.left, y)
	return min(math.MaxFloat64, math.Pow(mat.Norm(&l.left, 2), 2))
}

// Combine returns Σ weights[i]·vectors[i], summed in float64 and in order of i.
func Combine[T float32 | float64](weights []float64, vectors [][]T) []T {
	sum := make([]T, len(vectors[0]))
	for at := range sum {
		total := 0.0
		for i, w := range weights {
			total += w * float64(vectors[i][at])
		}
		sum[at] = T(total)
	}
	return sum
}
