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

	alpha, beta []float64
	encoder     [][]float64
}

// NewBerrut returns the code for k ≥ 1 queries and n ≥ 2 workers.
func NewBerrut(k, n int) *Berrut {
	b := &Berrut{K: k, N: n}
	for j := range k {
		b.alpha = append(b.alpha, math.Cos(float64(2*j+1)*math.Pi/float64(2*k)))
	}
	for i := range n {
		b.beta = append(b.beta, math.Cos(float64(i)*math.Pi/float64(n-1)))
		b.encoder = append(b.encoder, interpolate(b.beta[i], b.alpha, func(j int) bool { return b.Coincide(j, i) }))
	}
	return b
}

// Coincide reports whether a worker gets a query unchanged. Floats could not tell.
func (b *Berrut) Coincide(query, worker int) bool { return 2*b.K*worker == (2*query+1)*(b.N-1) }

// interpolate returns the weight of each sorted node's value at z. Signs alternate by rank among the nodes given.
func interpolate(z float64, nodes []float64, isZ func(rank int) bool) []float64 {
	weights := make([]float64, len(nodes))
	for r, node := range nodes {
		if isZ(r) {
			clear(weights)
			weights[r] = 1
			return weights
		}
		weights[r] = float64(1-r%2*2) / (z - node)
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
	kept, outputs := len(workers)-count, len(answers[0])
	u, y := mat.NewDense(kept, b.K, nil), mat.NewDense(kept, outputs, nil)
	var qr mat.QR
	var fit, left mat.Dense
	residual = math.Inf(1)
	for sets := combin.NewCombinationGenerator(len(workers), count); sets.Next(); {
		set, row := sets.Combination(nil), 0
		for position, worker := range workers {
			if !slices.Contains(set, position) {
				u.SetRow(row, b.encoder[worker])
				y.SetRow(row, answers[position])
				row++
			}
		}
		misfit := math.MaxFloat64
		if qr.Factorize(u); qr.SolveTo(&fit, false, y) == nil {
			left.Mul(u, &fit)
			left.Sub(&left, y)
			misfit = min(misfit, math.Pow(mat.Norm(&left, 2), 2))
		}
		if misfit < residual || suspects == nil {
			suspects, residual = set, misfit
		}
	}
	return suspects, residual
}

// Combine returns Σ weights[i]·vectors[i].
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
