package accountant

import (
	"math"
	"math/bits"
	"math/cmplx"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/stat/distuv"
)

// The privacy loss of an output is the logarithm of how much likelier it is with one data set than with its neighbour.
// The losses of steps add up, and δ(ε) is the mean of max(0, 1 − e^(ε − loss)). This file puts one step's
// losses on a grid, and convolves them. Each simplification can only raise δ.

const (
	// maxCells bounds a grid, and with it the time. A coarser grid gives a looser bound.
	maxCells = 1 << 18
	// leastLossNoise keeps e^loss within the floats.
	leastLossNoise = 0.1
	// tailShare is the part of δ that each of the cut tails may take.
	tailShare = 1e-4
)

// lossEpsilon returns the ε from the distribution of the privacy loss, or infinity where it cannot tell.
func (s Steps) lossEpsilon(noise, delta float64) float64 {
	rounding := 1e-13 + 2e-15*float64(s.Count) // the transform's error, which the power multiplies
	if noise < leastLossNoise || rounding > delta/2 {
		return math.Inf(1)
	}
	removing := step{rate: s.Rate, noise: noise, sign: 1}.epsilon(s.Count, delta-rounding)
	if s.Rate == 1 { // the two directions are then the same
		return removing
	}
	adding := step{rate: s.Rate, noise: noise, sign: -1}.epsilon(s.Count, delta-rounding)
	return max(removing, adding)
}

// step is the worst pair of outputs: N(0, σ²) without the sample, and with it the same, moved by 1 if the sample is taken.
// With the sign 1 the output is drawn with the sample, and with −1 without it.
type step struct{ rate, noise, sign float64 }

// loss returns the privacy loss of the output x.
func (s step) loss(x float64) float64 {
	return s.sign * math.Log(1-s.rate+s.rate*math.Exp((2*x-1)/(2*s.noise*s.noise)))
}

// beyond returns the chance of a loss above a value, for the data set that the output is drawn with and for the other.
func (s step) beyond(loss float64) (own, other float64) {
	excess := math.Expm1(s.sign*loss) + s.rate
	if s.rate == 1 {
		excess = math.Exp(s.sign * loss) // the same, without the cancellation
	}
	x := 0.5 + s.noise*s.noise*math.Log(max(0, excess/s.rate)) // the output that has this loss
	tail := func(mean float64) float64 { return math.Erfc(s.sign*(x-mean)/(s.noise*math.Sqrt2)) / 2 }
	without := tail(0)
	with := (1-s.rate)*without + s.rate*tail(1)
	if s.sign > 0 {
		return with, without
	}
	return without, with
}

// epsilon returns the ε of count such steps.
func (s step) epsilon(count int, delta float64) float64 {
	tail := tailShare * delta
	reach := -distuv.UnitNormal.Quantile(tail/float64(count)) * s.noise
	a, b := s.loss(-reach), s.loss(1+reach)
	low, high := min(a, b), max(a, b)
	// A grid adds a sixth of its squared spacing to the variance of a step's loss, so it goes by that loss's deviation.
	deviation := min(s.rate*math.Sqrt(math.Expm1(1/(s.noise*s.noise))), 1/s.noise)
	spacing := max(min(deviation/10, 0.02), 4*(high-low)/maxCells)
	for range 8 {
		one := s.onGrid(low, high, spacing)
		first, last := one.window(count, tail)
		if last-first < maxCells {
			return one.compose(count, first, last, tail).epsilon(delta)
		}
		spacing *= 1.25 * float64(last-first) / maxCells
	}
	return math.Inf(1)
}

// losses is a distribution in which mass[i] is the chance of the loss (first + i)·spacing.
type losses struct {
	spacing  float64
	first    int
	mass     []float64
	infinite float64 // the chance of a loss that no ε covers
}

// onGrid moves the chance of each interval to its two ends, in the shares that keep the interval's chance under both
// data sets. The real step can be had from the result by merging outputs, so it reveals no more.
func (s step) onGrid(low, high, spacing float64) losses {
	first := int(math.Floor(low / spacing))
	last := int(math.Ceil(high / spacing))
	mass := make([]float64, last-first+1)
	own, other := s.beyond(float64(first) * spacing)
	mass[0] = 1 - own // lower losses are raised
	for i := range last - first {
		from := float64(first+i) * spacing
		nextOwn, nextOther := s.beyond(float64(first+i+1) * spacing)
		chance := max(0, own-nextOwn)
		upper := (chance - (other-nextOther)*math.Exp(from)) / -math.Expm1(-spacing)
		upper = min(max(upper, 0), chance)
		mass[i] += chance - upper
		mass[i+1] += upper
		own = nextOwn
		other = nextOther
	}
	return losses{spacing: spacing, first: first, mass: mass, infinite: own}
}

// window returns the cells that the sum of count losses leaves on either side with a chance of at most tail.
// It is Chernoff's bound, at exponents around the one that suits a normal distribution.
func (l losses) window(count int, tail float64) (first, last int) {
	var mean, square float64
	for i, m := range l.mass {
		cell := float64(l.first + i)
		mean += m * cell
		square += m * cell * cell
	}
	n := float64(count)
	normal := math.Sqrt(-2 * math.Log(tail) / (n * max(square-mean*mean, 1e-6)))
	low := n * float64(l.first)
	high := n * float64(l.first+len(l.mass)-1)
	for exponent := 2 * normal; exponent > normal/1000; exponent /= 3 {
		high = min(high, (n*l.logMoment(exponent)-math.Log(tail))/exponent)
		low = max(low, -(n*l.logMoment(-exponent)-math.Log(tail))/exponent)
	}
	return int(math.Floor(low)), int(math.Ceil(high))
}

// logMoment returns the logarithm of the mean of e^(exponent·cell), or infinity if that is beyond the floats.
func (l losses) logMoment(exponent float64) float64 {
	sum := 0.0
	for i, m := range l.mass {
		if m > 0 {
			sum += m * math.Exp(exponent*float64(l.first+i))
		}
	}
	if sum == 0 {
		return math.Inf(1)
	}
	return math.Log(sum)
}

// compose returns the sum of count losses, within a window. The transform wraps what is outside around.
// That raises the sums from below. Those from above are counted as infinite too.
func (l losses) compose(count, first, last int, tail float64) losses {
	size := max(2, 1<<bits.Len(uint(last-first)))
	wrap := func(cell int) int { return cell & (size - 1) }
	circle := make([]float64, size)
	for i, m := range l.mass {
		circle[wrap(l.first+i)] += m
	}
	transform := fourier.NewFFT(size)
	spectrum := transform.Coefficients(nil, circle)
	negligible := math.Exp(-100 / float64(count)) // most frequencies vanish in the power
	for i, c := range spectrum {
		spectrum[i] = 0
		if cmplx.Abs(c) > negligible {
			spectrum[i] = cmplx.Pow(c, complex(float64(count), 0))
		}
	}
	transform.Sequence(circle, spectrum)
	sum := losses{spacing: l.spacing, first: first, mass: make([]float64, size), infinite: float64(count)*l.infinite + tail}
	for i := range sum.mass {
		sum.mass[i] = max(0, circle[wrap(first+i)]/float64(size))
	}
	return sum
}

// epsilon returns the least ε whose δ is at most the given one.
func (l losses) epsilon(delta float64) float64 {
	// At a cell's loss, δ is above − discounted, where both sum over the cells from that one up.
	above := l.infinite
	discounted := 0.0
	decay := math.Exp(-l.spacing)
	for i := len(l.mass) - 1; ; i-- {
		above += l.mass[i]
		discounted += l.mass[i]
		loss := float64(l.first+i) * l.spacing
		switch {
		case above-discounted*decay > delta: // ε lies between this cell and the one below
			return max(0, loss+math.Log((above-delta)/discounted))
		case i == 0 || loss <= 0:
			return max(0, loss)
		}
		discounted *= decay
	}
}
