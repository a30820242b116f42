package ops

// A measuring pass goes backward like any other, but finds only how long each sample's own gradient is.
// Scaling the outputs' gradients by sample, and going backward again, then gives the sum of clipped gradients.
// No sample's gradient is ever stored whole. It is sound only if samples do not meet, as they do in batch norm.

// Measure sets norms[r] to the squared norm of row r's part of the gradient, over all parameters. It comes
// between Forward and Backward, in a program that was built for Measuring.
func (p *Program) Measure(norms []float64) {
	clear(norms)
	p.norms = norms
	p.run(p.backward)
	p.norms = nil
}

// measure adds to norms[r] the squared norm of row r's part of one parameter's gradient.
type measure func(norms []float64, in [][]float32)

// rowByRow measures a gradient by computing it for one row at a time. All its inputs must be activations.
func (g *Graph) rowByRow(p Param, run compute, inputs int) measure {
	scratch := g.program.reserve(sinkScratch, p.Size)
	row := make([][]float32, inputs)
	return func(norms []float64, in [][]float32) {
		gradient := scratch.floats(p.Size)
		for r := range norms {
			for i, all := range in {
				width := len(all) / len(norms)
				row[i] = all[r*width:][:width]
			}
			run(1, gradient, row)
			norms[r] += squaredNorm(gradient)
		}
	}
}

// squaredNorm sums in float64, where the square of a float32 is exact. Four sums keep the adder busy.
func squaredNorm(x []float32) float64 {
	var a, b, c, d float64
	for ; len(x) >= 4; x = x[4:] {
		a += float64(x[0]) * float64(x[0])
		b += float64(x[1]) * float64(x[1])
		c += float64(x[2]) * float64(x[2])
		d += float64(x[3]) * float64(x[3])
	}
	for _, v := range x {
		a += float64(v) * float64(v)
	}
	return (a + b) + (c + d)
}
