package ops

import "gorgonia.org/gorgonia"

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

// geometry is the shapes of one convolution.
type geometry struct {
	in, out Shape
	window  Window
}

func (g geometry) filters() filters {
	return filters{terms: g.in.C, columns: panels(g.out.C), taps: g.window.Size * g.window.Size}
}

// cost returns the multiply-adds that the definition takes for a batch, in any direction.
func (g geometry) cost(rows int) int { return rows * g.out.H * g.out.W * g.filters().size() }

// algorithm makes the ops of a convolution, and reserves their memory.
type algorithm interface {
	forward() compute        // takes x, w and the bias if there is one
	inputGradient() compute  // takes dy and w
	weightGradient() compute // takes dy and x
}

// Conv adds a convolution with weights w[channels, x.C, size, size] and an optional bias.
func (g *Graph) Conv(x Tensor, w, bias Param, channels int, window Window) Tensor {
	if x.C < thin && window.Padding > 0 {
		x = g.pad(x, window.Padding)
		window.Padding = 0
	}
	shapes := geometry{x.Shape, window.Output(x.Shape, channels), window}
	var a algorithm = direct{shapes, g.program}
	if shapes.suitsWinograd() {
		a = winograd{shapes, cacheBlocking, g.program}
	}
	return g.convolution(a, x, w, bias, shapes.out)
}

func (g *Graph) convolution(a algorithm, x Tensor, w, bias Param, out Shape) Tensor {
	weights := g.weights(w)
	inputs := gorgonia.Nodes{x.node, weights}
	if bias.Size > 0 {
		inputs = append(inputs, g.weights(bias))
	}
	return g.layer(out, a.forward(), func(_, dy *gorgonia.Node) gorgonia.Nodes {
		grads := gorgonia.Nodes{
			g.gradient(x, a.inputGradient(), dy, weights),
			g.paramGradient(w, a.weightGradient(), dy, x.node),
		}
		if bias.Size > 0 {
			grads = append(grads, g.biasGradient(bias, out.H*out.W, dy))
		}
		return grads
	}, inputs...)
}

// biasOf returns the bias of some channels from a forward op's inputs, or nil if there is none.
func biasOf(in [][]float32, channels span) []float32 {
	if len(in) < 3 {
		return nil
	}
	return in[2][channels.first:channels.end]
}
