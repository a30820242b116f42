package ops

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/starling-learn/starling/internal/kernel"
)

// reluGradient takes dy and y. As y is positive exactly where x was, x need not be kept.
func reluGradient(p piece) { kernel.Gate(p.of(p.out), p.of(p.in[0]), p.of(p.in[1])) }

// ReLU adds max(0, x).
func (g *Graph) ReLU(x Tensor) Tensor {
	forward := g.bySamples(func(p piece) { kernel.Gate(p.of(p.out), p.of(p.in[0]), p.of(p.in[0])) })
	return g.layer(x.Shape, forward, func(y, dy *gorgonia.Node) gorgonia.Nodes {
		return gorgonia.Nodes{g.gradient(x, g.bySamples(reluGradient), dy, y)}
	}, x.node)
}

// AddReLU adds max(0, a + b), the end of a residual block.
func (g *Graph) AddReLU(a, b Tensor) Tensor {
	forward := g.bySamples(func(p piece) {
		for r := range p.samples().each {
			y := p.row(p.out, r)
			kernel.Add(y, p.row(p.in[0], r), p.row(p.in[1], r))
			kernel.Gate(y, y, y)
		}
	})
	return g.layer(a.Shape, forward, func(y, dy *gorgonia.Node) gorgonia.Nodes {
		both := g.gradient(a, g.bySamples(reluGradient), dy, y)
		return gorgonia.Nodes{both, both}
	}, a.node, b.node)
}

// Dropout adds, in training, the zeroing of each value with a chance, and scales up the rest.
func (g *Graph) Dropout(x Tensor, chance float64) Tensor {
	if !g.training {
		return x
	}
	p := g.program
	kept := float32(1 / (1 - chance)) // so that the expected output is x
	mask := p.newBuffer(x.Size() * p.maxRows)
	multiply := func(_ int, dst []float32, in [][]float32) {
		for i, m := range mask.floats(len(dst)) {
			dst[i] = m * in[0][i]
		}
	}
	forward := func(rows int, y []float32, in [][]float32) {
		factors := mask.floats(len(y))
		for i := range factors {
			factors[i] = kept
			if p.Noise.Float64() < chance {
				factors[i] = 0
			}
		}
		multiply(rows, y, in)
	}
	return g.layer(x.Shape, forward, func(_, dy *gorgonia.Node) gorgonia.Nodes {
		return gorgonia.Nodes{g.gradient(x, multiply, dy)}
	}, x.node)
}

// Pool adds 2×2 max pooling, fused with ReLU if asked. An odd last row or column is dropped.
func (g *Graph) Pool(x Tensor, relu bool) Tensor {
	var floor float32
	if !relu {
		floor = float32(math.Inf(-1))
	}
	out := Shape{x.C, x.H / 2, x.W / 2}
	line := x.W * x.C       // floats in a line of the input
	pooled := out.W * out.C // and of the output
	// top returns where the first of the two input lines under an output line starts.
	top := func(i int) int {
		image, h := i/out.H, i%out.H
		return (image*x.H + 2*h) * line
	}
	forward := g.bySamples(func(p piece) {
		y, src := p.of(p.out), p.of(p.in[0])
		for i := range p.samples().len() * out.H {
			kernel.Pool(y[i*pooled:][:pooled], src[top(i):], src[top(i)+line:], x.C, floor)
		}
	})
	backward := g.bySamples(func(p piece) {
		dx := p.of(p.out)
		dy, y, src := p.of(p.in[0]), p.of(p.in[1]), p.of(p.in[2])
		if x.H%2 == 1 || x.W%2 == 1 {
			clear(dx) // no window covers what was dropped
		}
		for i := range p.samples().len() * out.H {
			at := top(i)
			kernel.Unpool(dx[at:], dx[at+line:], src[at:], src[at+line:],
				y[i*pooled:][:pooled], dy[i*pooled:], x.C, floor)
		}
	})
	return g.layer(out, forward, func(y, dy *gorgonia.Node) gorgonia.Nodes {
		return gorgonia.Nodes{g.gradient(x, backward, dy, y, x.node)}
	}, x.node)
}
