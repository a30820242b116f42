// Package coding is the mathematics of coded training and inference: sequential gradient
// codes, and Berrut's rational interpolation. It does no I/O, and works in float64.
package coding

import (
	"fmt"
	"math"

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
	y [][]float64   // by age, then worker
	g [][][]float64 // by age, part and worker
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
	// Workers sit on a circle, a golden-ratio stride apart, so that no run of them is bunched up.
	stride, h := max(1, (382*n+500)/1000), float64(c.h())
	for gcd(stride, n) != 1 {
		stride++
	}
	angle := func(j int) float64 { return 2 * math.Pi * float64(j*stride%n) / float64(n) }
	c.x = table(c.h(), n, func(r, j int) float64 {
		sin, cos := math.Sincos((float64(r) - (h-1)/2) * angle(j))
		return cos + sin
	})
	c.y = table(t+1, n, func(age, j int) float64 {
		if age == 0 {
			return math.Cos((h+1)*(angle(j)+math.Pi)/2 + math.Pi/float64(2*n))
		}
		return float64(splitMix(uint64(age)<<32+uint64(j))>>11)/(1<<52) - 1
	})
	return c, c.solve()
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func splitMix(z uint64) uint64 {
	z += 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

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

// solve finds each part's coefficients: Y minus the mix of X's rows that makes them zero
// for the h workers who do not hold the part.
func (c *Code) solve() error {
	h := c.h()
	for _, y := range c.y {
		g := table(c.N, c.N, func(_, j int) float64 { return y[j] })
		for part := 0; part < c.N && h > 0; part++ {
			a, b := mat.NewDense(h, h, nil), mat.NewVecDense(h, nil)
			for k := range h {
				j := (part + 1 + k) % c.N
				for r := range h {
					a.Set(k, r, c.x[r][j])
				}
				b.SetVec(k, y[j])
			}
			var mix mat.VecDense
			if err := mix.SolveVec(a, b); err != nil {
				return fmt.Errorf("the code (%d, %d, %d) does not exist: %w", c.N, c.S, c.T, err)
			}
			for r := range h {
				floats.AddScaled(g[part], -mix.AtVec(r), c.x[r])
			}
			for k := range h {
				g[part][(part+1+k)%c.N] = 0
			}
		}
		c.g = append(c.g, g)
	}
	return nil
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
