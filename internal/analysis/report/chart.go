package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/starling-learn/starling/internal/text/plural"
)

// point is y at x, within a range from low to high.
type point struct{ x, y, low, high float64 }

// series is the points of one line, or of one setting.
type series struct {
	name    string
	remarks []string // follow the name in the legend
	// family and member are as in an entry of a legend.
	family, member string
	look           look
	points         []point
	// level is set if it has no place on the x axis. It is then a line across the figure, at its last y.
	level bool
}

// chart is some series on common axes, to be drawn as lines or as a scatter plot.
type chart struct {
	x, y   axis
	series []series
	notes  []string
}

const maxMarkers = 12 // on a line

func (ch *chart) note(format string, args ...any) {
	ch.notes = append(ch.notes, fmt.Sprintf(format, args...))
}

// levelZeros makes level lines of the series that end at 0 bytes, which would rule out a logarithmic axis.
func (ch *chart) levelZeros() {
	atZero := func(s series) bool { return len(s.points) > 0 && s.points[len(s.points)-1].x == 0 }
	if !slices.ContainsFunc(ch.series, func(s series) bool { return len(s.points) > 0 && !atZero(s) }) {
		return
	}
	if slices.ContainsFunc(ch.series, atZero) {
		ch.note("A line across is the last score of a setting that sent nothing.")
	}
	for i, s := range ch.series {
		if atZero(s) {
			s.level = true
			s.points = s.points[len(s.points)-1:]
			ch.series[i] = s
		}
	}
}

// lines draws each series as a line, over a band for its range. It is nil if there are no points.
func (ch chart) lines(name, title string) *figure {
	return ch.figure(name, title, lineKey, ch.drawBands, ch.drawLevels, ch.drawLines)
}

// scatter draws each point with a bar for its range, over some other layers. It is nil if there are no points.
func (ch chart) scatter(name, title string, below ...layer) *figure {
	ch.x.room = 0.08
	ch.y.room = 0.06
	return ch.figure(name, title, pointKey, append(below, ch.drawLevels, ch.drawBars, ch.drawPoints)...)
}

// figure has every series with a name in its legend, and says there which of them cannot be seen in full.
func (ch chart) figure(name, title string, key func(look) func(draw.Canvas, vg.Point), layers ...layer) *figure {
	fr := ch.frame()
	if fr == nil {
		return nil
	}
	fr.add(layers...)
	f := &figure{Name: name, Title: title, paint: fr.Draw, notes: slices.Clone(ch.notes)}
	unseen := 0 // of those that the legend lacks
	for i, s := range ch.series {
		remark := ""
		if extreme, blown := fr.blown[i]; blown {
			remark = "off scale, to " + roughly(extreme)
		} else if len(s.points) > 0 && !fr.shows(s) {
			remark = "off scale"
		}
		switch {
		case s.name != "":
			remarks := append(slices.Clone(s.remarks), remark)
			e := entry{remarked(s.name, remarks), key(s.look), s.family, remarked(s.member, remarks)}
			if s.level {
				e.key = levelKey(s.look)
			}
			f.legend = append(f.legend, e)
		case remark != "" && len(ch.series) == 1:
			f.notes = append(f.notes, "It goes "+remark+".")
		case remark != "":
			unseen++
		}
	}
	if unseen > 0 {
		f.notes = append(f.notes, fmt.Sprintf("Off scale: %s.", plural.Count(unseen, "setting")))
	}
	return f
}

// remarked returns a name, with those of the remarks that are not empty in brackets.
func remarked(name string, remarks []string) string {
	remarks = slices.DeleteFunc(slices.Clone(remarks), func(r string) bool { return r == "" })
	if len(remarks) == 0 {
		return name
	}
	return strings.TrimSpace(name + " (" + strings.Join(remarks, "; ") + ")")
}

// roughly words a value to two digits, in little room.
func roughly(v float64) string {
	if math.Abs(v) >= 100 && math.Abs(v) < 1e5 {
		return fmt.Sprintf("%.0f", v)
	}
	return strings.NewReplacer("e+0", "e", "e+", "e").Replace(fmt.Sprintf("%.2g", v))
}

func lineKey(l look) func(draw.Canvas, vg.Point) {
	return func(c draw.Canvas, at vg.Point) {
		c.StrokeLine2(l.stroke(), at.X-9, at.Y, at.X+9, at.Y)
		c.DrawGlyphNoClip(l.marker(2.2), at)
	}
}

func pointKey(l look) func(draw.Canvas, vg.Point) {
	return func(c draw.Canvas, at vg.Point) { c.DrawGlyphNoClip(l.marker(3), at.Add(vg.Point{X: 4})) }
}

func levelKey(l look) func(draw.Canvas, vg.Point) {
	return func(c draw.Canvas, at vg.Point) {
		c.StrokeLine2(l.stroke(), at.X-9, at.Y, at.X+9, at.Y)
	}
}

// placed returns the series that have a place on the x axis.
func (ch chart) placed() []series {
	return slices.DeleteFunc(slices.Clone(ch.series), func(s series) bool { return s.level })
}

func (ch chart) drawBands(c draw.Canvas, at func(x, y float64) vg.Point) {
	for _, s := range ch.placed() {
		if !slices.ContainsFunc(s.points, func(p point) bool { return p.low < p.high }) {
			continue
		}
		// The outline goes out along the lows, and back along the highs.
		outline := make([]vg.Point, 2*len(s.points))
		for j, p := range s.points {
			outline[j] = at(p.x, p.low)
			outline[len(outline)-1-j] = at(p.x, p.high)
		}
		tint := palette[s.look.colour]
		tint.A = 0x2c
		c.FillPolygon(tint, c.ClipPolygonXY(outline))
	}
}

func (ch chart) drawLevels(c draw.Canvas, at func(x, y float64) vg.Point) {
	for _, s := range ch.series {
		if s.level {
			y := at(0, s.points[0].y).Y
			c.StrokeLines(s.look.stroke(), c.ClipLinesY([]vg.Point{{X: c.Min.X, Y: y}, {X: c.Max.X, Y: y}})...)
		}
	}
}

func (ch chart) drawLines(c draw.Canvas, at func(x, y float64) vg.Point) {
	for _, s := range ch.placed() {
		var line []vg.Point
		for _, p := range s.points {
			line = append(line, at(p.x, p.y))
		}
		if len(line) > 1 {
			c.StrokeLines(s.look.stroke(), c.ClipLinesXY(line)...)
		}
		if len(ch.series) > 1 || len(line) <= maxMarkers {
			step := (len(line)-1)/maxMarkers + 1
			for j := len(line) - 1; j >= 0; j -= step { // from the end, so that the last point has a marker
				c.DrawGlyph(s.look.marker(2.2), line[j])
			}
		}
	}
}

// drawBars gives a bar a tip only where it ends, so one that the axis cuts is open.
func (ch chart) drawBars(c draw.Canvas, at func(x, y float64) vg.Point) {
	tip := vg.Point{X: 2}
	for _, s := range ch.placed() {
		style := draw.LineStyle{Color: palette[s.look.colour], Width: 0.7}
		for _, p := range s.points {
			if p.low >= p.high || !c.Contains(at(p.x, p.y)) {
				continue
			}
			low := at(p.x, p.low)
			high := at(p.x, p.high)
			bar := [][]vg.Point{{low, high}, {low.Sub(tip), low.Add(tip)}, {high.Sub(tip), high.Add(tip)}}
			c.StrokeLines(style, c.ClipLinesY(bar...)...)
		}
	}
}

func (ch chart) drawPoints(c draw.Canvas, at func(x, y float64) vg.Point) {
	for _, s := range ch.placed() {
		for _, p := range s.points {
			c.DrawGlyph(s.look.marker(3), at(p.x, p.y))
		}
	}
}

func around(centre vg.Point, x, y vg.Length) vg.Rectangle {
	return vg.Rectangle{Min: centre.Sub(vg.Point{X: x, Y: y}), Max: centre.Add(vg.Point{X: x, Y: y})}
}
