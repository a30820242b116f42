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
	// family and member are the name in two parts, if entries share the first: "topk" and "lr=0.1".
	family, member string
}

const (
	legendSize = 8
	legendRow  = 10.5
	keyWidth   = 21
	columnGap  = 9
)

func legendStyle() text.Style { return lettering(legendSize, text.XLeft, text.YCenter) }

// legend is entries that have been laid out. It goes above the plot, where it hides no data.
// A name is never cut, since the part that is lost might be all that differs. One that is too long is wrapped.
type legend struct {
	pieces []piece
	rows   int
	width  vg.Length
}

// piece is one line of text in a legend. If it has a key, that is to its left.
type piece struct {
	text string
	key  func(c draw.Canvas, centre vg.Point)
	left vg.Length
	row  int
}

// newLegend takes the layout with the fewest rows that fits the width.
func newLegend(entries []entry, width vg.Length) (l legend) {
	for rows := 1; rows <= len(entries); rows++ {
		if l = inColumns(entries, rows, width); l.width <= width {
			break
		}
	}
	if len(entries) == 0 || slices.ContainsFunc(entries, func(e entry) bool { return e.family == "" }) {
		return l
	}
	if grouped := byFamily(entries, width); grouped.rows < l.rows {
		return grouped
	}
	return l
}

// put adds a text, in lines of at most a width. It returns where the last of them ends, and in which row.
func (l *legend) put(p piece, width vg.Length) (right vg.Length, row int) {
	for _, line := range wrap(oneLine(p.text), legendStyle(), width) {
		p.text = line
		l.pieces = append(l.pieces, p)
		right = p.left + legendStyle().Width(line)
		l.width = max(l.width, right)
		p.key = nil
		p.row++
	}
	l.rows = max(l.rows, p.row)
	return right, p.row - 1
}

// inColumns has so many entries in each column, to be read downwards.
func inColumns(entries []entry, each int, width vg.Length) (l legend) {
	left := vg.Length(keyWidth)
	for column := range slices.Chunk(entries, each) {
		row := -1
		for _, e := range column {
			_, row = l.put(piece{e.name, e.key, left, row + 1}, width-keyWidth)
		}
		if l.width > width {
			break
		}
		left = l.width + columnGap + keyWidth
	}
	return l
}

// byFamily starts a row with each family's name, and lets its members follow as words do.
func byFamily(entries []entry, width vg.Length) (l legend) {
	indent := vg.Length(columnGap) // of the members: past the families' names, unless one is long
	for _, e := range entries {
		if own := legendStyle().Width(oneLine(e.family)) + columnGap; own < width/4 {
			indent = max(indent, own)
		}
	}
	var right vg.Length
	var row int
	for i, e := range entries {
		if i == 0 || e.family != entries[i-1].family {
			right, row = l.put(piece{text: e.family, row: l.rows}, width)
		}
		left := max(indent, right+columnGap) + keyWidth
		if left > indent+keyWidth && left+legendStyle().Width(oneLine(e.member)) > width {
			left = indent + keyWidth
			row++
		}
		right, row = l.put(piece{e.member, e.key, left, row}, width-left)
	}
	return l
}

func (l legend) height() vg.Length {
	if l.rows == 0 {
		return 0
	}
	return vg.Length(l.rows)*legendRow + 3
}

// draw puts the legend at the top of the canvas, in the middle.
func (l legend) draw(c draw.Canvas) {
	for _, p := range l.pieces {
		at := vg.Point{X: c.Center().X - l.width/2 + p.left, Y: c.Max.Y - (vg.Length(p.row)+0.5)*legendRow}
		if p.key != nil {
			p.key(c, at.Add(vg.Point{X: 9 - keyWidth, Y: -0.7}))
		}
		c.FillText(legendStyle(), at, p.text)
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
