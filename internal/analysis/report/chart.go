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

type series struct {
	name   string
	points []point
}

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
			xs, ys = append(xs, p.x), append(ys, p.low, p.high)
		}
	}
	if xs == nil {
		return nil
	}
	p := newPlot(ch.x.label, ch.y.label)
	placeX, placeY := ch.x.fit(&p.X, slices.Min(xs), slices.Max(xs)), ch.y.fit(&p.Y, slices.Min(ys), slices.Max(ys))
	p.Add(layer(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		for _, t := range p.Y.Tick.Marker.Ticks(p.Y.Min, p.Y.Max) {
			if !t.IsMinor() {
				c.StrokeLines(draw.LineStyle{Color: rule, Width: 0.5}, []vg.Point{at(p.X.Min, t.Value), at(p.X.Max, t.Value)})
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
	return &figure{name, title, caption, func(c draw.Canvas) {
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
		outline := make([]vg.Point, 2*len(s.points))
		for j, p := range s.points {
			outline[j], outline[len(outline)-1-j] = at(p.x, p.low), at(p.x, p.high)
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
			for j := len(line) - 1; j >= 0; j -= (len(line)-1)/maxMarkers + 1 {
				c.DrawGlyphNoClip(marker(i, 2.2), line[j])
			}
		}
	}
}

// scatter draws each point with a bar for its range, and the name of its series beside it.
func (ch chart) scatter(name, title, caption string) *figure {
	ch.x.room, ch.y.room = 0.1, 0.1
	p := ch.plot(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		var taken []vg.Rectangle
		for i, s := range ch.series {
			for _, p := range s.points {
				centre, low, high := at(p.x, p.y), at(p.x, p.low), at(p.x, p.high)
				if tip := (vg.Point{X: 2}); p.low < p.high {
					c.StrokeLines(draw.LineStyle{Color: stroke(i).Color, Width: 0.7},
						[]vg.Point{low, high}, []vg.Point{low.Sub(tip), low.Add(tip)}, []vg.Point{high.Sub(tip), high.Add(tip)})
				}
				c.DrawGlyphNoClip(marker(i, 3), centre)
				taken = append(taken, around(centre, 4, 4), vg.Rectangle{Min: low.Sub(vg.Point{X: 1}), Max: high.Add(vg.Point{X: 1})})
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
	return &figure{name, title, caption, p.Draw}
}

func around(centre vg.Point, x, y vg.Length) vg.Rectangle {
	return vg.Rectangle{Min: centre.Sub(vg.Point{X: x, Y: y}), Max: centre.Add(vg.Point{X: x, Y: y})}
}

func overlap(a, b vg.Rectangle) vg.Length {
	return max(0, min(a.Max.X, b.Max.X)-max(a.Min.X, b.Min.X)) * max(0, min(a.Max.Y, b.Max.Y)-max(a.Min.Y, b.Min.Y))
}

// label writes a name near its point, where it covers the least, and returns the room it took.
func label(c draw.Canvas, i int, name string, point vg.Point, taken []vg.Rectangle) vg.Rectangle {
	const halfHeight, gap = 4.5, 5
	style := lettering(8, text.XCenter, text.YCenter)
	halfWidth, least := style.Width(name)/2, vg.Length(math.Inf(1))
	var best, foot vg.Point
	for _, rise := range []vg.Length{0, 9, -9, 18, -18, 27, -27, 36, -36} {
		for _, side := range []vg.Length{1, -1, 0} {
			centre := point.Add(vg.Point{X: side * (halfWidth + gap), Y: rise})
			room := around(centre, halfWidth, halfHeight)
			cost := 2.5*max(rise, -rise) + 4*(overlap(room, room)-overlap(room, c.Rectangle))
			for _, other := range taken {
				cost += overlap(room, other)
			}
			if cost < least-0.01 {
				least, best, foot = cost, centre, point.Add(vg.Point{X: side * (gap - 1), Y: rise * 0.85})
			}
		}
	}
	if rise := best.Y - point.Y; max(rise, -rise) > 10 {
		c.StrokeLines(draw.LineStyle{Color: stroke(i).Color, Width: 0.4, Dashes: []vg.Length{1, 1}}, []vg.Point{point, foot})
	}
	c.FillText(style, best, name)
	return around(best, halfWidth+1, halfHeight)
}
