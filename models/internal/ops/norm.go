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

	saved *buffer // for each set: the mean and the reciprocal deviation of each channel

	// The rest have a value for each channel.
	sums, products       []float64
	sampleSums           []float32
	dWeight, dBias       []float32
	scale, xScale, shift []float32 // the kernels' coefficients
	zeros                []float32
}

func (g *Graph) normalise(x Tensor, n *norm, weight, bias Param) Tensor {
	n.shape = x.Shape
	n.program = g.program
	sets := g.program.maxRows / n.setSize(g.program.maxRows)
	n.saved = g.program.newBuffer(2 * x.C * sets)
	n.sums = make([]float64, x.C)
	n.products = make([]float64, x.C)
	for _, v := range []*[]float32{&n.sampleSums, &n.dWeight, &n.dBias, &n.scale, &n.xScale, &n.shift, &n.zeros} {
		*v = make([]float32, x.C)
	}
	weights := g.weights(weight)
	return g.layer(x.Shape, n.forward, func(_, dy *gorgonia.Node) gorgonia.Nodes {
		// The three gradients share their sums, so one op computes them all, and the other two wait for it.
		dx := g.apply(&value{width: x.Size()}, n.backward, nil, gorgonia.Nodes{dy, x.node, weights})
		return gorgonia.Nodes{
			dx,
			g.readyGradient(weight, n.dWeight, dx),
			g.readyGradient(bias, n.dBias, dx),
		}
	}, x.node, weights, g.weights(bias))
}

// readyGradient adds the op that hands over a gradient which another op has left in src, and has measured.
func (g *Graph) readyGradient(p Param, src []float32, after *gorgonia.Node) *gorgonia.Node {
	run := func(_, _ int, dst []float32, _ [][]float32) { copy(dst, src) }
	return g.gradientInParts(p, p.Size, run, func([]float64, [][]float32) {}, after)
}

// setSize returns how many samples of a batch are normalised together.
func (n *norm) setSize(rows int) int {
	if n.wholeBatch {
		return rows
	}
	return 1
}

// statistics returns where the forward pass leaves a set's means and reciprocal standard deviations.
func (n *norm) statistics(set int) (mean, rstd []float32) {
	both := n.saved.floats(n.saved.size)[2*set*n.shape.C:]
	return both[:n.shape.C], both[n.shape.C : 2*n.shape.C]
}

// total sums a column kernel over samples. Only the sum within a sample is in float32.
func (n *norm) total(dst []float64, floats int, column func(dst []float32, from, to int)) {
	clear(dst)
	n.eachSample(floats, func(from, to int) {
		column(n.sampleSums, from, to)
		for c, v := range n.sampleSums {
			dst[c] += float64(v)
		}
	})
}

// groupMean replaces per-channel totals over a set of the given floats by the mean over each group.
func (n *norm) groupMean(totals []float64, floats int) {
	count := float64(floats / n.shape.C * n.groupSize)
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

// forward computes y = weight·(x − mean)·rstd + bias.
func (n *norm) forward(rows int, y []float32, in [][]float32) {
	weight, bias := in[1], in[2]
	floats := n.setSize(rows) * n.shape.Size()
	for set := range len(y) / floats {
		x := in[0][set*floats:][:floats]
		mean, rstd := n.statistics(set)
		for c, variance := range n.moments(mean, x) {
			// Dividing x first would change nothing but the size of epsilon against the variance.
			rstd[c] = float32(1 / math.Sqrt(variance+float64(normEpsilon*n.divisor*n.divisor)))
			n.scale[c] = weight[c] * rstd[c]
			n.shift[c] = bias[c] - float32(mean[c]*n.scale[c])
		}
		n.eachSample(floats, func(from, to int) {
			kernel.Affine(y[set*floats:][from:to], x[from:to], n.scale, n.shift)
		})
	}
}

// eachSample keeps the column kernels, which pass over their rows several times, within the cache.
func (n *norm) eachSample(floats int, do func(from, to int)) {
	for from := 0; from < floats; from += n.shape.Size() {
		do(from, from+n.shape.Size())
	}
}

// moments sets the mean of each channel, and returns the variances. They are those of x itself, while
// the running statistics are those of x/divisor. If it measures them, it also updates the running ones.
func (n *norm) moments(mean, x []float32) []float64 {
	runningMean := n.runningMean.of(n.program.params)
	runningVar := n.runningVar.of(n.program.params)
	variance := n.products
	squared := n.divisor * n.divisor
	if len(runningMean) > 0 && n.program.Momentum == 0 {
		for c := range mean {
			mean[c] = float32(float64(runningMean[c]) * n.divisor)
			variance[c] = float64(runningVar[c]) * squared
		}
		return variance
	}
	n.total(n.sums, len(x), func(dst []float32, from, to int) { kernel.ColumnSum(dst, x[from:to]) })
	n.groupMean(n.sums, len(x))
	for c, v := range n.sums {
		mean[c] = float32(v)
	}
	n.total(variance, len(x), func(dst []float32, from, to int) {
		kernel.ColumnDot(dst, x[from:to], mean, x[from:to], mean)
	})
	n.groupMean(variance, len(x))

	count := float64(len(x) / n.shape.C)
	for c := range runningMean {
		unbiased := variance[c] * count / max(1, count-1)
		runningMean[c] += float32(n.program.Momentum * (float32(n.sums[c]/n.divisor) - runningMean[c]))
		runningVar[c] += float32(n.program.Momentum * (float32(unbiased/squared) - runningVar[c]))
	}
	return variance
}

// backward computes, with x̂ the normalised input and means taken over the set and group,
//
//	dx = rstd · (weight·dy − mean(weight·dy) − x̂·mean(weight·dy·x̂))
func (n *norm) backward(rows int, dx []float32, in [][]float32) {
	weight := in[2]
	floats := n.setSize(rows) * n.shape.Size()
	clear(n.dWeight)
	clear(n.dBias)
	for set := range len(dx) / floats {
		dy := in[0][set*floats:][:floats]
		x := in[1][set*floats:][:floats]
		mean, rstd := n.statistics(set)
		n.total(n.sums, floats, func(dst []float32, from, to int) { kernel.ColumnSum(dst, dy[from:to]) })
		n.total(n.products, floats, func(dst []float32, from, to int) {
			kernel.ColumnDot(dst, dy[from:to], n.zeros, x[from:to], mean)
		})
		for c := range weight {
			n.products[c] *= float64(rstd[c]) // now Σ dy·x̂
			n.dBias[c] += float32(n.sums[c])
			n.dWeight[c] += float32(n.products[c])
			if norms := n.program.norms; norms != nil { // a set is then one sample
				norms[set] += float64(n.sums[c]*n.sums[c]) + float64(n.products[c]*n.products[c])
			}
			n.sums[c] *= float64(weight[c])
			n.products[c] *= float64(weight[c])
		}
		n.groupMean(n.sums, floats)
		n.groupMean(n.products, floats)
		// With x̂ = (x − mean)·rstd, the formula is scale·dy + xScale·x + shift.
		for c, r := range rstd {
			n.scale[c] = weight[c] * r
			n.xScale[c] = -r * r * float32(n.products[c])
			n.shift[c] = -float32(r*float32(n.sums[c])) - float32(mean[c]*n.xScale[c])
		}
		n.eachSample(floats, func(from, to int) {
			kernel.Affine2(dx[set*floats:][from:to], dy[from:to], n.scale, x[from:to], n.xScale, n.shift)
		})
	}
}
