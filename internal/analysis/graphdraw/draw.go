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
	side        = 600 // points
	margin      = 30
	maxLabelled = 150 // nodes
	// More marks than these only turn the page black, and make it slow to open.
	maxDrawnNodes = 10_000
	maxDrawnEdges = 20_000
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
// Gonum's encoding/dot writes other text, is ten times slower, and needs an adapter that is longer than this.
func dot(g *graph.Graph) []byte {
	keyword, edge := "graph", "--"
	if g.Directed() {
		keyword, edge = "digraph", "->"
	}
	text := []byte(keyword + " starling {\n  node [shape=circle];\n")
	scale := 110 * math.Sqrt(float64(g.Nodes())) // points, so that each node has the same room at any size
	for i, p := range Layout(g) {
		text = fmt.Appendf(text, "  %d [pos=\"%.1f,%.1f\"];\n", i, p.X*scale, p.Y*scale)
	}
	for _, e := range g.Edges() {
		text = fmt.Appendf(text, "  %d %s %d;\n", e[0], edge, e[1])
	}
	return append(text, "}\n"...)
}

// page paints one graph on a canvas.
type page struct {
	vg.Canvas
	points   []Point
	directed bool
	fonts    *font.Cache
}

func paint(c vg.Canvas, g *graph.Graph) {
	p := page{Canvas: c, points: Layout(g), directed: g.Directed(), fonts: font.NewCache(liberation.Collection())}
	p.SetColor(color.White)
	p.Fill(vg.Rectangle{Max: vg.Point{X: side, Y: side}}.Path())

	edges := g.Edges()
	drawnEdges := min(len(edges), maxDrawnEdges)
	drawnNodes := min(g.Nodes(), maxDrawnNodes)
	p.paintEdges(edges, drawnEdges)
	p.paintNodes(drawnNodes)

	caption := fmt.Sprintf("nodes: %d, edges: %d", g.Nodes(), len(edges))
	if g.Directed() {
		caption += ", directed"
	}
	if drawnEdges < len(edges) || drawnNodes < g.Nodes() {
		caption += fmt.Sprintf("; drawn: %d and %d", drawnNodes, drawnEdges)
	}
	p.SetColor(color.Gray{Y: 70})
	p.FillString(p.face(11), vg.Point{X: 8, Y: 7}, caption)
}

// paintEdges draws so many of the edges. The more there are, the thinner and fainter each is.
func (p page) paintEdges(edges [][2]int, count int) {
	crowding := math.Sqrt(float64(count + 1))
	p.SetColor(color.NRGBA{R: 90, G: 100, B: 115, A: uint8(clamp(3000/crowding, 30, 200))})
	p.SetLineWidth(vg.Length(clamp(14/crowding, 0.4, 1.2)))
	for i := range count {
		e := edges[evenSample(i, count, len(edges))]
		p.Stroke(vg.Path{{Type: vg.MoveComp, Pos: p.at(e[0])}, {Type: vg.LineComp, Pos: p.at(e[1])}})
		if p.directed {
			p.Fill(Arrowhead(p.at(e[0]), p.at(e[1]), p.radius(), max(2.5, 0.8*p.radius())))
		}
	}
}

// Arrowhead returns a triangle of some length on the line between two nodes. It touches the second one's disc.
func Arrowhead(from, to vg.Point, radius, length vg.Length) vg.Path {
	line := to.Sub(from)
	sin, cos := math.Sincos(math.Atan2(float64(line.Y), float64(line.X)))
	forward := vg.Point{X: vg.Length(cos), Y: vg.Length(sin)}
	sideways := vg.Point{X: -forward.Y, Y: forward.X}.Scale(0.35 * length)
	tip := to.Sub(forward.Scale(radius))
	foot := tip.Sub(forward.Scale(length))
	var head vg.Path
	head.Move(tip)
	head.Line(foot.Add(sideways))
	head.Line(foot.Sub(sideways))
	head.Close()
	return head
}

// radius returns that of a node's disc.
func (p page) radius() vg.Length {
	return vg.Length(clamp(80/math.Sqrt(float64(len(p.points))), 0.9, 14))
}

// paintNodes draws so many of the nodes as discs, with their ids if there is room.
func (p page) paintNodes(count int) {
	radius := p.radius()
	label := p.face(radius * 1.05)
	for i := range count {
		node := evenSample(i, count, len(p.points))
		centre := p.at(node)
		var disc vg.Path
		disc.Move(centre.Add(vg.Point{X: radius}))
		disc.Arc(centre, radius, 0, 2*math.Pi)
		disc.Close()
		p.SetColor(color.NRGBA{G: 98, B: 160, A: 255})
		p.Fill(disc)
		if len(p.points) <= maxLabelled {
			name := strconv.Itoa(node)
			p.SetColor(color.White)
			p.FillString(label, centre.Sub(vg.Point{X: label.Width(name) / 2, Y: radius * 0.36}), name)
		}
	}
}

// at returns a node's place on the page.
func (p page) at(node int) vg.Point {
	const inner = side - 2*margin
	const aboveCaption = 6
	point := p.points[node]
	return vg.Point{X: margin + vg.Length(point.X)*inner, Y: margin + aboveCaption + vg.Length(point.Y)*inner}
}

func (p page) face(size vg.Length) font.Face {
	return p.fonts.Lookup(font.Font{Typeface: "Liberation", Variant: "Sans"}, size)
}

// evenSample returns the i-th of count indices that are spread evenly below total.
func evenSample(i, count, total int) int { return int(int64(i) * int64(total) / int64(count)) }

func clamp(x, low, high float64) float64 { return max(low, min(high, x)) }
