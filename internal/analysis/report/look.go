package report

import (
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

var (
	ink   = color.Gray{Y: 0x30}
	faint = color.Gray{Y: 0x60}
	rule  = color.Gray{Y: 0xe6}
	// palette is Okabe and Ito's, which stays distinct with colour blindness. Shapes differ too, for print in grey.
	palette = []color.NRGBA{
		{0x00, 0x72, 0xb2, 0xff}, {0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
		{0xe6, 0x9f, 0x00, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x00, 0x00, 0x00, 0xff}, {0x8c, 0x8c, 0x8c, 0xff},
	}
	shapes = []polygon{
		{corners: 16}, {corners: 4, turn: 0.5}, {corners: 3}, {corners: 4}, {corners: 3, turn: 0.5},
		{corners: 16, hollow: true}, {corners: 4, turn: 0.5, hollow: true}, {corners: 3, hollow: true},
		{corners: 4, hollow: true}, {corners: 3, turn: 0.5, hollow: true},
	}
	dashes = [][]vg.Length{nil, {4, 2}, {1.2, 1.6}, {5, 1.5, 1.2, 1.5}, {8, 2}}
)

// look is how a setting is drawn in every figure. Each field is a place in one of the lists above.
type look struct{ colour, shape, dash int }

// maxLooks is how many results of nthLook have a marker of their own: 8 colours times 5 shapes, which are coprime.
const maxLooks = 40

// nthLook is for settings that have nothing in common. Neighbours differ in both colour and shape.
func nthLook(i int) look {
	const filledShapes = 5
	return look{colour: i % len(palette), shape: i % filledShapes, dash: i / len(palette) % len(dashes)}
}

func (l look) marker(radius vg.Length) draw.GlyphStyle {
	return draw.GlyphStyle{Color: palette[l.colour], Shape: shapes[l.shape], Radius: radius}
}

func (l look) stroke() draw.LineStyle {
	return draw.LineStyle{Color: palette[l.colour], Width: 1.2, Dashes: dashes[l.dash]}
}

// polygon is a marker with a corner at the top, turned by a share of the angle between two corners.
type polygon struct {
	corners int
	turn    float64
	hollow  bool
}

func (p polygon) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	radius := style.Radius
	if p.corners <= 4 { // so that it has about the area of a disc
		radius *= 1.25
	}
	c.FillPolygon(style.Color, p.outline(at, radius))
	if p.hollow {
		c.FillPolygon(color.White, p.outline(at, 0.55*radius))
	}
}

func (p polygon) outline(at vg.Point, radius vg.Length) []vg.Point {
	points := make([]vg.Point, p.corners)
	for i := range points {
		sin, cos := math.Sincos(2 * math.Pi * (float64(i) + p.turn) / float64(p.corners))
		points[i] = at.Add(vg.Point{X: vg.Length(sin), Y: vg.Length(cos)}.Scale(radius))
	}
	return points
}
