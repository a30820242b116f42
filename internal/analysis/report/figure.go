package report

import (
	"bytes"
	"image/color"
	"io"
	"math"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"
)

// figure is a drawing, about a column of a paper wide. Title and Caption are for the page, and not drawn.
type figure struct {
	Name, Title, Caption string
	paint                func(draw.Canvas)
}

const (
	figureWidth  = 4.2 * vg.Inch
	figureHeight = 3 * vg.Inch
	margin       = 4
)

var (
	ink  = color.Gray{Y: 0x30}
	rule = color.Gray{Y: 0xe6}
	// palette is Okabe and Ito's, which stays distinct with colour blindness. Shapes differ too, for print in grey.
	palette = []color.NRGBA{
		{0x00, 0x72, 0xb2, 0xff}, {0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
		{0xe6, 0x9f, 0x00, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x00, 0x00, 0x00, 0xff}, {0x8c, 0x8c, 0x8c, 0xff},
	}
	shapes = []draw.GlyphDrawer{draw.CircleGlyph{}, polygon{4, 0.5}, polygon{3, 0}, polygon{4, 0}, polygon{3, 0.5}}
)

// polygon is a filled marker with a corner at the top, turned by a share of the angle between two corners.
type polygon struct {
	corners int
	turn    float64
}

func (p polygon) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	points := make([]vg.Point, p.corners)
	for i := range points {
		sin, cos := math.Sincos(2 * math.Pi * (float64(i) + p.turn) / float64(p.corners))
		points[i] = at.Add(vg.Point{X: vg.Length(sin), Y: vg.Length(cos)}.Scale(1.25 * style.Radius))
	}
	c.FillPolygon(style.Color, points)
}

func marker(i int, radius vg.Length) draw.GlyphStyle {
	return draw.GlyphStyle{Color: palette[i%len(palette)], Shape: shapes[i%len(shapes)], Radius: radius}
}

func stroke(i int) draw.LineStyle {
	style := draw.LineStyle{Color: palette[i%len(palette)], Width: 1.2}
	if i >= len(palette) {
		style.Dashes = []vg.Length{4, 2}
	}
	return style
}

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

// legend draws the names in rows along the top, where they hide no data, and returns the room below.
func legend(c draw.Canvas, names []string, key func(i int, centre vg.Point)) draw.Canvas {
	const keyWidth, rowHeight, indent = 20, 11, 26
	style := lettering(8, text.XLeft, text.YCenter)
	at := vg.Point{X: c.Min.X + indent, Y: c.Max.Y - rowHeight/2}
	for i, name := range names {
		name = shorten(name, 44)
		width := keyWidth + style.Width(name)
		if i > 0 && at.X+width > c.Max.X {
			at = vg.Point{X: c.Min.X + indent, Y: at.Y - rowHeight}
		}
		key(i, at.Add(vg.Point{X: keyWidth/2 - 2}))
		c.FillText(style, at.Add(vg.Point{X: keyWidth}), name)
		at.X += width + 8
	}
	c.Max.Y = at.Y - rowHeight
	return c
}

// shorten makes a name fit to draw: one line, with the middle cut if it is over limit characters.
func shorten(name string, limit int) string {
	letters := []rune(name)
	for i, r := range letters {
		if !unicode.IsPrint(r) {
			letters[i] = ' '
		}
	}
	if len(letters) > limit {
		return string(letters[:limit/2]) + "…" + string(letters[len(letters)-(limit-1)/2:])
	}
	return string(letters)
}

func (f *figure) drawOn(canvas vg.Canvas) {
	c := draw.NewCanvas(canvas, figureWidth, figureHeight)
	c.SetColor(color.White)
	c.Fill(c.Path())
	f.paint(draw.Crop(c, margin, -2*margin, margin, -margin))
}

func (f *figure) writeSVG(w io.Writer) error {
	canvas := vgsvg.New(figureWidth, figureHeight)
	f.drawOn(canvas)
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

func (f *figure) writePDF(w io.Writer) error {
	canvas := vgpdf.New(figureWidth, figureHeight)
	f.drawOn(pdfCanvas{canvas})
	_, err := canvas.WriteTo(w)
	return err
}

// pdfCanvas gives gonum's PDF canvas text and colours in the form that it reads them.
type pdfCanvas struct{ vg.Canvas }

// SetColor undoes the multiplication by alpha, which would turn the bands grey.
func (c pdfCanvas) SetColor(colour color.Color) {
	if straight, ok := colour.(color.NRGBA); ok {
		colour = color.RGBA(straight)
	}
	c.Canvas.SetColor(colour)
}

// FillString recodes the text, as each byte is taken for a letter of Windows-1252.
func (c pdfCanvas) FillString(face font.Face, at vg.Point, s string) {
	var recoded []byte
	for _, r := range s {
		b, ok := charmap.Windows1252.EncodeRune(r)
		if !ok {
			b = '?'
		}
		recoded = append(recoded, b)
	}
	c.Canvas.FillString(face, at, string(recoded))
}
