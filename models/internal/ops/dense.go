package ops

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/starling-learn/starling/internal/kernel"
)

// Dense adds y[rows, out] = x[rows, in] · w[out, in]ᵀ + bias[out]. An image is
// flattened first, in PyTorch's order.
func (g *Graph) Dense(x Tensor, w, bias Param) Tensor {
	x = g.flatten(x)
	in, out := x.C, bias.Size
	maxRows := g.program.maxRows
	d := &dense{
		in:      in,
		out:     out,
		xT:      g.program.reserve(firstScratch, in*blockStride(maxRows)),
		yT:      g.program.reserve(secondScratch, out*blockStride(maxRows)),
		xRows:   kernel.Stride(in, maxRows),
		yRows:   kernel.Stride(out, maxRows),
		wRows:   kernel.Stride(in, out),
		inputs:  kernel.Stride(1, in),
		outputs: kernel.Stride(1, out),
	}
	weights := g.weights(w)
	return g.layer(Shape{out, 1, 1}, d.forward, func(_, dy *gorgonia.Node) gorgonia.Nodes {
		return gorgonia.Nodes{
			g.gradient(x, d.inputGradient, dy, weights),
			g.weightGradient(d, w, dy, x.node),
			g.biasGradient(bias, dy),
		}
	}, x.node, weights, g.weights(bias))
}

const (
	// partFloats of a gradient stay in the first-level cache until they have been used.
	partFloats = 4096
	// partRows of the weight gradient are whole tiles on every path, and enough to pay for reading all of x.
	partRows = 24
	// blockRows samples go forward at a time. More would not fill the tiles better, and would push xT out of the cache.
	blockRows = 32
	// strideUnit keeps the rows of xT aligned with the vectors, and its tables few.
	strideUnit = 8
)

// dense is a dense layer's sizes, and the offset tables of its products.
type dense struct {
	in, out             int
	xT, yT              *buffer      // the transposed input and output
	xRows, yRows, wRows kernel.Index // where each row of those matrices starts
	inputs, outputs     kernel.Index // the columns of x and of y
	// forwards holds the forward product for each stride of xT and yT, once it has been used.
	forwards [blockRows / strideUnit]kernel.Product
}

// blockStride returns the length of a row of xT and yT, for a block of up to rows samples.
func blockStride(rows int) int {
	return (min(rows, blockRows) + strideUnit - 1) / strideUnit * strideUnit
}

// forward computes yᵀ = w · xᵀ. With the samples along the vectors, the small
// activations are transposed and the large weights are read where they lie.
func (d *dense) forward(rows int, y []float32, in [][]float32) {
	x, w, bias := in[0], in[1], in[2]
	for first := 0; first < rows; first += blockRows {
		n := min(blockRows, rows-first)
		stride := blockStride(n)
		p := &d.forwards[stride/strideUnit-1]
		if p.Width == 0 {
			*p = kernel.Product{
				CRows: kernel.Stride(stride, d.out),
				ARows: d.wRows,
				ACols: d.inputs,
				BRows: kernel.Stride(stride, d.in),
			}
		}
		p.Width = kernel.FastWidth(n)
		xT := d.xT.floats(d.in * stride)
		yT := d.yT.floats(d.out * stride)
		if p.Width > n {
			clear(xT) // what was left there may be subnormal, and so slow
		}
		kernel.TransposeBlock(xT, x[first*d.in:], n, d.in, stride, d.in)
		p.Mul(yT, w, xT, nil)
		kernel.TransposeBlock(y[first*d.out:], yT, d.out, n, d.out, stride)
	}
	for r := range rows {
		row := y[r*d.out:][:d.out]
		kernel.Add(row, row, bias)
	}
}

// inputGradient computes dx = dy · w.
func (d *dense) inputGradient(rows int, dx []float32, in [][]float32) {
	dy, w := in[0], in[1]
	p := kernel.Product{
		CRows: d.xRows.Take(rows),
		ARows: d.yRows.Take(rows),
		ACols: d.outputs,
		BRows: d.wRows,
		Width: d.in,
	}
	p.Mul(dx, dy, w, nil)
}

// weightGradient adds the op that computes dw = dyᵀ · x. Under plain SGD that changes w at once, and dw is never stored.
func (g *Graph) weightGradient(d *dense, w Param, dy, x *gorgonia.Node) *gorgonia.Node {
	p := g.program
	dw := kernel.NewOuter(d.out, d.in, p.maxRows)
	packed := p.reserve(firstScratch, dw.Scratch())
	step := min(d.out, partRows*max(1, partFloats/(partRows*d.in)))
	parts := p.reserve(sinkScratch, step*d.in)
	return g.apply(&value{home: inSink}, func(_ int, _ []float32, in [][]float32) {
		if p.norms != nil {
			d.measure(p.norms, in)
			return
		}
		dw.Set(in[0], in[1], packed.floats(dw.Scratch()))
		if p.descent != nil && dw.SGD(w.of(p.params), p.descent.Rate, p.descent.Decay) {
			return
		}
		for first := 0; first < d.out; first += step {
			part := parts.floats(min(step, d.out-first) * d.in)
			dw.Mul(part, first)
			p.sink(w.Offset+first*d.in, part)
		}
	}, nil, gorgonia.Nodes{dy, x})
}

// measure relies on a sample's weight gradient being the outer product of dy and x, whose norm is the product of theirs.
func (d *dense) measure(norms []float64, in [][]float32) {
	dy, x := in[0], in[1]
	for r := range norms {
		norms[r] += float64(squaredNorm(dy[r*d.out:][:d.out]) * squaredNorm(x[r*d.in:][:d.in]))
	}
}

// biasGradient adds the op that sums dy over samples and pixels. It takes a block of rows at a
// time, because the kernel walks down each group of columns in turn.
func (g *Graph) biasGradient(bias Param, dy *gorgonia.Node) *gorgonia.Node {
	scratch := g.program.reserve(firstScratch, bias.Size)
	block := bias.Size * max(64, partFloats/bias.Size)
	return g.paramGradient(bias, func(_ int, db []float32, in [][]float32) {
		clear(db)
		for rows := range slices.Chunk(in[0], block) {
			sums := scratch.floats(len(db))
			kernel.ColumnSum(sums, rows)
			kernel.Add(db, db, sums)
		}
	}, dy)
}
