package report

import (
	"slices"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// entry is a name in a legend, after a small drawing of what it names.
type entry struct {
	name string
	key  func(c draw.Canvas, centre vg.Point)
}

const (
	legendSize = 8
	legendRow  = 10.5
	keyWidth   = 21
	columnGap  = 9
)

// legend is entries in columns, each of which is read downwards. It goes above the plot, where it hides no data.
// A name is never cut, since the part that is lost might be all that differs. One that is too long is wrapped.
type legend struct {
	columns [][]entry
	width   vg.Length
}

// newLegend takes the fewest rows that fit the width.
func newLegend(entries []entry, width vg.Length) legend {
	l := legend{width: width}
	for rows := 1; rows <= len(entries); rows++ {
		l.columns = slices.Collect(slices.Chunk(entries, rows))
		if l.needs() <= width {
			break
		}
	}
	return l
}

func (l legend) needs() vg.Length {
	width := vg.Length(-columnGap)
	for _, column := range l.columns {
		width += l.columnWidth(column) + columnGap
	}
	return width
}

func (l legend) columnWidth(column []entry) (width vg.Length) {
	for _, e := range column {
		width = max(width, keyWidth+l.style().Width(oneLine(e.name)))
	}
	return width
}

func (legend) style() text.Style { return lettering(legendSize, text.XLeft, text.YCenter) }

func (l legend) lines(e entry) []string { return wrap(oneLine(e.name), l.style(), l.width-keyWidth) }

func (l legend) height() vg.Length {
	most := 0
	for _, column := range l.columns {
		rows := 0
		for _, e := range column {
			rows += len(l.lines(e))
		}
		most = max(most, rows)
	}
	if most == 0 {
		return 0
	}
	return vg.Length(most)*legendRow + 5
}

// draw puts the legend at the top of the canvas, in the middle.
func (l legend) draw(c draw.Canvas) {
	left := c.Min.X + max(0, l.width-l.needs())/2
	for _, column := range l.columns {
		y := c.Max.Y - legendRow/2
		for _, e := range column {
			e.key(c, vg.Point{X: left + 9, Y: y - 0.7})
			for _, line := range l.lines(e) {
				c.FillText(l.style(), vg.Point{X: left + keyWidth, Y: y}, line)
				y -= legendRow
			}
		}
		left += l.columnWidth(column) + columnGap
	}
}

// wrap breaks a text into lines of at most a width: at spaces, and within a word only if that fills a line by itself.
func wrap(s string, style text.Style, width vg.Length) (lines []string) {
	for style.Width(s) > width {
		fits := 0
		for end := range s {
			if fits > 0 && style.Width(s[:end]) > width {
				break
			}
			fits = end
		}
		if fits == 0 { // a single letter
			break
		}
		if space := strings.LastIndex(s[:fits+1], " "); space > 0 {
			fits = space
		}
		lines = append(lines, s[:fits])
		s = strings.TrimLeft(s[fits:], " ")
	}
	return append(lines, s)
}
