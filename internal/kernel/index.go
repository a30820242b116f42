package kernel

import (
	"math"
	"slices"
)

// Index is a table of element offsets: a pattern, repeated at a fixed step.
// It knows its largest offset, so a product checks its bounds in constant time.
type Index struct {
	offsets []int32
	period  int // length of the pattern
	step    int
	peak    int // largest offset in the pattern
}

// Repeat returns the offsets pattern[i] + r·step for r below repeats, r-major.
func Repeat(pattern []int, step, repeats int) Index {
	x := Index{offsets: make([]int32, 0, len(pattern)*repeats), period: len(pattern), step: step}
	if len(pattern) == 0 {
		return x
	}
	x.peak = slices.Max(pattern)
	if slices.Min(pattern) < 0 || step < 0 || x.peak+(repeats-1)*step > math.MaxInt32 {
		panic("kernel: offset out of range")
	}
	for r := range repeats {
		for _, offset := range pattern {
			x.offsets = append(x.offsets, int32(offset+r*step))
		}
	}
	return x
}

// Table returns the given offsets.
func Table(offsets []int) Index { return Repeat(offsets, 0, 1) }

// Stride returns the n offsets 0, step, 2·step and so on.
func Stride(step, n int) Index { return Repeat([]int{0}, step, n) }

// Take returns the first repeats of the pattern. It shares the table, and allocates nothing.
func (x Index) Take(repeats int) Index {
	x.offsets = x.offsets[:repeats*x.period]
	return x
}

// last returns the largest offset of a table that is not empty.
func (x Index) last() int { return x.peak + (len(x.offsets)/x.period-1)*x.step }
