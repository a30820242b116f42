package ops

import "github.com/starling-learn/starling/internal/kernel"

// The weight gradient sums over all tiles of a batch. Where that sum is divided, into groups or
// into bands, the division decides the rounding. So it goes by the shapes, and never by the cores.

// maxGroups bounds the partial sums that are kept, and with them the cores that a layer of few channels can use.
const maxGroups = 16

func (w winograd) weightGradient() compute {
	t := w.newTiling(w.geometry, w.filters())
	if t.keepsFilters {
		return t.gradientByGroups(w.program.reserve(firstScratch, t.groups(w.program.maxRows)*t.groupSize()))
	}
	return t.gradientByPanels(w.program.reserve(firstScratch, t.sourceSize()))
}

// groups returns how many partial sums a batch has: a power of two, which most numbers
// of cores divide. Each has enough tiles to repay transforming it back.
func (t *tiling) groups(rows int) int {
	groups := 1
	for groups < maxGroups && rows*t.down >= 2*groups*t.strips {
		groups *= 2
	}
	return groups
}

// groupSize returns the floats in a partial sum, which is packed filters.
func (t *tiling) groupSize() int { return t.panels() * t.filter.packedSize(t.in.C) }

// correlate sums some tiles' part of one panel of du, for some terms. It starts from du or from zero.
func (t *tiling) correlate(du, v, dm []float32, add bool, panel int, terms, strips span) {
	tiles := strips.len() * t.across
	p := kernel.Product{
		CRows: t.filterRows.Take(terms.len()),
		ARows: t.channels[terms.len()],
		ACols: t.sourceRows.Take(tiles),
		BRows: t.resultRows.Take(tiles),
		Width: t.result.channels.channels(panel).len(),
	}
	v = v[terms.first/panelWidth*t.source.panelSize():]
	atPoints(&p, add, du, v, dm, t.filter.stride, t.source.stride, t.result.stride)
}

// gradientByGroups has a piece for each group of tiles, and then adds their sums in order.
func (t *tiling) gradientByGroups(sums *buffer) compute {
	f := t.filter
	all := upTo(f.terms)
	packedSize := f.packedSize(f.terms)
	sumOf := func(group, panel int) []float32 { return sums.data[group*t.groupSize()+panel*packedSize:][:packedSize] }
	t.split.reserve(t.spareSize(), t.sourceSize(), t.result.panelSize(), t.panels()*f.panelSize())
	sumGroup := func(p piece) {
		room := t.split.scratch(p)
		spare := room.take(t.spareSize())
		v := room.take(t.sourceSize())
		dm := room.take(t.result.panelSize())
		du := room.take(t.panels() * f.panelSize())
		group := p.share(upTo(p.rows * t.down))
		blocks := ceilDiv(group.len(), t.strips)
		for block := range blocks {
			strips := group.part(block, blocks)
			t.transformSource(v, p.in[1], spare, strips)
			for panel := range t.panels() {
				t.result.toPoints(dm, p.in[0], spare, panel, strips)
				t.correlate(du[panel*f.panelSize():], v, dm, block > 0, panel, all, strips)
				if block == blocks-1 {
					f.fromPoints(sumOf(p.index, panel), du[panel*f.panelSize():], spare, panel, f.terms)
				}
			}
		}
	}
	addGroups := func(p piece) {
		total := sumOf(0, p.index)
		for group := 1; group < t.groups(p.rows); group++ {
			kernel.Add(total, total, sumOf(group, p.index))
		}
		f.unpack(p.out, total, f.columns.channels(p.index), all)
	}
	return func(rows int, dw []float32, in [][]float32) {
		o := operands{rows, dw, in}
		t.split.run(sumGroup, o, t.groups(rows), t.cost(rows))
		t.split.run(addGroups, o, t.panels(), floatCost*t.groups(rows)*f.size())
	}
}

// gradientByPanels keeps a band of the transformed input in v, and adds the bands' sums in order.
func (t *tiling) gradientByPanels(v *buffer) compute {
	f := t.filter
	t.split.reserve(t.spareSize(), f.packedSize(t.chunk), f.panelSize(), t.result.panelSize())
	return t.byBands(v, 1, func(p piece, band span) {
		room := t.split.scratch(p)
		spare := room.take(t.spareSize())
		packed := room.take(f.packedSize(t.chunk))
		du := room.take(f.panelSize())
		dm := room.take(t.result.panelSize())
		panel := p.index
		t.result.toPoints(dm, p.in[0], spare, panel, band)
		for chunk := range t.chunks() {
			terms := t.terms(chunk)
			t.correlate(du, v.data, dm, false, panel, terms, band)
			f.fromPoints(packed, du, spare, panel, terms.len())
			if band.first == 0 {
				f.unpack(p.out, packed, f.columns.channels(panel), terms)
			} else {
				f.unpackAdding(p.out, packed, du, f.columns.channels(panel), terms) // du has been used
			}
		}
	})
}
