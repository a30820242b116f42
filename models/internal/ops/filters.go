package ops

import "github.com/starling-learn/starling/internal/kernel"

// panelWidth is the most channels that a convolution works on at a time. It is a whole number of every
// kernel's tiles, and few enough for a panel's weights to stay in the cache while all pixels meet them.
const panelWidth = 32

// panels is a number of channels, divided into panels.
type panels int

func (p panels) count() int { return ceilDiv(int(p), panelWidth) }

// stride is the room that a panel's channels take, even in a last one that has fewer.
func (p panels) stride() int { return min(int(p), panelWidth) }

func (p panels) channels(panel int) span { return upTo(int(p)).chunk(panel, panelWidth) }

// filters describes a convolution's weights as one direction of it uses them. Each channel of the result, a column,
// is a sum over the taps and over the channels of the source, its terms. A product needs the columns to be
// contiguous, and PyTorch's w[out, in, tap] has the taps there, so a panel is packed as [term, tap, column].
type filters struct {
	terms    int
	columns  panels
	taps     int
	backward bool // the terms are the outputs, and the columns the inputs
}

// reversed returns the filters of the input's gradient.
func (f filters) reversed() filters {
	return filters{terms: int(f.columns), columns: panels(f.terms), taps: f.taps, backward: true}
}

func (f filters) size() int { return f.terms * int(f.columns) * f.taps }

// packedSize returns the floats in a panel of so many terms.
func (f filters) packedSize(terms int) int { return terms * f.taps * f.columns.stride() }

// pack copies some terms of a panel out of the weights.
func (f filters) pack(dst, w []float32, panel int, terms span) {
	columns := f.columns.channels(panel)
	stride := f.columns.stride()
	if !f.backward {
		block := w[(columns.first*f.terms+terms.first)*f.taps:]
		kernel.TransposeBlock(dst, block, columns.len(), terms.len()*f.taps, stride, f.terms*f.taps)
		return
	}
	for i := range terms.len() {
		block := w[((terms.first+i)*int(f.columns)+columns.first)*f.taps:]
		kernel.TransposeBlock(dst[f.packedSize(i):], block, columns.len(), f.taps, stride, f.taps)
	}
}

// unpack undoes pack, for forward filters.
func (f filters) unpack(w, src []float32, panel int, terms span) {
	columns := f.columns.channels(panel)
	block := w[(columns.first*f.terms+terms.first)*f.taps:]
	kernel.TransposeBlock(block, src, terms.len()*f.taps, columns.len(), f.terms*f.taps, f.columns.stride())
}

// unpackAdding is unpack that adds to w. It needs a spare slice as large as src.
func (f filters) unpackAdding(w, src, spare []float32, panel int, terms span) {
	columns := f.columns.channels(panel)
	length := terms.len() * f.taps
	kernel.TransposeBlock(spare, src, length, columns.len(), length, f.columns.stride())
	for i := range columns.len() {
		row := w[((columns.first+i)*f.terms+terms.first)*f.taps:][:length]
		kernel.Add(row, row, spare[i*length:])
	}
}
