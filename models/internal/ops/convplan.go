package ops

import (
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/kernel"
)

// convPlan expresses a convolution and its two gradients as offset-table products.
//
// Pixels near a border see only some of the filter's taps. Those that see the same
// taps form one product, so the padding is neither stored nor multiplied.
type convPlan struct {
	in, out  Shape
	window   Window
	block    int // images per product, where rows are pixels
	sumBlock int // images per product, where terms are pixels

	forward, inputGradient, weightGradient func() []kernel.Product // built on first use
}

const (
	// blockImages fills a tile even with the corners, which have one pixel an image.
	blockImages = 8
	// sumBlockFloats keeps the weight gradient's operands, which it reads many times, in cache.
	sumBlockFloats = 16 << 10
)

func newConvPlan(in, out Shape, window Window, maxRows int) *convPlan {
	p := &convPlan{
		in:       in,
		out:      out,
		window:   window,
		block:    min(maxRows, blockImages),
		sumBlock: max(1, min(maxRows, sumBlockFloats/(in.Size()+out.Size()))),
	}
	p.forward = sync.OnceValue(p.planForward)
	p.inputGradient = sync.OnceValue(p.planInputGradient)
	p.weightGradient = sync.OnceValue(p.planWeightGradient)
	return p
}

// source returns the input position that a tap of an output position reads, on an axis of length n.
func (w Window) source(position, tap, n int) (int, bool) {
	at := position*w.Stride + tap - w.Padding
	return at, at >= 0 && at < n
}

// planForward plans y[pixel, :] = Σ x[pixel + tap, c] · w[c, tap, :].
func (p *convPlan) planForward() []kernel.Product {
	size := p.window.Size
	taps := size * size
	var products []kernel.Product
	for _, r := range regions(p.out, Shape{H: size, W: size}, p.in, p.window.source) {
		products = append(products, kernel.Product{
			CRows: kernel.Repeat(scale(r.targets, p.out.C), p.out.Size(), p.block),
			ARows: kernel.Repeat(scale(r.bases, p.in.C), p.in.Size(), p.block),
			ACols: kernel.Table(withChannels(r.shifts, p.in.C, p.in.C, 1)),
			BRows: kernel.Table(withChannels(r.terms, p.out.C, p.in.C, taps*p.out.C)),
			Width: p.out.C,
		})
	}
	return products
}

// planInputGradient plans dx[pixel, :] = Σ dy[the pixel that read it through tap, o] · w[tap, o, :].
func (p *convPlan) planInputGradient() []kernel.Product {
	w := p.window
	// reader inverts Window.source: it returns the output position that reads an input position through a tap.
	reader := func(position, tap, n int) (int, bool) {
		at := position + w.Padding - tap
		return at / w.Stride, at >= 0 && at%w.Stride == 0 && at/w.Stride < n
	}
	var products []kernel.Product
	for _, r := range regions(p.in, Shape{H: w.Size, W: w.Size}, p.out, reader) {
		products = append(products, kernel.Product{
			CRows: kernel.Repeat(scale(r.targets, p.in.C), p.in.Size(), p.block),
			ARows: kernel.Repeat(scale(r.bases, p.out.C), p.out.Size(), p.block),
			ACols: kernel.Table(withChannels(r.shifts, p.out.C, p.out.C, 1)),
			BRows: kernel.Table(withChannels(r.terms, p.out.C*p.in.C, p.out.C, p.in.C)),
			Width: p.in.C,
		})
	}
	return products
}

// planWeightGradient plans dw[c, tap, :] = Σ x[pixel + tap, c] · dy[pixel, :].
// Here the taps are the targets, and the pixels are the terms.
func (p *convPlan) planWeightGradient() []kernel.Product {
	size := p.window.Size
	taps := size * size
	source := func(tap, position, n int) (int, bool) { return p.window.source(position, tap, n) }
	var products []kernel.Product
	for _, r := range regions(Shape{H: size, W: size}, p.out, p.in, source) {
		products = append(products, kernel.Product{
			CRows: kernel.Table(withChannels(r.targets, p.out.C, p.in.C, taps*p.out.C)),
			ARows: kernel.Table(withChannels(r.bases, p.in.C, p.in.C, 1)),
			ACols: kernel.Repeat(scale(r.shifts, p.in.C), p.in.Size(), p.sumBlock),
			BRows: kernel.Repeat(scale(r.terms, p.out.C), p.out.Size(), p.sumBlock),
			Width: p.out.C,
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
