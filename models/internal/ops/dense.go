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
	in, out, maxRows := x.C, bias.Size, g.program.maxRows
	d := &dense{
		in: in, out: out,
		xT: g.program.reserve(0, in*maxRows), yT: g.program.reserve(1, out*maxRows),
		xRows: kernel.Stride(in, maxRows), yRows: kernel.Stride(out, maxRows),
		wRows: kernel.Stride(in, out), outputs: kernel.Stride(1, out), inputs: kernel.Stride(1, in),
	}
	weights := g.weights(w)
	return g.layer(Shape{out, 1, 1}, d.forward, func(_, dy *gorgonia.Node) gorgonia.Nodes {
		return gorgonia.Nodes{
			g.gradient(x, d.inputGradient, dy, weights),
			g.gradientInParts(w, in*kernel.TileRows()*max(1, partFloats/in/kernel.TileRows()), d.weightGradient, dy, x.node),
			g.biasGradient(bias, dy),
		}
	}, x.node, weights, g.weights(bias))
}

// partFloats of the weight gradient stay in the first-level cache until the optimizer has used them.
const partFloats = 4096

type dense struct {
	in, out             int
	xT, yT              *buffer
	xRows, yRows, wRows kernel.Index
	inputs, outputs     kernel.Index
	transposed          [2]kernel.Product // the forward product for the last two row counts
}

// forward computes yᵀ = w · xᵀ. With the samples along the vectors, the small
// activations are transposed and the large weights are read where they lie.
func (d *dense) forward(rows int, y []float32, in [][]float32) {
	x, w, bias := in[0], in[1], in[2]
	if d.transposed[0].Width != rows {
		d.transposed[0], d.transposed[1] = d.transposed[1], d.transposed[0]
	}
	if d.transposed[0].Width != rows {
		d.transposed[0] = kernel.Product{
			CRows: kernel.Stride(rows, d.out), ARows: d.wRows,
			ACols: d.inputs, BRows: kernel.Stride(rows, d.in), Width: rows,
		}
	}
	xT, yT := d.xT.floats(len(x)), d.yT.floats(len(y))
	kernel.Transpose(xT, x, rows, d.in)
	d.transposed[0].Mul(yT, w, xT, nil)
	kernel.Transpose(y, yT, d.out, rows)
	for r := range rows {
		row := y[r*d.out:][:d.out]
		kernel.Add(row, row, bias)
	}
}

// inputGradient computes dx = dy · w.
func (d *dense) inputGradient(rows int, dx []float32, in [][]float32) {
	p := kernel.Product{CRows: d.xRows.Take(rows), ARows: d.yRows.Take(rows), ACols: d.outputs, BRows: d.wRows, Width: d.in}
	p.Mul(dx, in[0], in[1], nil)
}

// weightGradient computes some rows of dw = dyᵀ · x.
func (d *dense) weightGradient(rows, from int, dw []float32, in [][]float32) {
	n := len(dw) / d.in
	p := kernel.Product{CRows: d.wRows.Take(n), ARows: d.outputs.Take(n), ACols: d.yRows.Take(rows), BRows: d.xRows.Take(rows), Width: d.in}
	p.Mul(dw, in[0][from/d.in:], in[1], nil)
}

// biasGradient adds the op that sums dy over samples and pixels. It takes a block of rows at a
// time, because the kernel walks down each group of columns in turn.
func (g *Graph) biasGradient(bias Param, dy *gorgonia.Node) *gorgonia.Node {
	scratch, block := g.program.reserve(0, bias.Size), bias.Size*max(64, partFloats/bias.Size)
	return g.paramGradient(bias, func(_ int, db []float32, in [][]float32) {
		clear(db)
		for rows := range slices.Chunk(in[0], block) {
			sums := scratch.floats(len(db))
			kernel.ColumnSum(sums, rows)
			kernel.Add(db, db, sums)
		}
	}, dy)
}
