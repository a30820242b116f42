package graphdraw

import (
	"bytes"
	"fmt"
	"image/color"
	"io"
	"math"
	"strconv"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/font/liberation"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/text/suggest"
)

const (
	side, margin = 600, 30 // points
	maxLabelled  = 150
	// More marks than these only turn the page black, and make it slow to open.
	maxDrawnNodes, maxDrawnEdges = 10_000, 20_000
)

// Draw returns a picture of the graph in a format: svg, png or dot.
func Draw(g *graph.Graph, format string) ([]byte, error) {
	var canvas interface {
		vg.Canvas
		io.WriterTo
	}
	switch format {
	case "dot":
		return dot(g), nil
	case "svg":
		canvas = vgsvg.New(side, side)
	case "png":
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(side, side), vgimg.UseDPI(144))}
	default:
		return nil, suggest.Unknown("picture format", format, []string{"svg", "png", "dot"})
	}
	paint(canvas, g)
	var picture bytes.Buffer
	_, err := canvas.WriteTo(&picture)
	return picture.Bytes(), err
}

// dot lists every node and edge. Graphviz keeps the places when run as `neato -n`.
func dot(g *graph.Graph) []byte {
	text, scale := []byte("graph starling {\n  node [shape=circle];\n"), 110*math.Sqrt(float64(g.Nodes()))
	for i, p := range Layout(g) {
		text = fmt.Appendf(text, "  %d [pos=\"%.1f,%.1f\"];\n", i, p.X*scale, p.Y*scale)
	}
	for _, e := range g.Edges() {
		text = fmt.Appendf(text, "  %d -- %d;\n", e[0], e[1])
	}
	return append(text, "}\n"...)
}

func paint(c vg.Canvas, g *graph.Graph) {
	points, edges, fonts := Layout(g), g.Edges(), font.NewCache(liberation.Collection())
	at := func(node int) vg.Point {
		return vg.Point{X: margin + vg.Length(points[node].X)*(side-2*margin), Y: margin + 6 + vg.Length(points[node].Y)*(side-2*margin)}
	}
	face := func(size vg.Length) font.Face {
		return fonts.Lookup(font.Font{Typeface: "Liberation", Variant: "Sans"}, size)
	}
	c.SetColor(color.White)
	c.Fill(vg.Rectangle{Max: vg.Point{X: side, Y: side}}.Path())

	drawnEdges, drawnNodes := min(len(edges), maxDrawnEdges), min(len(points), maxDrawnNodes)
	c.SetColor(color.NRGBA{R: 90, G: 100, B: 115, A: uint8(max(30, min(200, 3000/math.Sqrt(float64(drawnEdges+1)))))})
	c.SetLineWidth(vg.Length(max(0.4, min(1.2, 14/math.Sqrt(float64(drawnEdges+1))))))
	for i := range drawnEdges {
		e := edges[int64(i)*int64(len(edges))/int64(drawnEdges)]
		c.Stroke(vg.Path{{Type: vg.MoveComp, Pos: at(e[0])}, {Type: vg.LineComp, Pos: at(e[1])}})
	}

	radius := vg.Length(max(0.9, min(14, 80/math.Sqrt(float64(len(points))))))
	label := face(radius * 1.05)
	for i := range drawnNodes {
		node := int(int64(i) * int64(len(points)) / int64(drawnNodes))
		var disc vg.Path
		disc.Move(at(node).Add(vg.Point{X: radius}))
		disc.Arc(at(node), radius, 0, 2*math.Pi)
		disc.Close()
		c.SetColor(color.NRGBA{G: 98, B: 160, A: 255})
		c.Fill(disc)
		if name := strconv.Itoa(node); len(points) <= maxLabelled {
			c.SetColor(color.White)
			c.FillString(label, at(node).Sub(vg.Point{X: label.Width(name) / 2, Y: radius * 0.36}), name)
		}
	}

	caption := fmt.Sprintf("nodes: %d, edges: %d", len(points), len(edges))
	if drawnEdges < len(edges) || drawnNodes < len(points) {
		caption += fmt.Sprintf("; drawn: %d and %d", drawnNodes, drawnEdges)
	}
	c.SetColor(color.Gray{Y: 70})
	c.FillString(face(11), vg.Point{X: 8, Y: 7}, caption)
}
