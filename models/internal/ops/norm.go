package ops

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/starling-learn/starling/internal/kernel"
)

// PyTorch's defaults.
const (
	normEpsilon  = 1e-5
	normMomentum = 0.1
)

// GroupNorm adds normalisation of each sample over groups of channels.
func (g *Graph) GroupNorm(x Tensor, groups int, weight, bias Param) Tensor {
	return g.normalise(x, &norm{groupSize: x.C / groups, divisor: 1}, weight, bias)
}

// BatchNorm adds normalisation of x/divisor over the batch. If there are running
// statistics, training updates them and evaluation uses them.
func (g *Graph) BatchNorm(x Tensor, divisor float64, weight, bias, runningMean, runningVar Param) Tensor {
	n := &norm{groupSize: 1, wholeBatch: true, divisor: divisor, runningMean: runningMean, runningVar: runningVar}
	return g.normalise(x, n, weight, bias)
}

// norm normalises over a set of samples (one, or the batch) and a group of channels. Within a set, both the
// output and the input's gradient are affine in each channel, so a pass works out the coefficients and a kernel
// applies them. Conversions around products stop the compiler from fusing them into sums.
type norm struct {
	shape                   Shape
	groupSize               int // channels
	wholeBatch              bool
	divisor                 float64 // of the input
	runningMean, runningVar Param
	program                 *Program

	saved          *buffer // for each set: the mean and the reciprocal deviation of each channel
	perSample      *buffer // for each sample: two sums of each channel
	dWeight, dBias []float32
	zeros          []float32
}

// coefficients are what one set's pass works out. Each has a value for each channel.
type coefficients struct {
	sums, products       []float64
	scale, xScale, shift []float32 // for the kernels
}

func newCoefficients(doubles []float64, floats []float32) coefficients {
	c := len(doubles) / 2
	return coefficients{doubles[:c], doubles[c:], floats[:c], floats[c : 2*c], floats[2*c : 3*c]}
}

func (g *Graph) normalise(x Tensor, n *norm, weight, bias Param) Tensor {
	n.shape = x.Shape
	n.program = g.program
	n.perSample = g.program.reserve(firstScratch, 2*x.C*g.program.maxRows)
	n.dWeight = make([]float32, x.C)
	n.dBias = make([]float32, x.C)
	n.zeros = make([]float32, x.C)
	ops := n.bySample
	if n.wholeBatch {
		ops = n.byBatch
	}
	forward, backward := ops(g)
	weights := g.weights(weight)
	return g.layer(x.Shape, forward, func(_, dy *gorgonia.Node) gorgonia.Nodes {
		// The three gradients share their sums, so one op computes them all, and the other two wait for it.
		dx := g.apply(&value{width: x.Size()}, backward, nil, gorgonia.Nodes{dy, x.node, weights})
		return gorgonia.Nodes{
			dx,
			g.readyGradient(weight, n.dWeight, dx),
			g.readyGradient(bias, n.dBias, dx),
		}
	}, x.node, weights, g.weights(bias))
}

// readyGradient adds the op that hands over a gradient which another op has left in src, and has measured.
func (g *Graph) readyGradient(p Param, src []float32, after *gorgonia.Node) *gorgonia.Node {
	run := func(_ int, dst []float32, _ [][]float32) { copy(dst, src) }
	return g.measuredGradient(p, run, func([]float64, [][]float32) {}, after)
}

// bySample returns the ops of a norm whose sets are single samples. Each goes through all steps while it is in the cache.
func (n *norm) bySample(g *Graph) (forward, backward compute) {
	channels := n.shape.C
	split := g.program.split
	n.saved = g.program.newBuffer(2 * channels * g.program.maxRows)
	split.reserve(3 * channels)
	own := func(p piece) coefficients { return newCoefficients(p.space.Doubles(2*channels), split.scratch(p)) }
	normalise := g.bySamples(func(p piece) {
		k := own(p)
		for r := range p.samples().each {
			set := span{r, r + 1}
			n.sumInput(p.operands, r)
			n.findMean(k, set)
			n.sumDeviations(p.operands, set, r)
			n.findVariance(k, set)
			n.planOutput(k, p.operands, set)
			n.writeOutput(k, p.operands, r)
		}
	})
	differentiate := g.bySamples(func(p piece) {
		k := own(p)
		for r := range p.samples().each {
			set := span{r, r + 1}
			n.sumGradients(p.operands, set, r)
			n.planGradient(k, p.operands, set)
			n.writeGradient(k, p.operands, r)
		}
	})
	forward = func(rows int, y []float32, in [][]float32) {
		n.saved.floats(0) // the pieces must find it taken
		normalise(rows, y, in)
	}
	backward = func(rows int, dx []float32, in [][]float32) {
		differentiate(rows, dx, in)
		n.addParamGradients(rows)
	}
	return forward, backward
}

// byBatch returns the ops of a norm whose one set is the batch. All samples finish each step before the next one starts.
func (n *norm) byBatch(g *Graph) (forward, backward compute) {
	n.saved = g.program.newBuffer(2 * n.shape.C)
	k := newCoefficients(make([]float64, 2*n.shape.C), make([]float32, 3*n.shape.C))
	each := func(step func(o operands, r int)) compute {
		return g.bySamples(func(p piece) {
			for r := range p.samples().each {
				step(p.operands, r)
			}
		})
	}
	sumInputs := each(n.sumInput)
	sumDeviations := each(func(o operands, r int) { n.sumDeviations(o, upTo(o.rows), r) })
	writeOutputs := each(func(o operands, r int) { n.writeOutput(k, o, r) })
	sumGradients := each(func(o operands, r int) { n.sumGradients(o, upTo(o.rows), r) })
	writeGradients := each(func(o operands, r int) { n.writeGradient(k, o, r) })
	forward = func(rows int, y []float32, in [][]float32) {
		set := upTo(rows)
		if n.runningMean.Size > 0 && n.program.Momentum == 0 {
			n.recall(k, set)
		} else {
			sumInputs(rows, y, in)
			n.findMean(k, set)
			sumDeviations(rows, y, in)
			n.findVariance(k, set)
			n.remember(k, set)
		}
		n.planOutput(k, operands{rows, y, in}, set)
		writeOutputs(rows, y, in)
	}
	backward = func(rows int, dx []float32, in [][]float32) {
		sumGradients(rows, dx, in)
		n.planGradient(k, operands{rows, dx, in}, upTo(rows))
		n.addParamGradients(1)
		writeGradients(rows, dx, in)
	}
	return forward, backward
}

// statistics returns where the forward pass leaves a set's means and reciprocal standard deviations.
func (n *norm) statistics(set span) (mean, rstd []float32) {
	both := n.saved.floats(n.saved.size)[2*set.first*n.shape.C:]
	return both[:n.shape.C], both[n.shape.C : 2*n.shape.C]
}

// The two sums that a sample has.
const (
	ofValues = iota
	ofProducts
)

func (n *norm) sampleSums(kind, r int) []float32 {
	return n.perSample.data[(2*r+kind)*n.shape.C:][:n.shape.C]
}

// total adds the sums of a set's samples in order. Only the sum within a sample is in float32.
func (n *norm) total(dst []float64, kind int, set span) {
	clear(dst)
	for r := range set.each {
		for c, v := range n.sampleSums(kind, r) {
			dst[c] += float64(v)
		}
	}
}

// groupMean replaces per-channel totals over a set by the mean over each group.
func (n *norm) groupMean(totals []float64, set span) {
	count := float64(set.len() * n.shape.H * n.shape.W * n.groupSize)
	for first := 0; first < len(totals); first += n.groupSize {
		group := totals[first : first+n.groupSize]
		sum := 0.0
		for _, v := range group {
			sum += v
		}
		for c := range group {
			group[c] = sum / count
		}
	}
}

// The steps of the forward pass follow. Its inputs are x, the weight and the bias.

func (n *norm) sumInput(o operands, r int) {
	kernel.ColumnSum(n.sampleSums(ofValues, r), o.row(o.in[0], r))
}

// findMean saves the means, and leaves them in k.sums.
func (n *norm) findMean(k coefficients, set span) {
	mean, _ := n.statistics(set)
	n.total(k.sums, ofValues, set)
	n.groupMean(k.sums, set)
	for c, v := range k.sums {
		mean[c] = float32(v)
	}
}

func (n *norm) sumDeviations(o operands, set span, r int) {
	mean, _ := n.statistics(set)
	x := o.row(o.in[0], r)
	kernel.ColumnDot(n.sampleSums(ofProducts, r), x, mean, x, mean)
}

// findVariance leaves the variances in k.products.
func (n *norm) findVariance(k coefficients, set span) {
	n.total(k.products, ofProducts, set)
	n.groupMean(k.products, set)
}

// remember updates the running statistics, if there are any. They are those of x/divisor, and k has those of x.
func (n *norm) remember(k coefficients, set span) {
	runningMean := n.runningMean.of(n.program.params)
	runningVar := n.runningVar.of(n.program.params)
	squared := n.divisor * n.divisor
	count := float64(set.len() * n.shape.H * n.shape.W)
	for c := range runningMean {
		unbiased := k.products[c] * count / max(1, count-1)
		runningMean[c] += float32(n.program.Momentum * (float32(k.sums[c]/n.divisor) - runningMean[c]))
		runningVar[c] += float32(n.program.Momentum * (float32(unbiased/squared) - runningVar[c]))
	}
}

// recall takes the means and the variances from the running statistics.
func (n *norm) recall(k coefficients, set span) {
	runningMean := n.runningMean.of(n.program.params)
	runningVar := n.runningVar.of(n.program.params)
	squared := n.divisor * n.divisor
	mean, _ := n.statistics(set)
	for c := range mean {
		mean[c] = float32(float64(runningMean[c]) * n.divisor)
		k.products[c] = float64(runningVar[c]) * squared
	}
}

// planOutput finds the coefficients of y = weight·(x − mean)·rstd + bias.
func (n *norm) planOutput(k coefficients, o operands, set span) {
	weight, bias := o.in[1], o.in[2]
	mean, rstd := n.statistics(set)
	for c, variance := range k.products {
		// Dividing x first would change nothing but the size of epsilon against the variance.
		rstd[c] = float32(1 / math.Sqrt(variance+float64(normEpsilon*n.divisor*n.divisor)))
		k.scale[c] = weight[c] * rstd[c]
		k.shift[c] = bias[c] - float32(mean[c]*k.scale[c])
	}
}

func (n *norm) writeOutput(k coefficients, o operands, r int) {
	kernel.Affine(o.row(o.out, r), o.row(o.in[0], r), k.scale, k.shift)
}

// The steps of the backward pass follow. Its inputs are dy, x and the weight.

func (n *norm) sumGradients(o operands, set span, r int) {
	mean, _ := n.statistics(set)
	dy := o.row(o.in[0], r)
	kernel.ColumnSum(n.sampleSums(ofValues, r), dy)
	kernel.ColumnDot(n.sampleSums(ofProducts, r), dy, n.zeros, o.row(o.in[1], r), mean)
}

// planGradient finds the coefficients of this, with x̂ the normalised input and means taken over the set and group:
//
//	dx = rstd · (weight·dy − mean(weight·dy) − x̂·mean(weight·dy·x̂))
//
// It leaves the set's part of the gradients of the bias and the weight in place of its first sample's sums.
func (n *norm) planGradient(k coefficients, o operands, set span) {
	weight := o.in[2]
	mean, rstd := n.statistics(set)
	n.total(k.sums, ofValues, set)
	n.total(k.products, ofProducts, set)
	dBias := n.sampleSums(ofValues, set.first)
	dWeight := n.sampleSums(ofProducts, set.first)
	for c := range weight {
		k.products[c] *= float64(rstd[c]) // now Σ dy·x̂
		dBias[c] = float32(k.sums[c])
		dWeight[c] = float32(k.products[c])
		if norms := n.program.norms; norms != nil { // a set is then one sample
			norms[set.first] += float64(k.sums[c]*k.sums[c]) + float64(k.products[c]*k.products[c])
		}
		k.sums[c] *= float64(weight[c])
		k.products[c] *= float64(weight[c])
	}
	n.groupMean(k.sums, set)
	n.groupMean(k.products, set)
	// With x̂ = (x − mean)·rstd, the formula is scale·dy + xScale·x + shift.
	for c, r := range rstd {
		k.scale[c] = weight[c] * r
		k.xScale[c] = -r * r * float32(k.products[c])
		k.shift[c] = -float32(r*float32(k.sums[c])) - float32(mean[c]*k.xScale[c])
	}
}

func (n *norm) writeGradient(k coefficients, o operands, r int) {
	kernel.Affine2(o.row(o.out, r), o.row(o.in[0], r), k.scale, o.row(o.in[1], r), k.xScale, k.shift)
}

// addParamGradients adds up what planGradient has left for each set.
func (n *norm) addParamGradients(sets int) {
	clear(n.dBias)
	clear(n.dWeight)
	for set := range sets {
		kernel.Add(n.dBias, n.dBias, n.sampleSums(ofValues, set))
		kernel.Add(n.dWeight, n.dWeight, n.sampleSums(ofProducts, set))
	}
}
