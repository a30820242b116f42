package kernel

// Product describes a matrix product whose operands are addressed through offset
// tables. That one shape covers dense layers and convolutions, forward and
// backward, without copying patches out of an image or packing a weight matrix.
type Product struct {
	CRows, ARows Index // one entry per row of the result
	ACols, BRows Index // one entry per term of the sum; not empty
	Width        int   // columns of the result, contiguous in b and c
}

// FastWidth returns the width at which a product of so many columns takes the least time. It is at most the next
// multiple of 8. On AVX2, one wide tile with idle columns beats two narrow ones.
func FastWidth(columns int) int {
	if active == AVX2 && columns%(2*lanes) > lanes {
		return columns - columns%(2*lanes) + 2*lanes
	}
	return columns
}

// start says what a sum begins from. The assembly knows these values.
type start int

const (
	fromZero start = iota
	fromBias
	fromResult
)

// Mul computes, for every row m and column n,
//
//	c[CRows[m]+n] = bias[n] + Σ_k a[ARows[m]+ACols[k]] · b[BRows[k]+n]
//
// adding the terms in order of k. A nil bias counts as zero.
func (p *Product) Mul(c, a, b, bias []float32) {
	if bias == nil {
		p.run(c, a, b, c, fromZero) // c stands in for a bias that is never read
		return
	}
	p.run(c, a, b, bias[:p.Width], fromBias)
}

// MulAdd is Mul with each sum starting from the value already in c.
func (p *Product) MulAdd(c, a, b []float32) { p.run(c, a, b, c, fromResult) }

// run checks the bounds once for the whole product: no sum of offsets is above the sum of the largest ones.
func (p *Product) run(c, a, b, bias []float32, from start) {
	if len(p.CRows.offsets) != len(p.ARows.offsets) || len(p.ACols.offsets) != len(p.BRows.offsets) {
		panic("kernel: a product's tables differ in length")
	}
	if len(p.CRows.offsets) == 0 || p.Width == 0 {
		return
	}
	_ = c[p.CRows.last()+p.Width-1]
	_ = a[p.ARows.last()+p.ACols.last()]
	_ = b[p.BRows.last()+p.Width-1]
	if active == Portable {
		p.portable(c, a, b, bias, from)
		return
	}
	p.tiled(c, a, b, bias, from)
}

// portable is the product's twin. It adds four terms for each pass over a
// row of the result, from left to right, which gives the bits of adding them one by one.
func (p *Product) portable(c, a, b, bias []float32, from start) {
	cols, rows := p.ACols.offsets, p.BRows.offsets
	for m, at := range p.CRows.offsets {
		sum := c[at:][:p.Width]
		row := a[p.ARows.offsets[m]:]
		switch from {
		case fromZero:
			clear(sum)
		case fromBias:
			copy(sum, bias)
		case fromResult:
		}
		k := 0
		for ; k+4 <= len(cols); k += 4 {
			a0, a1, a2, a3 := row[cols[k]], row[cols[k+1]], row[cols[k+2]], row[cols[k+3]]
			b0 := b[rows[k]:][:len(sum)]
			b1 := b[rows[k+1]:][:len(sum)]
			b2 := b[rows[k+2]:][:len(sum)]
			b3 := b[rows[k+3]:][:len(sum)]
			for n, s := range sum {
				sum[n] = s + float32(a0*b0[n]) + float32(a1*b1[n]) + float32(a2*b2[n]) + float32(a3*b3[n])
			}
		}
		for ; k < len(cols); k++ {
			a0 := row[cols[k]]
			b0 := b[rows[k]:][:len(sum)]
			for n := range sum {
				sum[n] += float32(a0 * b0[n])
			}
		}
	}
}
