package report

import (
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// point is y at x, within a range from low to high.
type point struct{ x, y, low, high float64 }

// series is the points of one line, or of one setting.
type series struct {
	name   string
	points []point
}

// chart is some series on common axes, to be drawn as lines or as a scatter plot.
type chart struct {
	x, y   axis
	series []series
}

const (
	maxMarkers = 12 // on a line
	maxLabels  = 30 // in a scatter plot
)

// plot returns the layers on axes that fit the points, or nil if there are none.
func (ch chart) plot(layers ...layer) *plot.Plot {
	var xs, ys []float64
	for _, s := range ch.series {
		for _, p := range s.points {
			xs = append(xs, p.x)
			ys = append(ys, p.low, p.high)
		}
	}
	if xs == nil {
		return nil
	}
	p := newPlot(ch.x.label, ch.y.label)
	placeX := ch.x.fit(&p.X, slices.Min(xs), slices.Max(xs))
	placeY := ch.y.fit(&p.Y, slices.Min(ys), slices.Max(ys))
	p.Add(layer(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		for _, t := range p.Y.Tick.Marker.Ticks(p.Y.Min, p.Y.Max) {
			if !t.IsMinor() {
				gridLine := []vg.Point{at(p.X.Min, t.Value), at(p.X.Max, t.Value)}
				c.StrokeLines(draw.LineStyle{Color: rule, Width: 0.5}, gridLine)
			}
		}
		for _, l := range layers {
			l(c, func(x, y float64) vg.Point { return at(placeX(x), placeY(y)) })
		}
	}))
	return p
}

// lines draws each series as a line, over a band for its range.
func (ch chart) lines(name, title, caption string) *figure {
	p := ch.plot(ch.drawBands, ch.drawLines)
	if p == nil {
		return nil
	}
	var names []string
	for _, s := range ch.series {
		names = append(names, s.name)
	}
	return &figure{Name: name, Title: title, Caption: caption, paint: func(c draw.Canvas) {
		below := c
		if names[0] != "" {
			below = legend(c, names, func(i int, at vg.Point) {
				c.StrokeLine2(stroke(i), at.X-8, at.Y, at.X+8, at.Y)
				c.DrawGlyphNoClip(marker(i, 2.2), at)
			})
		}
		p.Draw(below)
	}}
}

func (ch chart) drawBands(c draw.Canvas, at func(x, y float64) vg.Point) {
	for i, s := range ch.series {
		if !slices.ContainsFunc(s.points, func(p point) bool { return p.low < p.high }) {
			continue
		}
		// The outline goes out along the lows, and back along the highs.
		outline := make([]vg.Point, 2*len(s.points))
		for j, p := range s.points {
			outline[j] = at(p.x, p.low)
			outline[len(outline)-1-j] = at(p.x, p.high)
		}
		tint := palette[i%len(palette)]
		tint.A = 0x2c
		c.FillPolygon(tint, outline)
	}
}

func (ch chart) drawLines(c draw.Canvas, at func(x, y float64) vg.Point) {
	for i, s := range ch.series {
		var line []vg.Point
		for _, p := range s.points {
			line = append(line, at(p.x, p.y))
		}
		if len(line) > 1 {
			c.StrokeLines(stroke(i), line)
		}
		if len(ch.series) > 1 || len(line) <= maxMarkers {
			step := (len(line)-1)/maxMarkers + 1
			for j := len(line) - 1; j >= 0; j -= step { // from the end, so that the last point has a marker
				c.DrawGlyphNoClip(marker(i, 2.2), line[j])
			}
		}
	}
}

// scatter draws each point with a bar for its range, and the name of its series beside it.
func (ch chart) scatter(name, title, caption string) *figure {
	ch.x.room = 0.1
	ch.y.room = 0.1
	p := ch.plot(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		var taken []vg.Rectangle
		for i, s := range ch.series {
			for _, p := range s.points {
				centre := at(p.x, p.y)
				low := at(p.x, p.low)
				high := at(p.x, p.high)
				if p.low < p.high {
					tip := vg.Point{X: 2}
					c.StrokeLines(draw.LineStyle{Color: stroke(i).Color, Width: 0.7},
						[]vg.Point{low, high},
						[]vg.Point{low.Sub(tip), low.Add(tip)},
						[]vg.Point{high.Sub(tip), high.Add(tip)})
				}
				c.DrawGlyphNoClip(marker(i, 3), centre)
				bar := vg.Rectangle{Min: low.Sub(vg.Point{X: 1}), Max: high.Add(vg.Point{X: 1})}
				taken = append(taken, around(centre, 4, 4), bar)
			}
		}
		for i, s := range ch.series {
			if len(s.points) > 0 && len(ch.series) <= maxLabels {
				taken = append(taken, label(c, i, shorten(s.name, 32), at(s.points[0].x, s.points[0].y), taken))
			}
		}
	})
	if p == nil {
		return nil
	}
	return &figure{Name: name, Title: title, Caption: caption, paint: p.Draw}
}

func around(centre vg.Point, x, y vg.Length) vg.Rectangle {
	return vg.Rectangle{Min: centre.Sub(vg.Point{X: x, Y: y}), Max: centre.Add(vg.Point{X: x, Y: y})}
}

// overlap returns the area that two rectangles have in common.
func overlap(a, b vg.Rectangle) vg.Length {
	width := min(a.Max.X, b.Max.X) - max(a.Min.X, b.Min.X)
	height := min(a.Max.Y, b.Max.Y) - max(a.Min.Y, b.Min.Y)
	return max(0, width) * max(0, height)
}

// label writes a name near its point, where it covers the least, and returns the room it took.
// It tries places beside, above and below the point. Each is charged for its distance, for its area
// outside the canvas, and for what it covers. A name that ends up far away gets a dotted line to its point.
func label(c draw.Canvas, i int, name string, point vg.Point, taken []vg.Rectangle) vg.Rectangle {
	const halfHeight, gap = 4.5, 5
	style := lettering(8, text.XCenter, text.YCenter)
	halfWidth := style.Width(name) / 2
	least := vg.Length(math.Inf(1))
	var best, foot vg.Point
	for _, rise := range []vg.Length{0, 9, -9, 18, -18, 27, -27, 36, -36} {
		for _, side := range []vg.Length{1, -1, 0} {
			centre := point.Add(vg.Point{X: side * (halfWidth + gap), Y: rise})
			room := around(centre, halfWidth, halfHeight)
			outside := overlap(room, room) - overlap(room, c.Rectangle)
			cost := 2.5*max(rise, -rise) + 4*outside
			for _, other := range taken {
				cost += overlap(room, other)
			}
			if cost < least-0.01 {
				least = cost
				best = centre
				foot = point.Add(vg.Point{X: side * (gap - 1), Y: rise * 0.85})
			}
		}
	}
	if rise := best.Y - point.Y; max(rise, -rise) > 10 {
		dotted := draw.LineStyle{Color: stroke(i).Color, Width: 0.4, Dashes: []vg.Length{1, 1}}
		c.StrokeLines(dotted, []vg.Point{point, foot})
	}
	c.FillText(style, best, name)
	return around(best, halfWidth+1, halfHeight)
}
