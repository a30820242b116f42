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
		t.portable(m, dst, src, n)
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

func (t *Transform) portable(m matrix, dst, src *Lines, n int) {
	for g, at := range t.SrcGroups.offsets {
		from := int(at)
		to := int(t.DstGroups.offsets[g])
		for i := range t.Width {
			switch m {
			case evaluating:
				evaluate(dst, src, to+i, from+i, n)
			case combining:
				combine(dst, src, to+i, from+i, n)
			case spreading:
				spread(dst, src, to+i, from+i)
			}
		}
	}
}

// evaluate, combine and spread are the twins, for one place.

func evaluate(dst, src *Lines, to, from, n int) {
	dst[0][to] = src[0][from]
	for pair := range 2 {
		q := powers[4*pair:]
		sums := [2]float32{src[0][from], float32(q[0] * src[1][from])} // of the even and the odd powers
		for j := 2; j < n; j++ {
			sums[j%2] += float32(q[j-1] * src[j][from])
		}
		dst[1+2*pair][to] = sums[0] + sums[1]
		dst[2+2*pair][to] = sums[0] - sums[1]
	}
	dst[5][to] = src[n-1][from]
}

func combine(dst, src *Lines, to, from, n int) {
	// These are what the even and the odd outputs take from each pair of points.
	lows := [2]float32{src[1][from] + src[2][from], src[1][from] - src[2][from]}
	highs := [2]float32{src[3][from] + src[4][from], src[3][from] - src[4][from]}
	dst[0][to] = lows[0] + highs[0] + src[0][from]
	for j := 1; j < n; j++ {
		dst[j][to] = float32(powers[j-1]*lows[j%2]) + float32(powers[4+j-1]*highs[j%2])
	}
	dst[n-1][to] += src[5][from]
}

func spread(dst, src *Lines, to, from int) {
	d1, d2, d3, d4 := src[1][from], src[2][from], src[3][from], src[4][from]
	dst[0][to] = float32(lagrange[8]*d2) + d4 + src[0][from]
	for pair := range 2 {
		c := lagrange[4*pair:]
		odd := float32(c[0]*d1) + float32(c[2]*d3)
		even := float32(c[1]*d2) + float32(c[3]*d4)
		dst[1+2*pair][to] = even + odd
		dst[2+2*pair][to] = even - odd
	}
	dst[5][to] = float32(lagrange[8]*d3) + d1 + src[5][from]
}
