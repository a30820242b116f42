package report

import (
	"image/color"
	"io"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"golang.org/x/text/encoding/charmap"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgpdf"
)

func (f *figure) writePDF(w io.Writer) error {
	sheet := f.layOut()
	canvas := vgpdf.New(sheet.width, sheet.height)
	sheet.drawOn(pdfCanvas{canvas})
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
// A text with other letters, such as α, is drawn as shapes.
func (c pdfCanvas) FillString(face font.Face, at vg.Point, s string) {
	if recoded, err := charmap.Windows1252.NewEncoder().String(s); err == nil {
		c.Canvas.FillString(face, at, recoded)
		return
	}
	for _, letter := range s {
		if outline := letterOutline(face, letter, at); len(outline) > 0 {
			c.Fill(outline)
		}
		at.X += face.Width(string(letter))
	}
}

// letterOutline returns the shape of a letter that starts at a point. One that the font lacks is an empty box.
func letterOutline(face font.Face, letter rune, at vg.Point) (path vg.Path) {
	const em = 1000
	index, _ := face.Face.GlyphIndex(nil, letter) // 0, the box, after an error
	segments, _ := face.Face.LoadGlyph(nil, index, fixed.I(em), nil)
	place := func(p fixed.Point26_6) vg.Point {
		return at.Add(vg.Point{X: vg.Length(p.X), Y: -vg.Length(p.Y)}.Scale(face.Font.Size / (64 * em)))
	}
	pen := at
	for _, s := range segments {
		end := place(s.Args[0])
		switch s.Op {
		case sfnt.SegmentOpMoveTo:
			path.Move(end)
		case sfnt.SegmentOpLineTo:
			path.Line(end)
		case sfnt.SegmentOpQuadTo: // PDF has only cubic curves, and TrueType only these
			control := end
			end = place(s.Args[1])
			towards := func(p vg.Point) vg.Point { return p.Add(control.Sub(p).Scale(2.0 / 3)) }
			path.CubeTo(towards(pen), towards(end), end)
		}
		pen = end
	}
	return path
}
