package ops

import "github.com/starling-learn/starling/internal/kernel"

// The weight gradient sums over all tiles of a batch. Where that sum is divided, into groups or
// into bands, the division decides the rounding. So it goes by the shapes, and never by the cores.

func (w winograd) weightGradient() compute {
	t := w.newTiling(w.geometry, w.filters())
	if t.keepsFilters {
		return t.gradientByGroups(newPartialSums(w.program, w.filters(), t.groups))
	}
	return t.gradientByPanels(w.program.reserve(firstScratch, t.sourceSize()))
}

// groups gives each group a whole block of tiles, which repays transforming its sum back.
func (t *tiling) groups(rows int) int { return countGroups(rows * t.down / t.strips) }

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
func (t *tiling) gradientByGroups(sums *partialSums) compute {
	f := t.filter
	all := upTo(f.terms)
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
					f.fromPoints(sums.of(p.index, panel), du[panel*f.panelSize():], spare, panel, f.terms)
				}
			}
		}
	}
	return func(rows int, dw []float32, in [][]float32) {
		o := operands{rows, dw, in}
		t.split.run(sumGroup, o, t.groups(rows), t.cost(rows))
		sums.total(o)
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
				f.unpack(p.out, packed, panel, terms)
			} else {
				f.unpackAdding(p.out, packed, du, panel, terms) // du has been used
			}
		}
	})
}
