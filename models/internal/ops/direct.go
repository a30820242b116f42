package ops

import (
	"sync"

	"github.com/starling-learn/starling/internal/kernel"
)

// direct convolves by the definition, with the products that convplan.go plans.
type direct struct {
	geometry
	program *Program
}

const (
	// blockImages fills a tile even with the corners, which have one pixel an image.
	blockImages = 8
	// sumBlockFloats keeps the weight gradient's operands, which it reads many times, in cache.
	sumBlockFloats = 16 << 10
)

func (d direct) forward() compute { return d.convolve(d.filters(), d.planForward) }

func (d direct) inputGradient() compute {
	convolve := d.convolve(d.filters().reversed(), d.planInputGradient)
	if d.readsEveryPixel() {
		return convolve
	}
	zero := func(p piece) { clear(p.of(p.out)) }
	return func(rows int, dx []float32, in [][]float32) {
		d.program.split.runBySamples(zero, operands{rows, dx, in})
		convolve(rows, dx, in)
	}
}

// convolve returns the op that runs products whose rows are pixels. A piece is one panel of a block of images.
func (d direct) convolve(f filters, plan func(images int) []kernel.Product) compute {
	split := d.program.split
	panelSize := f.packedSize(f.terms)
	panelCount := f.columns.count()
	packed := d.program.reserve(firstScratch, panelCount*panelSize)
	products := sync.OnceValue(func() []kernel.Product { return plan(min(d.program.maxRows, blockImages)) })

	pack := func(p piece) { f.pack(packed.data[p.index*panelSize:], p.in[1], p.index, upTo(f.terms)) }
	multiply := func(p piece) {
		panel := p.index % panelCount
		columns := f.columns.channels(panel)
		images := upTo(p.rows).part(p.index/panelCount, p.count/panelCount)
		dst := p.out[len(p.out)/p.rows*images.first+columns.first:]
		src := p.in[0][len(p.in[0])/p.rows*images.first:]
		for _, product := range products() {
			product.CRows = product.CRows.Take(images.len())
			product.ARows = product.ARows.Take(images.len())
			product.Width = columns.len()
			product.Mul(dst, src, packed.data[panel*panelSize:], biasOf(p.in, columns))
		}
	}
	return func(rows int, dst []float32, in [][]float32) {
		o := operands{rows, dst, in}
		cost := d.cost(rows) + floatCost*len(dst)
		blocks := max(ceilDiv(rows, blockImages), min(rows, ceilDiv(split.cores(cost), panelCount)))
		split.run(pack, o, panelCount, floatCost*f.size())
		split.run(multiply, o, blocks*panelCount, cost)
	}
}

// weightGradient's piece is a chunk of the terms of one panel. It sums over all images in order, a block at a time.
func (d direct) weightGradient() compute {
	split := d.program.split
	f := d.filters()
	chunk := min(f.terms, max(8, min(48, f.terms/32*8))) // a quarter of them, within what suits the product's tiles
	chunks := ceilDiv(f.terms, chunk)
	imagePanel := d.out.H * d.out.W * f.columns.stride()
	block := max(1, min(d.program.maxRows, sumBlockFloats/(d.in.H*d.in.W*chunk+imagePanel)))
	products := sync.OnceValue(func() map[int][]kernel.Product { // by a chunk's length
		last := upTo(f.terms).chunk(chunks-1, chunk).len()
		return map[int][]kernel.Product{chunk: d.planWeightGradient(chunk, block), last: d.planWeightGradient(last, block)}
	})
	copied := 0 // with more than one panel, its pixels lie so far apart that they would share a few sets of the cache
	if f.columns.count() > 1 {
		copied = block * imagePanel
	}
	split.reserve(f.packedSize(chunk), copied)

	var width int // of the pieces
	sum := func(p piece) {
		columns := upTo(d.out.C).chunk(p.index/chunks, width)
		terms := upTo(f.terms).chunk(p.index%chunks, chunk)
		room := split.scratch(p)
		packed := room.take(f.packedSize(terms.len()))
		dyPanel := room.take(copied)
		clear(packed)
		for i := range ceilDiv(p.rows, block) {
			images := upTo(p.rows).chunk(i, block)
			x := p.in[1][images.first*d.in.Size()+terms.first:]
			dy := p.in[0][images.first*d.out.Size() : images.end*d.out.Size()]
			if copied > 0 {
				copyColumns(dyPanel, dy, f.columns, columns)
				dy = dyPanel
			} else {
				dy = dy[columns.first:]
			}
			for _, product := range products()[terms.len()] {
				product.ACols = product.ACols.Take(images.len())
				product.BRows = product.BRows.Take(images.len())
				product.Width = columns.len()
				product.MulAdd(packed, x, dy)
			}
		}
		f.unpack(p.out, packed, columns, terms)
	}
	return func(rows int, dw []float32, in [][]float32) {
		width = panelWidth
		if chunks*f.columns.count() < split.cores(d.cost(rows)) { // as in a first layer, whose input has few channels
			width /= 2
		}
		split.run(sum, operands{rows, dw, in}, chunks*ceilDiv(d.out.C, width), d.cost(rows))
	}
}

// copyColumns gathers some channels of every pixel, with a panel's room for each.
func copyColumns(dst, pixels []float32, all panels, channels span) {
	for ; len(pixels) > 0; pixels = pixels[all:] {
		copy(dst, pixels[channels.first:channels.end])
		dst = dst[all.stride():]
	}
}
