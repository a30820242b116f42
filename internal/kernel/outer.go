package kernel

// Outer is a sum of outer products, as a dense layer's weight gradient is:
//
//	c[m,n] = Σ_k a[k,m] · b[k,n]
//
// On amd64 it skips the terms in which a[k,m] is zero, which behind a ReLU are about half, and can take a step of SGD
// without storing c. Adding zero changes no sum, so it has the bits of [Product.Mul]. The one exception is a sum that
// has underflowed to −0, which a skipped term might have turned into +0. A weight moves by neither.
type Outer struct {
	rows, width int
	product     Product // for the most terms

	// These belong to the latest Set.
	a, b   []float32
	terms  int
	panels []float32 // b, or a packed copy; nil unless terms are skipped
	masks  []uint32  // for each group of terms and each row, a bit for each term that counts
}

// NewOuter returns an Outer for a result of this size, and up to maxTerms terms.
func NewOuter(rows, width, maxTerms int) *Outer {
	return &Outer{rows: rows, width: width, product: Product{
		CRows: Stride(width, rows),
		ARows: Stride(1, rows),
		ACols: Stride(rows, maxTerms),
		BRows: Stride(width, maxTerms),
		Width: width,
	}}
}

// Scratch returns how many floats Set needs.
func (o *Outer) Scratch() int { return len(o.product.BRows.offsets) * (o.width + 2*lanes) }

// Set takes the operands, which have a row for each term. They and the scratch must not change while it is in use.
func (o *Outer) Set(a, b, scratch []float32) {
	o.terms = len(a) / o.rows
	_ = o.product.BRows.offsets[o.terms-1] // there are from 1 to maxTerms
	o.a = a
	o.b = b[:o.terms*o.width]
	o.panels = nil
	if o.width >= minOuterWidth {
		o.pack(scratch[:o.Scratch()])
	}
}

// minOuterWidth is the least at which terms are skipped. A narrower row has too few sums to keep the processor busy.
const minOuterWidth = 56

// Mul fills c with whole rows of the result, from the row first on.
func (o *Outer) Mul(c []float32, first int) {
	rows := len(c) / o.width
	_ = o.product.CRows.offsets[first : first+rows : o.rows] // they all exist
	if o.panels != nil {
		o.mulSkipping(c, first, rows)
		return
	}
	p := o.product
	p.CRows = p.CRows.Take(rows)
	p.ARows = p.ARows.Take(rows)
	p.ACols = p.ACols.Take(o.terms)
	p.BRows = p.BRows.Take(o.terms)
	p.Mul(c, o.a[first:], o.b, nil)
}
