package report

import (
	"bytes"
	"cmp"
	"image/color"
	"io"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// figure is a drawing, about a column of a paper wide. Title and Caption are for the page, and not drawn.
type figure struct {
	Name, Title, Caption string
	paint                func(draw.Canvas)
	// shapes is a second legend, for a figure whose first names only the colours.
	legend, shapes []entry
	// notes are sentences that are drawn at the foot, because a saved figure could be misread without them.
	notes []string
	width vg.Length // 0 for figureWidth
}

const (
	figureWidth  = 4.2 * vg.Inch
	figureHeight = 3 * vg.Inch
	margin       = 4
	noteSize     = 7
	noteRow      = 8.5
)

func lettering(size vg.Length, x text.XAlignment, y text.YAlignment) text.Style {
	return text.Style{
		Color: ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		XAlign: x, YAlign: y, Handler: plot.DefaultTextHandler,
	}
}

// newPlot returns empty axes in the report's style.
func newPlot(x, y string) *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	p.X.Label.Text = x
	p.Y.Label.Text = y
	for _, a := range []*plot.Axis{&p.X, &p.Y} {
		a.Color = ink
		a.Padding = 0
		a.Label.TextStyle.Font = lettering(9, 0, 0).Font
		a.Label.TextStyle.Color = ink
		a.Label.Padding = 3
		a.Tick.Label.Font = lettering(8, 0, 0).Font
		a.Tick.Label.Color = ink
		a.Tick.Color = ink
		a.Tick.Length = 3
	}
	return p
}

// span makes an axis go from 0 to a length, with the given ticks.
func span(a *plot.Axis, length int, ticks []plot.Tick) {
	a.Min = 0
	a.Max = float64(length)
	a.Tick.Marker = plot.ConstantTicks(ticks)
}

// layer draws inside a plot's axes. at turns data into a place on the canvas.
type layer func(c draw.Canvas, at func(x, y float64) vg.Point)

func (l layer) Plot(c draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	l(c, func(x, y float64) vg.Point { return vg.Point{X: toX(x), Y: toY(y)} })
}

func box(path vg.Path, a, b vg.Point) vg.Path {
	return append(path, vg.Rectangle{Min: a, Max: b}.Path()...)
}

// oneLine makes a text fit to draw.
func oneLine(s string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, s)
}

// shorten is oneLine, with the middle cut if there are over limit characters.
func shorten(name string, limit int) string {
	letters := []rune(oneLine(name))
	if len(letters) > limit {
		return string(letters[:limit/2]) + "…" + string(letters[len(letters)-(limit-1)/2:])
	}
	return string(letters)
}

// layout is a figure with its size known: the legend, the drawing and the notes, from top to bottom.
type layout struct {
	width, height vg.Length
	legends       []legend
	paint         func(draw.Canvas)
	notes         []string // as lines
}

func noteStyle() text.Style {
	style := lettering(noteSize, text.XLeft, text.YBottom)
	style.Color = faint
	return style
}

// layOut keeps the usual proportions, unless the legend and the notes would leave the drawing too little room.
func (f *figure) layOut() layout {
	const leastShare = 0.75 // of the usual height, for the drawing
	l := layout{width: cmp.Or(f.width, figureWidth), paint: f.paint}
	l.legends = []legend{newLegend(f.legend, l.width-2*margin), newLegend(f.shapes, l.width-2*margin)}
	if len(f.notes) > 0 {
		l.notes = wrap(oneLine(strings.Join(f.notes, " ")), noteStyle(), l.width-2*margin)
	}
	usual := figureHeight * (l.width / figureWidth)
	l.height = max(usual, leastShare*usual+l.legends[0].height()+l.legends[1].height()+l.notesHeight())
	return l
}

func (l layout) notesHeight() vg.Length {
	if len(l.notes) == 0 {
		return 0
	}
	return vg.Length(len(l.notes))*noteRow + 4
}

func (l layout) drawOn(canvas vg.Canvas) {
	c := draw.NewCanvas(canvas, l.width, l.height)
	c.SetColor(color.White)
	c.Fill(c.Path())
	c = draw.Crop(c, margin, -margin, margin, -margin)
	for _, legend := range l.legends {
		legend.draw(c)
		c.Max.Y -= legend.height()
	}
	l.paint(draw.Crop(c, 0, -margin, l.notesHeight(), -2))
	for i, line := range l.notes {
		c.FillText(noteStyle(), c.Min.Add(vg.Point{Y: vg.Length(len(l.notes)-1-i) * noteRow}), line)
	}
}

func (f *figure) writeSVG(w io.Writer) error {
	sheet := f.layOut()
	canvas := vgsvg.New(sheet.width, sheet.height)
	sheet.drawOn(canvas)
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	// Arial has the same widths, for readers who lack the font that the text was measured in.
	const (
		gonumFont     = "font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal"
		withFallbacks = "font-family:Liberation Sans,Arial,Helvetica,sans-serif"
	)
	_, err := io.WriteString(w, strings.ReplaceAll(svg.String(), gonumFont, withFallbacks))
	return err
}
