package kernel

import (
	"math"
	"slices"
	"testing"
)

func (a *arena) lines(count, n int) *Lines {
	var lines Lines
	for i := range count {
		lines[i] = a.floats(n)
	}
	return &lines
}

func TestTransformsGiveTheTwinsBits(t *testing.T) {
	for width := 1; width <= 50; width++ {
		const groups = 3
		size := groups * (width + 5)
		transform := Transform{DstGroups: Stride(width+5, groups), SrcGroups: Stride(width/2, groups), Width: width}
		var want []uint32
		for _, path := range slices.Backward(Paths()) {
			a := newArena(width)
			on(t, path, func() {
				transform.Spread(a.lines(Points, size), a.lines(Points, size))
				for n := 2; n < Points; n++ {
					transform.Evaluate(a.lines(Points, size), a.lines(n, size), n)
					transform.Combine(a.lines(n, size), a.lines(Points, size), n)
				}
				TransposeBlock(a.floats(width*23), a.floats(19*(width+3)), 19, width, 23, width+3)
			})
			if path == Portable {
				want = a.bits(t)
			} else if !slices.Equal(a.bits(t), want) {
				t.Errorf("%s differs from the twins at width %d", path, width)
			}
		}
	}
}

func TestTransformsConvolve(t *testing.T) {
	const width = 24
	transform := Transform{DstGroups: Stride(0, 1), SrcGroups: Stride(0, 1), Width: width}
	for taps := 2; taps < Points; taps++ {
		a := newArena(taps)
		outputs := Points + 1 - taps
		g, d, y := a.lines(taps, width), a.lines(Points, width), a.lines(outputs, width)
		u, v := a.lines(Points, width), a.lines(Points, width)
		transform.Evaluate(u, g, taps)
		transform.Spread(v, d)
		for i := range Points * width {
			u[i/width][i%width] *= v[i/width][i%width]
		}
		transform.Combine(y, u, outputs)
		for at := range outputs * width {
			i, column := at/width, at%width
			want := 0.0
			for j := range taps {
				want += float64(g[j][column]) * float64(d[i+j][column])
			}
			if got := y[i][column]; math.Abs(float64(got)-want) > 1e-5 {
				t.Errorf("output %d of a filter of %d is %v, want %v", i, taps, got, want)
			}
		}
	}
}
