package ops

import (
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// This file takes images and filters to Winograd's points and back. Each goes through a transform twice, once along
// each axis, and a panel of channels at a time. The values of a panel at the points are laid out as [point, row, channel],
// where a row is a tile of an image, or a term of the filters. That makes a matrix of each point.

const (
	axisPoints = kernel.Points
	allPoints  = axisPoints * axisPoints
)

// pointStride returns the distance between the points' matrices. It is an odd number
// of cache lines, so that the 36 values of one tile do not crowd into one set of the cache.
func pointStride(rows int, channels panels) int {
	return (ceilDiv(rows*channels.stride(), cacheLine) | 1) * cacheLine
}

// setLines points count lines at places in x that are a step apart.
func setLines(lines *kernel.Lines, x []float32, count, step int) {
	for i := range count {
		lines[i] = x[i*step:]
	}
}

// tileGrid covers a convolution's result with square tiles. A strip is one row of them, and the strips of a batch are
// numbered from image to image.
type tileGrid struct{ side, down, across int }

func newTileGrid(result Shape, filter int) tileGrid {
	side := axisPoints + 1 - filter
	return tileGrid{side, ceilDiv(result.H, side), ceilDiv(result.W, side)}
}

// tiler transforms the tiles of a batch of images. Those of the result lie side by side. Those
// of the source are six pixels wide and overlap. Both may reach over the image's edge.
type tiler struct {
	tileGrid
	image    Shape
	channels panels
	reach    int // a tile's width in this image
	padding  int
	stride   int // between points
	zeros    *buffer

	// Between its two transforms, a strip is six lines of pixels that have one panel's channels.
	line           int          // floats in each
	pixels, packed kernel.Index // where the pixels of a line are, in the image and in the strip
	tiles, points  kernel.Index // where the tiles of all six lines start, in the strip and at the points
}

// newTiler returns a tiler whose points have room for so many strips.
func newTiler(p *Program, grid tileGrid, image Shape, reach, padding, strips int) *tiler {
	t := &tiler{tileGrid: grid, image: image, channels: panels(image.C), reach: reach, padding: padding}
	pixel := t.channels.stride()
	t.stride = pointStride(strips*t.across, t.channels)
	t.zeros = p.reserve(zeroScratch, image.W*image.C)
	t.line = ((t.across-1)*t.side + reach) * pixel
	t.pixels = kernel.Stride(image.C, image.W)
	t.packed = kernel.Stride(pixel, image.W)
	t.tiles = kernel.Repeat(scale(flat.Indices(t.across), t.side*pixel), t.line, axisPoints)
	t.points = kernel.Repeat(scale(flat.Indices(t.across), pixel), axisPoints*t.stride, axisPoints)
	return t
}

// panelSize returns the floats that a panel takes at the points.
func (t *tiler) panelSize() int { return allPoints * t.stride }

// spareSize returns the floats that either direction needs: a strip, and a line to throw away.
func (t *tiler) spareSize() int { return axisPoints*t.line + t.image.W*t.image.C }

// channelOffsets returns where the first n channels are in a tile's row, when panel follows panel.
func (t *tiler) channelOffsets(n int) kernel.Index {
	if n <= panelWidth {
		return kernel.Stride(1, n) // evenly spaced terms have faster kernels
	}
	offsets := make([]int, n)
	for c := range offsets {
		offsets[c] = c/panelWidth*t.panelSize() + c%panelWidth
	}
	return kernel.Table(offsets)
}

// setImageLines points lines at a strip's part of the images, and at outside where it is over the edge.
func (t *tiler) setImageLines(lines *kernel.Lines, images, outside []float32, strip int) {
	image := strip / t.down
	top := strip%t.down*t.side - t.padding
	for i := range t.reach {
		lines[i] = outside
		if h := top + i; h >= 0 && h < t.image.H {
			lines[i] = images[(image*t.image.H+h)*t.image.W*t.image.C:]
		}
	}
}

// toPoints transforms one panel of some strips: a source by Spread, and a result's gradient by Evaluate.
func (t *tiler) toPoints(dst, images, spare []float32, panel int, strips span) {
	channels := t.channels.channels(panel)
	pixel := t.channels.stride()
	left := t.padding * pixel
	var source, inner, tiles, points kernel.Lines
	setLines(&inner, spare[left:], axisPoints, t.line)
	setLines(&tiles, spare, t.reach, pixel)
	for i := range axisPoints {
		line := spare[i*t.line:][:t.line]
		clear(line[:left])
		clear(line[left+t.image.W*pixel:])
	}
	down := kernel.Transform{DstGroups: t.packed, SrcGroups: t.pixels, Width: channels.len()}
	across := kernel.Transform{DstGroups: t.points, SrcGroups: t.tiles, Width: channels.len()}
	for i := range strips.len() {
		t.setImageLines(&source, images[channels.first:], t.zeros.data, strips.first+i)
		setLines(&points, dst[i*t.across*pixel:], axisPoints, t.stride)
		if t.reach == axisPoints {
			down.Spread(&inner, &source)
			across.Spread(&points, &tiles)
		} else {
			down.Evaluate(&inner, &source, t.reach)
			across.Evaluate(&points, &tiles, t.reach)
		}
	}
}

// fromPoints writes one panel of some strips of a result, with a bias unless that is nil.
func (t *tiler) fromPoints(images, src, bias, spare []float32, panel int, strips span) {
	channels := t.channels.channels(panel)
	pixel := t.channels.stride()
	discarded := spare[axisPoints*t.line:]
	var result, inner, tiles, points kernel.Lines
	setLines(&inner, spare, axisPoints, t.line)
	setLines(&tiles, spare, t.side, pixel)
	across := kernel.Transform{DstGroups: t.tiles, SrcGroups: t.points, Width: channels.len()}
	down := kernel.Transform{DstGroups: t.pixels, SrcGroups: t.packed, Width: channels.len()}
	for i := range strips.len() {
		setLines(&points, src[i*t.across*pixel:], axisPoints, t.stride)
		t.setImageLines(&result, images[channels.first:], discarded, strips.first+i)
		across.Combine(&tiles, &points, t.side)
		down.Combine(&result, &inner, t.side)
		if bias != nil {
			t.addBias(result[:t.side], bias)
		}
	}
}

func (t *tiler) addBias(lines [][]float32, bias []float32) {
	for _, line := range lines {
		for w := range t.image.W {
			pixel := line[w*t.image.C:][:len(bias)]
			kernel.Add(pixel, pixel, bias)
		}
	}
}

// filterBatch is how many terms are transformed at a time, so that they stay in the first-level cache in between.
const filterBatch = 8

// filterTiler transforms packed filters.
type filterTiler struct {
	filters
	side   int // of a filter
	stride int // between points

	// Between its two transforms, a term is six lines with a filter's row of taps in each.
	packed, inner kernel.Index // where the taps of a row are, in the packed filters and in between
	lines, points kernel.Index // where each of the six lines starts, in between and at the points
}

// newFilterTiler returns a filterTiler whose points have room for so many terms.
func newFilterTiler(f filters, side, terms int) *filterTiler {
	t := &filterTiler{filters: f, side: side, stride: pointStride(terms, f.columns)}
	tap := f.columns.stride()
	row := scale(flat.Indices(side), tap)
	t.packed = kernel.Repeat(row, f.packedSize(1), filterBatch)
	t.inner = kernel.Repeat(row, axisPoints*side*tap, filterBatch)
	t.lines = kernel.Repeat(scale(flat.Indices(axisPoints), side*tap), axisPoints*side*tap, filterBatch)
	t.points = kernel.Repeat(scale(flat.Indices(axisPoints), axisPoints*t.stride), tap, filterBatch)
	return t
}

func (t *filterTiler) panelSize() int { return allPoints * t.stride }
func (t *filterTiler) spareSize() int { return filterBatch * axisPoints * t.side * t.columns.stride() }

// setTapLines is setLines for a filter's rows or columns. The input's gradient has them in reverse.
func (t *filterTiler) setTapLines(lines *kernel.Lines, x []float32, step int) {
	setLines(lines, x, t.side, step)
	if t.backward {
		slices.Reverse(lines[:t.side])
	}
}

// toPoints transforms so many packed terms of a panel.
func (t *filterTiler) toPoints(dst, packed, spare []float32, panel, terms int) {
	width := t.columns.channels(panel).len()
	tap := t.columns.stride()
	var rows, inner, taps, points kernel.Lines
	setLines(&inner, spare, axisPoints, t.side*tap)
	t.setTapLines(&taps, spare, tap)
	for first := 0; first < terms; first += filterBatch {
		n := min(filterBatch, terms-first)
		t.setTapLines(&rows, packed[t.packedSize(first):], t.side*tap)
		setLines(&points, dst[first*tap:], axisPoints, t.stride)
		down := kernel.Transform{DstGroups: t.inner.Take(n), SrcGroups: t.packed.Take(n), Width: width}
		down.Evaluate(&inner, &rows, t.side)
		across := kernel.Transform{DstGroups: t.points.Take(n), SrcGroups: t.lines.Take(n), Width: width}
		across.Evaluate(&points, &taps, t.side)
	}
}

// fromPoints is the transpose of toPoints, and so turns the gradient at the points into that of the packed filters.
func (t *filterTiler) fromPoints(packed, src, spare []float32, panel, terms int) {
	width := t.columns.channels(panel).len()
	tap := t.columns.stride()
	var rows, inner, taps, points kernel.Lines
	setLines(&inner, spare, axisPoints, t.side*tap)
	t.setTapLines(&taps, spare, tap)
	for first := 0; first < terms; first += filterBatch {
		n := min(filterBatch, terms-first)
		t.setTapLines(&rows, packed[t.packedSize(first):], t.side*tap)
		setLines(&points, src[first*tap:], axisPoints, t.stride)
		across := kernel.Transform{DstGroups: t.lines.Take(n), SrcGroups: t.points.Take(n), Width: width}
		across.Combine(&taps, &points, t.side)
		down := kernel.Transform{DstGroups: t.packed.Take(n), SrcGroups: t.inner.Take(n), Width: width}
		down.Combine(&rows, &inner, t.side)
	}
}
