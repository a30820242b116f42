// Package coding is the mathematics of coded training and inference: sequential gradient
// codes, and Berrut's rational interpolation. It does no I/O, and works in float64.
package coding

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// The range in which the codes are known to be well conditioned.
const (
	MaxWorkers = 16
	MaxDelay   = 4
)

// Code is a sequential gradient code for N workers. A slot's batch has N parts, and worker j
// holds parts j to j+S. If no T+1 consecutive slots lose more than (T+1)·S messages, each
// slot's sum of gradients is decoded at most T slots late. It is immutable.
type Code struct {
	N, S, T int

	x [][]float64   // h × N: what the unwanted terms are multiplied by
	y [][]float64   // by age, then worker: what a slot's sum is multiplied by
	g [][][]float64 // by age, part and worker: the coefficients of the messages
}

// h is the number of messages in a slot that only serve to cancel unwanted terms.
func (c *Code) h() int { return c.N - c.S - 1 }

// NewCode returns the code for n workers, s stragglers and a delay of t slots.
func NewCode(n, s, t int) (*Code, error) {
	switch {
	case n < 1 || n > MaxWorkers:
		return nil, fmt.Errorf("%d workers is out of range for gradient coding: 1 to %d", n, MaxWorkers)
	case s < 0 || s >= n:
		return nil, fmt.Errorf("coded.stragglers = %d is out of range for %d workers: 0 to %d", s, n, n-1)
	case t < 0 || t > MaxDelay:
		return nil, fmt.Errorf("coded.delay = %d is out of range: 0 to %d", t, MaxDelay)
	}
	c := &Code{N: n, S: s, T: t}
	// Workers sit on a circle, and X and the newest row of Y are sinusoids of their angles. Those are far
	// better conditioned than the powers of a Vandermonde matrix. The older rows of Y are fixed noise.
	stride := goldenStride(n)
	h := float64(c.h())
	angle := func(j int) float64 { return 2 * math.Pi * float64(j*stride%n) / float64(n) }
	c.x = table(c.h(), n, func(r, j int) float64 {
		sin, cos := math.Sincos((float64(r) - (h-1)/2) * angle(j))
		return cos + sin
	})
	c.y = table(t+1, n, func(age, j int) float64 {
		if age == 0 {
			return math.Cos((h+1)*(angle(j)+math.Pi)/2 + math.Pi/float64(2*n))
		}
		return noise(age, j)
	})
	return c, c.solve()
}

// goldenStride returns how many of n places on a circle lie between one worker and the next. It is near the
// golden section of n, so that no run of workers is bunched up, and prime to n, so that no two share a place.
func goldenStride(n int) int {
	stride := max(1, (382*n+500)/1000) // 0.382·n, rounded
	for gcd(stride, n) != 1 {
		stride++
	}
	return stride
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// noise returns a number in [−1, 1) that depends only on its arguments, from the top 53 bits of their hash.
func noise(age, worker int) float64 {
	hash := splitMix(uint64(age)<<32 + uint64(worker))
	return float64(hash>>11)/(1<<52) - 1
}

// splitMix is one step of the generator SplitMix64.
func splitMix(z uint64) uint64 {
	z += 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

// table returns a matrix as a slice of rows.
func table(rows, columns int, entry func(r, c int) float64) [][]float64 {
	t := make([][]float64, rows)
	for r := range t {
		t[r] = make([]float64, columns)
		for c := range t[r] {
			t[r][c] = entry(r, c)
		}
	}
	return t
}

// solve finds each part's coefficients, for every age.
func (c *Code) solve() error {
	for _, y := range c.y {
		g := make([][]float64, c.N)
		for part := range g {
			coefficients, err := c.coefficients(y, part)
			if err != nil {
				return fmt.Errorf("the code (%d, %d, %d) does not exist: %w", c.N, c.S, c.T, err)
			}
			g[part] = coefficients
		}
		c.g = append(c.g, g)
	}
	return nil
}

// coefficients returns a part's factor in each worker's message: y minus the mix of X's rows that makes it
// zero for the h workers who do not hold the part. Over all parts, a message is thus y times the sum of
// the gradients, plus h unwanted terms that are the same for every worker but for their factors in X.
func (c *Code) coefficients(y []float64, part int) ([]float64, error) {
	h := c.h()
	g := slices.Clone(y)
	if h == 0 {
		return g, nil
	}
	nonHolder := func(k int) int { return (part + 1 + k) % c.N }
	a := mat.NewDense(h, h, nil)
	b := mat.NewVecDense(h, nil)
	for k := range h {
		for r := range h {
			a.Set(k, r, c.x[r][nonHolder(k)])
		}
		b.SetVec(k, y[nonHolder(k)])
	}
	var mix mat.VecDense
	if err := mix.SolveVec(a, b); err != nil {
		return nil, err
	}
	for r := range h {
		floats.AddScaled(g, -mix.AtVec(r), c.x[r])
	}
	for k := range h {
		g[nonHolder(k)] = 0 // exactly, where rounding has left a trace
	}
	return g, nil
}

// Parts lists the parts that a worker holds.
func (c *Code) Parts(worker int) []int {
	parts := make([]int, c.S+1)
	for i := range parts {
		parts[i] = (worker + i) % c.N
	}
	return parts
}

// Coefficient returns the factor, in a worker's message, of a part's gradient from age slots ago.
// A message sums over the open block only. Leaving decoded slots in it for the master to
// subtract is exact on paper, but feeds rounding errors back until they swamp the result.
func (c *Code) Coefficient(age, part, worker int) float64 { return c.g[age][part][worker] }
