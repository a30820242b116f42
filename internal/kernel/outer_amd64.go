//go:build !purego

package kernel

import "slices"

// The columns are divided into panels. One row of a panel fills the registers, so each row can have its own
// terms. A group of terms of one panel of b stays in the first-level cache while the rows go by.
const (
	minPanel, maxPanel = 7, 14 // vectors
	groupTerms         = 32    // the bits of a mask
	outerStrip         = 256   // rows in one call, as the scheduler cannot preempt assembly
)

// What becomes of a row's sums. The assembly knows these values.
const (
	storeSums = iota
	addToResult
	descend
	decayAndDescend
)

// panel is some columns of the result. Its last vector is moved left to end with them.
type panel struct{ from, columns, vectors int }

// lanes returns the length of a vector, which is 16 only if a panel of those can be filled.
func (o *Outer) lanes() int {
	if active == AVX512 && o.width >= minPanel*2*lanes {
		return 2 * lanes
	}
	return lanes
}

// eachPanel divides the columns as evenly as it can.
func (o *Outer) eachPanel(yield func(panel) bool) {
	size := o.lanes()
	vectors := (o.width + size - 1) / size
	from := 0
	for left := (vectors + maxPanel - 1) / maxPanel; left > 0; left-- {
		share := vectors / left
		if !yield(panel{from: from, columns: min(share*size, o.width-from), vectors: share}) {
			return
		}
		vectors -= share
		from += share * size
	}
}

// inPlace reports whether b can be read where it lies. Its rows must be whole vectors,
// and not so round a number of them that a panel's rows compete for the same places in the cache.
func (o *Outer) inPlace() bool { return o.width%o.lanes() == 0 && o.width%256 != 0 }

// locate returns where a panel starts in o.panels, and the distance between its rows.
func (o *Outer) locate(p panel) (start, stride int) {
	if o.inPlace() {
		return p.from, o.width
	}
	return p.from * o.terms, p.vectors * o.lanes()
}

// pack makes b ready to be read by panels, and finds the terms that count.
func (o *Outer) pack(scratch []float32) {
	if active == Portable {
		return
	}
	o.panels = o.b
	if !o.inPlace() {
		o.panels = scratch
		o.copyPanels()
	}
	o.findTerms()
}

// copyPanels makes each panel contiguous, and its rows whole vectors.
func (o *Outer) copyPanels() {
	size := o.lanes()
	for p := range o.eachPanel {
		start, stride := o.locate(p)
		for k := range o.terms {
			dst := o.panels[start+k*stride:][:stride]
			src := o.b[k*o.width+p.from:][:p.columns]
			copy(dst, src)
			if p.columns < stride {
				copy(dst[stride-size:], src[p.columns-size:])
			}
		}
	}
}

func (o *Outer) findTerms() {
	// Zero times infinity is NaN, which must spread as it would without skipping. A few rows are not worth a search.
	skips := o.rows >= lanes && Finite(o.b)
	o.masks = o.masks[:0]
	for k := 0; k < o.terms; k += groupTerms {
		terms := min(groupTerms, o.terms-k)
		at := len(o.masks)
		o.masks = slices.Grow(o.masks, o.rows)[:at+o.rows]
		if skips {
			nonZeroSIMD(&o.masks[at], &o.a[k*o.rows], o.rows, terms)
			continue
		}
		for m := range o.rows {
			o.masks[at+m] = 1<<terms - 1
		}
	}
}

func (o *Outer) mulSkipping(c []float32, first, rows int) { o.sweep(c, first, rows, storeSums, 0, 0) }

// SGD is Mul followed by [SGD] on w, which is whole rows from the row first on,
// where that can be done in one pass. It reports whether it was.
func (o *Outer) SGD(w []float32, first int, rate, decay float32) bool {
	if o.panels == nil || o.terms > groupTerms {
		return false
	}
	mode := decayAndDescend
	if decay == 0 { // adding 0·w changes no finite weight
		mode = descend
	}
	rows := len(w) / o.width
	_ = o.product.CRows.offsets[first : first+rows : o.rows] // they all exist
	o.sweep(w, first, rows, mode, rate, decay)
	return true
}

// sweep computes the rows from first on, of which c holds the first. The groups of terms after the first add to it.
func (o *Outer) sweep(c []float32, first, rows, mode int, rate, decay float32) {
	size := o.lanes()
	for top := 0; top < rows; top += outerStrip {
		m := first + top
		for p := range o.eachPanel {
			mode := mode
			start, stride := o.locate(p)
			for k := 0; k < o.terms; k += groupTerms {
				b := &o.panels[start+k*stride]
				masks := &o.masks[k/groupTerms*o.rows+m]
				outerSIMD(&c[top*o.width+p.from], &o.a[k*o.rows+m], b, masks, min(outerStrip, rows-top),
					o.rows, stride, o.width, p.columns, mode, -rate, decay, size > lanes)
				mode = addToResult
			}
		}
	}
}
