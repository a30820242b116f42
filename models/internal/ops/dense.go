package ops

import (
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
	d.split = g.program.split
	d.multiplyRows = d.forwardRows
	d.multiplyColumns = d.inputGradientColumns
	weights := g.weights(w)
	return g.layer(Shape{out, 1, 1}, d.forward, func(_, dy *gorgonia.Node) gorgonia.Nodes {
		return gorgonia.Nodes{
			g.gradient(x, d.inputGradient, dy, weights),
			g.weightGradient(d, w, dy, x.node),
			g.biasGradient(bias, 1, dy),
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
	// pieceRows is the unit in which cores divide the rows of the weights.
	pieceRows = 8
)

// dense is a dense layer's sizes, and the offset tables of its products.
type dense struct {
	in, out             int
	xT, yT              *buffer      // the transposed input and output
	xRows, yRows, wRows kernel.Index // where each row of those matrices starts
	inputs, outputs     kernel.Index // the columns of x and of y
	// forwards holds the forward product for each stride of xT and yT, once it has been used.
	forwards [blockRows / strideUnit]kernel.Product

	split                         *splitter
	multiplyRows, multiplyColumns job
}

// cost returns the multiply-adds of a product. A few rows take as long as a vector of them.
func (d *dense) cost(rows int) int { return d.in * d.out * max(rows, strideUnit) }

// blockStride returns the length of a row of xT and yT, for a block of up to rows samples.
func blockStride(rows int) int {
	return (min(rows, blockRows) + strideUnit - 1) / strideUnit * strideUnit
}

// forward computes yᵀ = w · xᵀ. With the samples along the vectors, the small
// activations are transposed and the large weights are read where they lie.
func (d *dense) forward(rows int, y []float32, in [][]float32) {
	x, bias := in[0], in[2]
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
		d.split.runInUnits(d.multiplyRows, operands{n, yT, in}, d.out, pieceRows, d.cost(n))
		kernel.TransposeBlock(y[first*d.out:], yT, d.out, n, d.out, stride)
	}
	for r := range rows {
		row := y[r*d.out:][:d.out]
		kernel.Add(row, row, bias)
	}
}

// forwardRows computes a piece's rows of yT, for one block of samples.
func (d *dense) forwardRows(own piece) {
	stride := blockStride(own.rows)
	outputs := own.whole(d.out, pieceRows)
	p := d.forwards[stride/strideUnit-1]
	p.CRows = p.CRows.Take(outputs.len())
	p.ARows = p.ARows.Take(outputs.len())
	p.Mul(own.out[outputs.first*stride:], own.in[1][outputs.first*d.in:], d.xT.data, nil)
}

// inputGradient computes dx = dy · w.
func (d *dense) inputGradient(rows int, dx []float32, in [][]float32) {
	d.split.runInUnits(d.multiplyColumns, operands{rows, dx, in}, d.in, panelWidth, d.cost(rows))
}

func (d *dense) inputGradientColumns(own piece) {
	dy, w := own.in[0], own.in[1]
	columns := own.whole(d.in, panelWidth)
	p := kernel.Product{
		CRows: d.xRows.Take(own.rows),
		ARows: d.yRows.Take(own.rows),
		ACols: d.outputs,
		BRows: d.wRows,
		Width: columns.len(),
	}
	p.Mul(own.out[columns.first:], dy, w[columns.first:], nil)
}

// weightGradient adds the op that computes dw = dyᵀ · x. Under plain SGD that changes w at once, and dw is never stored.
func (g *Graph) weightGradient(d *dense, w Param, dy, x *gorgonia.Node) *gorgonia.Node {
	p := g.program
	dw := kernel.NewOuter(d.out, d.in, p.maxRows)
	packed := p.reserve(firstScratch, dw.Scratch())
	step := min(d.out, partRows*max(1, partFloats/(partRows*d.in)))
	d.split.reserve(step * d.in)
	descend := func(own piece) {
		outputs := own.whole(d.out, pieceRows)
		weights := w.of(p.params)[outputs.first*d.in : outputs.end*d.in]
		if p.descent != nil && dw.SGD(weights, outputs.first, p.descent.Rate, p.descent.Decay) {
			return
		}
		parts := d.split.scratch(own)
		for first := outputs.first; first < outputs.end; first += step {
			part := parts[:min(step, outputs.end-first)*d.in]
			dw.Mul(part, first)
			p.sink(w.Offset+first*d.in, part)
		}
	}
	return g.apply(&value{home: inSink}, func(rows int, _ []float32, in [][]float32) {
		if p.norms != nil {
			d.measure(p.norms, in)
			return
		}
		dw.Set(in[0], in[1], packed.floats(dw.Scratch()))
		p.runSinking(descend, operands{}, d.out, pieceRows, d.cost(rows))
	}, nil, gorgonia.Nodes{dy, x})
}

// measure relies on a sample's weight gradient being the outer product of dy and x, whose norm is the product of theirs.
func (d *dense) measure(norms []float64, in [][]float32) {
	dy, x := in[0], in[1]
	for r := range norms {
		norms[r] += float64(squaredNorm(dy[r*d.out:][:d.out]) * squaredNorm(x[r*d.in:][:d.in]))
	}
}
