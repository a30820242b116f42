package kernel

import "math"

// Winograd's algorithm convolves by multiplying polynomials at a few points. With six points, a filter g of r
// taps and six inputs d give 7−r outputs for six multiplications, where ⊙ multiplies point by point:
//
//	Σ_j g[j]·d[i+j] = Combine(Evaluate(g) ⊙ Spread(d))[i]
//
// The points are 0, ±1/√2, ±√2 and ∞. They lose less precision than the usual whole numbers, as their powers are
// nearer to 1. Each pair ±q shares its work: the even powers add the same to both, and the odd ones the opposite.

// Points is the number of points, and so the most lines that a transform reads or writes.
const Points = 6

// Lines holds the inputs or the outputs of a transform.
type Lines = [Points][]float32

// Transform applies one of the algorithm's small matrices at many places. For each group g and each i below
// Width, the inputs are src[line][SrcGroups[g]+i] and the outputs dst[line][DstGroups[g]+i].
// No output may overlap an input.
type Transform struct {
	DstGroups, SrcGroups Index
	Width                int
}

// factors has four numbers for each pair of points, and is padded to whole NEON registers.
type factors [12]float32

const (
	lowPoint  = 1 / math.Sqrt2
	highPoint = math.Sqrt2
)

var (
	// powers has q, q², q³ and q⁴.
	powers = factors{lowPoint, 0.5, lowPoint / 2, 0.25, highPoint, 2, 2 * highPoint, 4}
	// lagrange has the coefficients of x to x⁴ in the polynomial that is 1 at q, and 0 at the other finite points.
	// The last number is the middle coefficient of 1 − 2.5x² + x⁴, which is that polynomial for the point 0.
	lagrange = factors{
		lowPoint * 4 / 3, 4.0 / 3, -lowPoint * 2 / 3, -2.0 / 3,
		-highPoint / 12, -1.0 / 12, highPoint / 6, 1.0 / 6,
		-2.5,
	}
)

// Evaluate turns the n coefficients of a polynomial, 2 to 5 of them, into its values at the points.
func (t *Transform) Evaluate(dst, src *Lines, n int) { t.run(evaluating, dst, src, Points, n) }

// Combine is the transpose of Evaluate. It turns values at the points into n outputs, 2 to 5 of them.
func (t *Transform) Combine(dst, src *Lines, n int) { t.run(combining, dst, src, n, Points) }

// Spread is the transpose of interpolation. It turns six inputs into a value for each point.
func (t *Transform) Spread(dst, src *Lines) { t.run(spreading, dst, src, Points, Points) }

// matrix names a transform.
type matrix int

const (
	evaluating matrix = iota
	combining
	spreading
)

func (t *Transform) run(m matrix, dst, src *Lines, outputs, inputs int) {
	n := min(outputs, inputs)
	if len(t.DstGroups.offsets) != len(t.SrcGroups.offsets) || n < 2 || (n == Points) != (m == spreading) {
		panic("kernel: a transform's tables or lines do not match")
	}
	dstEnd := t.DstGroups.last() + t.Width - 1
	for i := range dst[:outputs] {
		_ = dst[i][dstEnd]
	}
	srcEnd := t.SrcGroups.last() + t.Width - 1
	for i := range src[:inputs] {
		_ = src[i][srcEnd]
	}
	if !wide(t.Width) {
		t.portable(m, dst[:outputs], src[:inputs])
		return
	}
	vector := lanes
	if useZMM(t.Width) {
		vector = 2 * lanes
	}
	ragged := t.Width & (vector - 1) // Width % vector, without a division
	t.vectors(m, dst, src, n, 0, t.Width-ragged)
	if ragged > 0 {
		t.vectors(m, dst, src, n, t.Width-vector, vector)
	}
}

// vectors transforms the columns of each group from first on. The width is whole vectors.
func (t *Transform) vectors(m matrix, dst, src *Lines, n, first, width int) {
	dstGroups := &t.DstGroups.offsets[0]
	srcGroups := &t.SrcGroups.offsets[0]
	groups := len(t.SrcGroups.offsets)
	switch m {
	case evaluating:
		evaluateSIMD(dst, src, dstGroups, srcGroups, &powers[0], groups, first, width, n, useZMM(width))
	case combining:
		combineSIMD(dst, src, dstGroups, srcGroups, &powers[0], groups, first, width, n, useZMM(width))
	case spreading:
		spreadSIMD(dst, src, dstGroups, srcGroups, &lagrange[0], groups, first, width, useZMM(width))
	}
}

func (t *Transform) portable(m matrix, dst, src [][]float32) {
	var y, x Lines
	for g, from := range t.SrcGroups.offsets {
		for i, line := range src {
			x[i] = line[from:][:t.Width]
		}
		for i, line := range dst {
			y[i] = line[t.DstGroups.offsets[g]:][:t.Width]
		}
		switch m {
		case evaluating:
			evaluate(&y, &x, len(src))
		case combining:
			combine(&y, &x, len(dst))
		case spreading:
			spread(&y, &x)
		}
	}
}

// evaluate, combine and spread are the twins, for one group.

func evaluate(y, x *Lines, n int) {
	copy(y[0], x[0])
	copy(y[5], x[n-1])
	x1, x2, x3, x4 := x[1], x[2], x[3], x[4]
	for pair := range 2 {
		q := [4]float32(powers[4*pair:])
		plus, minus := y[1+2*pair], y[2+2*pair]
		for i, even := range x[0] {
			odd := float32(q[0] * x1[i])
			if n > 2 {
				even += float32(q[1] * x2[i])
			}
			if n > 3 {
				odd += float32(q[2] * x3[i])
			}
			if n > 4 {
				even += float32(q[3] * x4[i])
			}
			plus[i] = even + odd
			minus[i] = even - odd
		}
	}
}

func combine(y, x *Lines, n int) {
	x1, x2, x3, x4 := x[1], x[2], x[3], x[4]
	for i, x0 := range x[0] {
		y[0][i] = (x1[i] + x2[i]) + (x3[i] + x4[i]) + x0
	}
	for j := 1; j < n; j++ {
		low, high := powers[j-1], powers[4+j-1]
		out := y[j]
		if j%2 == 0 {
			for i := range out {
				out[i] = float32(low*(x1[i]+x2[i])) + float32(high*(x3[i]+x4[i]))
			}
			continue
		}
		for i := range out {
			out[i] = float32(low*(x1[i]-x2[i])) + float32(high*(x3[i]-x4[i]))
		}
	}
	Add(y[n-1], y[n-1], x[5])
}

func spread(y, x *Lines) {
	x0, x1, x2, x3, x4, x5 := x[0], x[1], x[2], x[3], x[4], x[5]
	first, last := y[0], y[5]
	for i := range x0 {
		first[i] = float32(lagrange[8]*x2[i]) + x4[i] + x0[i]
		last[i] = float32(lagrange[8]*x3[i]) + x1[i] + x5[i]
	}
	for pair := range 2 {
		c := [4]float32(lagrange[4*pair:])
		plus, minus := y[1+2*pair], y[2+2*pair]
		for i := range x0 {
			odd := float32(c[0]*x1[i]) + float32(c[2]*x3[i])
			even := float32(c[1]*x2[i]) + float32(c[3]*x4[i])
			plus[i] = even + odd
			minus[i] = even - odd
		}
	}
}
