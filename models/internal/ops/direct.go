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
	// chunkTerms input channels make whole tiles of the weight gradient on every path.
	chunkTerms = 48
	// A group of images has at least groupPixels, and all groups' sums together at most partialFloats.
	groupPixels   = 512
	partialFloats = 1 << 20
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

// groups returns how many partial sums the weight gradient of a batch has.
func (d direct) groups(rows int) int {
	return countGroups(min(rows, rows*d.out.H*d.out.W/groupPixels, partialFloats/d.filters().size()))
}

// weightGradient's piece is a chunk of the terms of one panel, for one group of images. It sums a block at a time.
func (d direct) weightGradient() compute {
	split := d.program.split
	f := d.filters()
	chunks := ceilDiv(f.terms, chunkTerms)
	terms := func(chunk int) span { return upTo(f.terms).chunk(chunk, chunkTerms) }
	full := terms(0).len()
	last := terms(chunks - 1).len()
	imagePanel := d.out.H * d.out.W * f.columns.stride()
	block := max(1, min(d.program.maxRows, sumBlockFloats/(d.in.H*d.in.W*full+imagePanel)))
	products := sync.OnceValue(func() map[int][]kernel.Product { // by a chunk's length
		return map[int][]kernel.Product{full: d.planWeightGradient(full, block), last: d.planWeightGradient(last, block)}
	})
	copied := 0 // with more than one panel, its pixels lie so far apart that they would share a few sets of the cache
	if f.columns.count() > 1 {
		copied = block * imagePanel
	}
	split.reserve(f.packedSize(full), copied)
	var partial *partialSums
	if d.groups(d.program.maxRows) > 1 {
		partial = newPartialSums(d.program, f, d.groups)
	}
	perGroup := chunks * f.columns.count()

	sum := func(p piece) {
		group := p.index / perGroup
		panel := p.index % perGroup / chunks
		terms := terms(p.index % chunks)
		room := split.scratch(p)
		packed := room.take(f.packedSize(terms.len()))
		dyPanel := room.take(copied)
		clear(packed)
		own := upTo(p.rows).part(group, p.count/perGroup)
		for i := range ceilDiv(own.len(), block) {
			images := own.chunk(i, block)
			x := p.in[1][images.first*d.in.Size()+terms.first:]
			dy := p.in[0][images.first*d.out.Size() : images.end*d.out.Size()]
			if copied > 0 {
				copyPanel(dyPanel, dy, f.columns, panel)
				dy = dyPanel
			}
			for _, product := range products()[terms.len()] {
				product.ACols = product.ACols.Take(images.len())
				product.BRows = product.BRows.Take(images.len())
				product.Width = f.columns.channels(panel).len()
				product.MulAdd(packed, x, dy)
			}
		}
		if p.count == perGroup {
			f.unpack(p.out, packed, panel, terms)
			return
		}
		copy(partial.of(group, panel)[f.packedSize(terms.first):], packed)
	}
	return func(rows int, dw []float32, in [][]float32) {
		o := operands{rows, dw, in}
		groups := d.groups(rows)
		split.run(sum, o, groups*perGroup, d.cost(rows))
		if groups > 1 {
			partial.total(o)
		}
	}
}

// copyPanel gathers one panel of every pixel.
func copyPanel(dst, pixels []float32, all panels, panel int) {
	channels := all.channels(panel)
	for ; len(pixels) > 0; pixels = pixels[all:] {
		copy(dst, pixels[channels.first:channels.end])
		dst = dst[all.stride():]
	}
}
