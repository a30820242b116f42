package report

import (
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// frame is a chart's axes, fitted to its series.
type frame struct {
	*plot.Plot
	placeX, placeY func(float64) float64
	// blown has, for each series that the axis was not fitted to, its most extreme value.
	blown map[int]float64
}

// frame returns nil if the chart has no points.
func (ch chart) frame() *frame {
	f := &frame{Plot: newPlot(ch.x.label, ch.y.label), blown: map[int]float64{}}
	low, high := math.Inf(-1), math.Inf(1)
	if ch.y.sane != nil {
		low, high = ch.y.sane(ch.series)
	}
	// A limit of the user's takes the place of the guess.
	if ch.y.chosen.Min != nil {
		low = math.Inf(-1)
	}
	if ch.y.chosen.Max != nil {
		high = math.Inf(1)
	}
	var xs, ys, beforeBlowing, ends []float64
	for i, s := range ch.series {
		var own []float64
		for _, p := range s.points {
			if !s.level {
				xs = append(xs, p.x)
			}
			if !s.level && !ch.x.admits(p.x) {
				continue
			}
			if (p.y < low || p.y > high) && math.Abs(p.y) > math.Abs(f.blown[i]) {
				f.blown[i] = p.y
			}
			own = append(own, p.y, p.low, p.high)
		}
		own = slices.DeleteFunc(own, func(v float64) bool { return v < low || v > high })
		if _, blown := f.blown[i]; blown {
			beforeBlowing = append(beforeBlowing, own...)
			// One that only started high, or has come back, must show where it ends.
			if last := s.points[len(s.points)-1].y; last >= low && last <= high {
				ends = append(ends, last)
			}
		} else {
			ys = append(ys, own...)
		}
	}
	if xs == nil {
		return nil
	}
	if len(ys) == 0 {
		ys = beforeBlowing
	}
	f.placeX = ch.x.fitTo(&f.X, xs)
	f.placeY = ch.y.fitTo(&f.Y, append(ys, ends...))
	return f
}

// fitTo is fit, for those of the values that the user's choices admit.
func (a axis) fitTo(dst *plot.Axis, values []float64) (place func(float64) float64) {
	const largest = 1e150 // so that the ratio of two is finite
	values = slices.DeleteFunc(values, func(v float64) bool { return !a.admits(v) || math.IsNaN(v) || math.Abs(v) > largest })
	if len(values) == 0 {
		values = []float64{1}
	}
	return a.fit(dst, slices.Min(values), slices.Max(values))
}

// shows reports whether any point of a series is within the axes.
func (f *frame) shows(s series) bool {
	within := func(a plot.Axis, v float64) bool { return v >= a.Min && v <= a.Max }
	return slices.ContainsFunc(s.points, func(p point) bool {
		return (s.level || within(f.X, f.placeX(p.x))) && within(f.Y, f.placeY(p.y))
	})
}

// add draws a grid, and then the layers. They must clip what they draw.
func (f *frame) add(layers ...layer) {
	// A place far outside is drawn nearer, where clipping a line to it is still exact.
	near := func(a plot.Axis, v float64) float64 {
		reach := 1e4 * (a.Max - a.Min)
		return min(max(v, a.Min-reach), a.Max+reach)
	}
	f.Add(layer(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		for _, t := range f.Y.Tick.Marker.Ticks(f.Y.Min, f.Y.Max) {
			if !t.IsMinor() {
				gridLine := []vg.Point{at(f.X.Min, t.Value), at(f.X.Max, t.Value)}
				c.StrokeLines(draw.LineStyle{Color: rule, Width: 0.5}, gridLine)
			}
		}
		for _, l := range layers {
			l(c, func(x, y float64) vg.Point { return at(near(f.X, f.placeX(x)), near(f.Y, f.placeY(y))) })
		}
	}))
}

// saneError is for a loss or another error, which falls in training. A series has blown up
// if it passes ten times the lowest value that any starts from. That holds even if most of them have.
func saneError(all []series) (low, high float64) {
	high = math.Inf(1)
	for _, s := range all {
		if len(s.points) > 0 && s.points[0].y > 0 {
			high = min(high, 10*s.points[0].y)
		}
	}
	return math.Inf(-1), high
}

// saneR2 takes an r² for blown up if it is far below both 0, which is that of guessing, and the best start.
func saneR2(all []series) (low, high float64) {
	low = math.Inf(-1)
	for _, s := range all {
		if len(s.points) > 0 {
			low = max(low, min(-1, 10*s.points[0].y))
		}
	}
	return low, math.Inf(1)
}

// saneDistance is for the consensus distance, which may well grow, and is about 0 on a full graph.
// So it goes by a series' median, and of those by the middle one that is not about 0.
func saneDistance(all []series) (low, high float64) {
	const aboutZero = 1e-4
	var medians []float64
	for _, s := range all {
		var values []float64
		for _, p := range s.points {
			values = append(values, p.y)
		}
		if len(values) > 0 && lowerMedian(values) > aboutZero {
			medians = append(medians, lowerMedian(values))
		}
	}
	if medians == nil {
		return math.Inf(-1), math.Inf(1)
	}
	return math.Inf(-1), 100 * lowerMedian(medians)
}

func lowerMedian(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
