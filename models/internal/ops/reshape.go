package ops

import (
	"gorgonia.org/gorgonia"

	"github.com/starling-learn/starling/internal/kernel"
)

// perSample adds a linear layer without parameters, given what it and its gradient do to one sample.
func (g *Graph) perSample(x Tensor, out Shape, forward, backward func(dst, src []float32)) Tensor {
	each := func(f func(dst, src []float32)) compute {
		return g.bySamples(func(p piece) {
			for r := range p.samples().each {
				f(p.row(p.out, r), p.row(p.in[0], r))
			}
		})
	}
	return g.layer(out, each(forward), func(_, dy *gorgonia.Node) gorgonia.Nodes {
		return gorgonia.Nodes{g.gradient(x, each(backward), dy)}
	}, x.node)
}

// flatten turns an image into a vector in PyTorch's order, channels first.
func (g *Graph) flatten(x Tensor) Tensor {
	flat := Shape{x.Size(), 1, 1}
	pixels := x.H * x.W
	if x.C == 1 || pixels == 1 { // the two orders are the same
		return Tensor{flat, x.node}
	}
	return g.perSample(x, flat,
		func(y, src []float32) { kernel.Transpose(y, src, pixels, x.C) },
		func(dx, dy []float32) { kernel.Transpose(dx, dy, x.C, pixels) })
}

// pad surrounds an image with zeros.
func (g *Graph) pad(x Tensor, by int) Tensor {
	out := Shape{x.C, x.H + 2*by, x.W + 2*by}
	line := x.W * x.C
	// inner returns where line h of the image lies in the padded one.
	inner := func(padded []float32, h int) []float32 { return padded[((h+by)*out.W+by)*x.C:][:line] }
	return g.perSample(x, out, func(y, src []float32) {
		clear(y)
		for h := range x.H {
			copy(inner(y, h), src[h*line:])
		}
	}, func(dx, dy []float32) {
		for h := range x.H {
			copy(dx[h*line:], inner(dy, h))
		}
	})
}

// MeanPool adds the mean of each channel over the image.
func (g *Graph) MeanPool(x Tensor) Tensor {
	pixels := float32(x.H * x.W)
	return g.perSample(x, Shape{x.C, 1, 1}, func(y, src []float32) {
		kernel.ColumnSum(y, src)
		for c := range y {
			y[c] /= pixels
		}
	}, func(dx, dy []float32) {
		for c, v := range dy {
			dx[c] = v / pixels
		}
		// Every pixel has the same gradient, so each copy doubles the part that is done.
		for filled := x.C; filled < len(dx); filled *= 2 {
			copy(dx[filled:], dx[:filled])
		}
	})
}
