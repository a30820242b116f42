package ops

import "github.com/starling-learn/starling/internal/kernel"

// winograd convolves a tile at a time: 4×4 pixels under a 3×3 filter, and 2×2 under a 5×5 one. A tile takes 36
// multiplications for each pair of channels, where the definition takes 144 or 100. With the source's tiles v and the
// filters u transformed, each of the 36 points is one matrix product, and so is its part of the weight gradient:
//
//	m[tile, out] = Σ v[tile, in] · u[in, out]        du[in, out] = Σ v[tile, in] · dm[tile, out]
//
// Transformed operands are up to nine times as large, so only one is kept whole, and each piece transforms its own part
// of the other while that is in its cache. With few channels the filters are kept, and a piece is a block of tiles.
// With many, a band of tiles is kept, and a piece is a panel of the filters.
type winograd struct {
	geometry
	blocking
	program *Program
}

// blocking says how much is worked on at a time.
type blocking struct {
	keptFilters           int // the most pairs of channels whose filters are kept
	blockTiles, bandTiles int // the most tiles in a block and in a band, unless one strip has more
	chunkPanels           int // the panels of the source in one product, where the filters are not kept
}

// cacheBlocking keeps what a piece works on near the size of a second-level cache. The weight gradient's rounding depends on it.
var cacheBlocking = blocking{keptFilters: 128 * 128, blockTiles: 48, bandTiles: 128, chunkPanels: 2}

// suitsWinograd reports whether the multiplications saved outweigh the transforms. It does not ask
// for the size of the batch, so a sample's outputs have the same bits in a batch of any size.
func (g geometry) suitsWinograd() bool {
	w := g.window
	if w.Stride != 1 || w.Size < 3 || w.Size > 5 || w.Padding >= w.Size {
		return false
	}
	grid := newTileGrid(g.out, w.Size)
	tiles := grid.down * grid.across
	// Transforming a tile is repaid over the channels, and transforming a filter over the tiles.
	channels := min(g.in.C, g.out.C)
	if channels < 16 || channels*tiles < 64 {
		return false
	}
	terms := w.terms(g.out.H, g.in.H) * w.terms(g.out.W, g.in.W)
	return 10*terms >= 14*allPoints*tiles // the definition takes at least 1.4 times the multiplications
}

func (w winograd) forward() compute { return w.convolve(w.geometry, w.filters()) }

// inputGradient is a convolution too: of dy, with each filter turned by half a circle.
func (w winograd) inputGradient() compute {
	window := w.window
	window.Padding = window.Size - 1 - window.Padding
	return w.convolve(geometry{in: w.out, out: w.in, window: window}, w.filters().reversed())
}

// tiling is what the forward pass and both gradients have in common.
type tiling struct {
	geometry
	tileGrid
	split          *splitter
	source, result *tiler
	filter         *filterTiler
	keepsFilters   bool
	strips         int // the most in a block or a band
	chunk          int // the most terms in a product

	channels               map[int]kernel.Index // of the source, by a chunk's length
	sourceRows, resultRows kernel.Index         // of the tiles
	filterRows             kernel.Index         // of the terms
}

func (w winograd) newTiling(g geometry, f filters) *tiling {
	p := w.program
	t := &tiling{geometry: g, tileGrid: newTileGrid(g.out, g.window.Size), split: p.split}
	t.keepsFilters = g.in.C*g.out.C <= w.keptFilters
	tiles := w.blockTiles
	t.chunk = f.terms
	if !t.keepsFilters {
		tiles = w.bandTiles
		t.chunk = min(f.terms, w.chunkPanels*panelWidth)
	}
	t.strips = max(1, tiles/t.across)
	room := min(t.strips, p.maxRows*t.down)
	t.source = newTiler(p, t.tileGrid, g.in, axisPoints, g.window.Padding, room)
	t.result = newTiler(p, t.tileGrid, g.out, t.side, 0, room)
	t.filter = newFilterTiler(f, g.window.Size, t.chunk)

	last := t.terms(t.chunks() - 1).len()
	t.channels = map[int]kernel.Index{t.chunk: t.source.channelOffsets(t.chunk), last: t.source.channelOffsets(last)}
	t.sourceRows = kernel.Stride(t.source.channels.stride(), room*t.across)
	t.resultRows = kernel.Stride(f.columns.stride(), room*t.across)
	t.filterRows = kernel.Stride(f.columns.stride(), t.chunk)
	return t
}

func (t *tiling) chunks() int          { return ceilDiv(t.in.C, t.chunk) }
func (t *tiling) terms(chunk int) span { return upTo(t.in.C).chunk(chunk, t.chunk) }
func (t *tiling) panels() int          { return t.result.channels.count() }

// sourceSize returns the floats that all panels of the source take at the points.
func (t *tiling) sourceSize() int { return t.source.channels.count() * t.source.panelSize() }

// spareSize returns the floats that any of the transforms needs.
func (t *tiling) spareSize() int {
	return max(t.source.spareSize(), t.result.spareSize(), t.filter.spareSize())
}

// transformSource takes all panels of some strips to the points.
func (t *tiling) transformSource(v, x, spare []float32, strips span) {
	for panel := range t.source.channels.count() {
		t.source.toPoints(v[panel*t.source.panelSize():], x, spare, panel, strips)
	}
}

// atPoints runs a product at each point. The operands' points are the given strides apart.
func atPoints(p *kernel.Product, add bool, c, a, b []float32, cStride, aStride, bStride int) {
	for point := range allPoints {
		c, a, b := c[point*cStride:], a[point*aStride:], b[point*bStride:]
		if add {
			p.MulAdd(c, a, b)
		} else {
			p.Mul(c, a, b, nil)
		}
	}
}

// multiply adds some terms to one panel of m. The first ones start the sums.
func (t *tiling) multiply(m, v, u []float32, panel int, terms, strips span) {
	tiles := strips.len() * t.across
	p := kernel.Product{
		CRows: t.resultRows.Take(tiles),
		ARows: t.sourceRows.Take(tiles),
		ACols: t.channels[terms.len()],
		BRows: t.filterRows.Take(terms.len()),
		Width: t.result.channels.channels(panel).len(),
	}
	v = v[terms.first/panelWidth*t.source.panelSize():]
	atPoints(&p, terms.first > 0, m, v, u, t.result.stride, t.source.stride, t.filter.stride)
}

func (w winograd) convolve(g geometry, f filters) compute {
	t := w.newTiling(g, f)
	if t.keepsFilters {
		return t.convolveByBlocks()
	}
	return t.convolveByPanels(w.program.reserve(firstScratch, t.sourceSize()))
}

// convolveByBlocks has each core transform the filters for itself, which takes less time than reading them from another.
func (t *tiling) convolveByBlocks() compute {
	f := t.filter
	all := upTo(f.terms)
	t.split.reserve(t.spareSize(), f.packedSize(f.terms), t.panels()*f.panelSize(), t.sourceSize(), t.result.panelSize())
	convolveBlock := func(p piece) {
		room := t.split.scratch(p)
		spare := room.take(t.spareSize())
		packed := room.take(f.packedSize(f.terms))
		u := room.take(t.panels() * f.panelSize())
		v := room.take(t.sourceSize())
		m := room.take(t.result.panelSize())
		strips := p.share(upTo(p.rows * t.down))
		t.transformSource(v, p.in[0], spare, strips)
		for panel := range t.panels() {
			if !p.space.Kept {
				f.pack(packed, p.in[1], panel, all)
				f.toPoints(u[panel*f.panelSize():], packed, spare, panel, f.terms)
			}
			t.multiply(m, v, u[panel*f.panelSize():], panel, all, strips)
			t.result.fromPoints(p.out, m, biasOf(p.in, f.columns.channels(panel)), spare, panel, strips)
		}
	}
	return func(rows int, y []float32, in [][]float32) {
		cost := t.cost(rows)
		t.split.run(convolveBlock, operands{rows, y, in}, t.split.blocks(rows*t.down, t.strips, cost), cost)
	}
}

// convolveByPanels keeps a band of the transformed source in v.
func (t *tiling) convolveByPanels(v *buffer) compute {
	f := t.filter
	t.split.reserve(t.spareSize(), f.packedSize(t.chunk), f.panelSize(), t.result.panelSize())
	return t.byBands(v, 0, func(p piece, band span) {
		room := t.split.scratch(p)
		spare := room.take(t.spareSize())
		packed := room.take(f.packedSize(t.chunk))
		u := room.take(f.panelSize())
		m := room.take(t.result.panelSize())
		panel := p.index
		for chunk := range t.chunks() {
			terms := t.terms(chunk)
			f.pack(packed, p.in[1], panel, terms)
			f.toPoints(u, packed, spare, panel, terms.len())
			t.multiply(m, v.data, u, panel, terms, band)
		}
		t.result.fromPoints(p.out, m, biasOf(p.in, f.columns.channels(panel)), spare, panel, band)
	})
}

// byBands returns the op that transforms each band of one of its inputs into v, and then does a piece for each panel.
func (t *tiling) byBands(v *buffer, input int, doPanel func(p piece, band span)) compute {
	var band span
	transform := func(p piece) {
		room := t.split.scratch(p)
		t.source.toPoints(v.data[p.index*t.source.panelSize():], p.in[input], room.take(t.spareSize()), p.index, band)
	}
	panel := func(p piece) { doPanel(p, band) }
	return func(rows int, out []float32, in [][]float32) {
		o := operands{rows, out, in}
		bands := ceilDiv(rows*t.down, t.strips)
		for i := range bands {
			band = upTo(rows*t.down).part(i, bands)
			t.split.run(transform, o, t.source.channels.count(), t.cost(rows))
			t.split.run(panel, o, t.panels(), t.cost(rows))
		}
	}
}
