package ops

import (
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
)

// This file expresses a convolution and its two gradients as offset-table products, each for one panel of packed
// filters and a block of images. The caller sets the width, which is the panel's.
//
// Pixels near a border see only some of the filter's taps. Those that see the same
// taps form one product, so the padding is neither stored nor multiplied.

// source returns the input position that a tap of an output position reads, on an axis of length n.
func (w Window) source(position, tap, n int) (int, bool) {
	at := position*w.Stride + tap - w.Padding
	return at, at >= 0 && at < n
}

// reader inverts source: it returns the output position that reads an input position through a tap.
func (w Window) reader(position, tap, n int) (int, bool) {
	at := position + w.Padding - tap
	return at / w.Stride, at >= 0 && at%w.Stride == 0 && at/w.Stride < n
}

// terms counts the pairs of an output position and a tap that read the input and not its padding, on one axis.
func (w Window) terms(outputs, inputs int) int {
	count := 0
	for _, r := range axisRegions(outputs, w.Size, inputs, w.source) {
		count += len(r.targets) * len(r.terms)
	}
	return count
}

// readsEveryPixel is false if a stride steps over some of the input, or stops short of its end.
func (g geometry) readsEveryPixel() bool {
	read := func(inputs, outputs int) (count int) {
		for _, r := range axisRegions(inputs, g.window.Size, outputs, g.window.reader) {
			count += len(r.targets)
		}
		return count
	}
	return read(g.in.H, g.out.H) == g.in.H && read(g.in.W, g.out.W) == g.in.W
}

// planForward plans y[pixel, :] = Σ x[pixel + tap, c] · w[c, tap, :].
func (g geometry) planForward(images int) []kernel.Product {
	return g.planPixels(g.out, g.in, g.window.source, images)
}

// planInputGradient plans dx[pixel, :] = Σ dy[the pixel that read it through tap, o] · w[o, tap, :].
func (g geometry) planInputGradient(images int) []kernel.Product {
	return g.planPixels(g.in, g.out, g.window.reader, images)
}

// planPixels plans products whose rows are the pixels of dst.
func (g geometry) planPixels(dst, src Shape, at locate, images int) []kernel.Product {
	size := g.window.Size
	tap := panels(dst.C).stride()
	var products []kernel.Product
	for _, r := range regions(dst, Shape{H: size, W: size}, src, at) {
		products = append(products, kernel.Product{
			CRows: kernel.Repeat(scale(r.targets, dst.C), dst.Size(), images),
			ARows: kernel.Repeat(scale(r.bases, src.C), src.Size(), images),
			ACols: kernel.Table(withChannels(r.shifts, src.C, src.C, 1)),
			BRows: kernel.Table(withChannels(r.terms, tap, src.C, size*size*tap)),
		})
	}
	return products
}

// planWeightGradient plans dw[c, tap, :] = Σ x[pixel + tap, c] · dy[pixel, :], for so many channels c.
// Here the taps are the targets, and the pixels are the terms. Each pixel of dy has only the panel's channels.
func (g geometry) planWeightGradient(channels, images int) []kernel.Product {
	size := g.window.Size
	panel := panels(g.out.C).stride()
	source := func(tap, position, n int) (int, bool) { return g.window.source(position, tap, n) }
	var products []kernel.Product
	for _, r := range regions(Shape{H: size, W: size}, g.out, g.in, source) {
		products = append(products, kernel.Product{
			CRows: kernel.Table(withChannels(r.targets, panel, channels, size*size*panel)),
			ARows: kernel.Table(withChannels(r.bases, g.in.C, channels, 1)),
			ACols: kernel.Repeat(scale(r.shifts, g.in.C), g.in.Size(), images),
			BRows: kernel.Repeat(scale(r.terms, panel), g.out.H*g.out.W*panel, images),
		})
	}
	return products
}

// region is a set of targets that all sum over the same terms. Target i and term k
// read the source position bases[i] + shifts[k]. Positions are row-major.
type region struct{ targets, bases, terms, shifts []int }

// locate returns the source position of a target and a term on an axis of length n, if there is one.
type locate func(target, term, n int) (int, bool)

// regions groups a grid of targets by the terms that they have. Targets with none are left out.
// A term exists if it does on both axes, so the regions are the pairs of those of each axis.
func regions(targets, terms, source Shape, at locate) []region {
	var all []region
	for _, y := range axisRegions(targets.H, terms.H, source.H, at) {
		for _, x := range axisRegions(targets.W, terms.W, source.W, at) {
			all = append(all, region{
				targets: grid(y.targets, x.targets, targets.W),
				bases:   grid(y.bases, x.bases, source.W),
				terms:   grid(y.terms, x.terms, terms.W),
				shifts:  grid(y.shifts, x.shifts, source.W),
			})
		}
	}
	return all
}

// axisRegions is regions for one axis. A source position is linear in the
// target and the term, so targets that have the same terms have the same shifts.
func axisRegions(targets, terms, source int, at locate) []region {
	var all []region
	for target := range targets {
		var own region
		for term := range terms {
			if position, ok := at(target, term, source); ok {
				own.terms = append(own.terms, term)
				own.shifts = append(own.shifts, position)
			}
		}
		if len(own.terms) == 0 {
			continue
		}
		base := slices.Min(own.shifts)
		for k := range own.shifts {
			own.shifts[k] -= base
		}
		i := slices.IndexFunc(all, func(r region) bool { return slices.Equal(r.terms, own.terms) })
		if i < 0 {
			i = len(all)
			all = append(all, own)
		}
		all[i].targets = append(all[i].targets, target)
		all[i].bases = append(all[i].bases, base)
	}
	return all
}

// grid returns the row-major position of every pair of a y and an x.
func grid(ys, xs []int, width int) []int {
	positions := make([]int, 0, len(ys)*len(xs))
	for _, y := range ys {
		for _, x := range xs {
			positions = append(positions, y*width+x)
		}
	}
	return positions
}

// withChannels returns position·step + channel·channelStep for every position and channel.
func withChannels(positions []int, step, channels, channelStep int) []int {
	offsets := make([]int, 0, len(positions)*channels)
	for _, position := range positions {
		for c := range channels {
			offsets = append(offsets, position*step+c*channelStep)
		}
	}
	return offsets
}

// scale returns position·step for every position.
func scale(positions []int, step int) []int { return withChannels(positions, step, 1, 0) }
