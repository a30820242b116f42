package ops

import (
	"gorgonia.org/gorgonia"

	"github.com/starling-learn/starling/internal/kernel"
)

// Window is the geometry of a square convolution.
type Window struct{ Size, Stride, Padding int }

// Output returns the shape that convolving in to the given number of channels gives.
func (w Window) Output(in Shape, channels int) Shape {
	along := func(n int) int { return (n + 2*w.Padding - w.Size + w.Stride) / w.Stride }
	return Shape{channels, along(in.H), along(in.W)}
}

// thin is the channel count below which an input is padded for real. Skipping the
// padding would leave the weight gradient with too few rows per product.
const thin = 8

// Conv adds a convolution with weights w[channels, x.C, size, size] and an optional bias.
func (g *Graph) Conv(x Tensor, w, bias Param, channels int, window Window) Tensor {
	if x.C < thin && window.Padding > 0 {
		x = g.pad(x, window.Padding)
		window.Padding = 0
	}
	c := &conv{
		plan:    newConvPlan(x.Shape, window.Output(x.Shape, channels), window, g.program.maxRows),
		packed:  g.program.reserve(firstScratch, w.Size),
		flipped: g.program.reserve(secondScratch, w.Size),
	}
	weights := g.weights(w)
	inputs := gorgonia.Nodes{x.node, weights}
	if bias.Size > 0 {
		inputs = append(inputs, g.weights(bias))
	}
	return g.layer(c.plan.out, c.forward, func(_, dy *gorgonia.Node) gorgonia.Nodes {
		grads := gorgonia.Nodes{
			g.gradient(x, c.inputGradient, dy, weights),
			g.paramGradient(w, c.weightGradient, dy, x.node),
		}
		if bias.Size > 0 {
			grads = append(grads, g.biasGradient(bias, dy))
		}
		return grads
	}, inputs...)
}

// conv runs a convPlan. A product needs its result's channels to be contiguous in
// the weights, and PyTorch's layout has the taps there, so each step transposes them first.
type conv struct {
	plan    *convPlan
	packed  *buffer // the weights or their gradient as [in, tap, out]
	flipped *buffer // the weights as [tap, out, in]
}

// pack turns w[out, in, tap] into [in, tap, out].
func (c *conv) pack(w []float32) []float32 {
	packed := c.packed.floats(len(w))
	kernel.Transpose(packed, w, c.plan.out.C, len(w)/c.plan.out.C)
	return packed
}

func (c *conv) forward(rows int, y []float32, in [][]float32) {
	x := in[0]
	w := c.pack(in[1])
	var bias []float32
	if len(in) > 2 {
		bias = in[2]
	}
	convolve(y, x, w, bias, c.plan.forward(), rows, c.plan.block)
}

func (c *conv) inputGradient(rows int, dx []float32, in [][]float32) {
	dy := in[0]
	w := c.flipped.floats(len(in[1]))
	kernel.Transpose(w, c.pack(in[1]), c.plan.in.C, len(w)/c.plan.in.C)
	if c.plan.window.Stride > 1 {
		clear(dx) // a stride can step over pixels
	}
	convolve(dx, dy, w, nil, c.plan.inputGradient(), rows, c.plan.block)
}

// convolve runs products whose rows are pixels, on a block of images at a time.
func convolve(dst, src, w, bias []float32, products []kernel.Product, images, block int) {
	for first := 0; first < images; first += block {
		n := min(block, images-first)
		for _, p := range products {
			p.CRows = p.CRows.Take(n)
			p.ARows = p.ARows.Take(n)
			p.Mul(dst[len(dst)/images*first:], src[len(src)/images*first:], w, bias)
		}
	}
}

// weightGradient sums over a block of images at a time, and then turns the result into PyTorch's layout.
func (c *conv) weightGradient(rows int, dw []float32, in [][]float32) {
	dy, x := in[0], in[1]
	packed := c.packed.floats(len(dw))
	clear(packed)
	for first := 0; first < rows; first += c.plan.sumBlock {
		n := min(c.plan.sumBlock, rows-first)
		for _, p := range c.plan.weightGradient() {
			p.ACols = p.ACols.Take(n)
			p.BRows = p.BRows.Take(n)
			p.MulAdd(packed, x[first*c.plan.in.Size():], dy[first*c.plan.out.Size():])
		}
	}
	kernel.Transpose(dw, packed, len(dw)/c.plan.out.C, c.plan.out.C)
}
