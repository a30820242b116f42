package report

import (
	"fmt"
	"image/color"
	"math"
	"path/filepath"
	"strconv"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/runlog"
)

const (
	maxGraphBytes = 4 << 20
	maxGapNodes   = 1000 // above it, the gap can take seconds
	maxDrawnNodes = 128
	maxDrawnEdges = 600
	maxNamedNodes = 40
)

// changing reports whether the nodes have other neighbours in every round.
func (r *run) changing() bool {
	return r.settings["graph.kind"] == "dynamic" || r.settings["graph.kind"] == "epidemic"
}

// graph returns the run's topology, or nil if the folder has none.
func (r *run) graph() *graph.Graph {
	path := filepath.Join(r.dir, runlog.GraphFile)
	if fileSize(path) == 0 {
		return nil
	}
	g, err := graph.Load(path)
	if err != nil {
		r.note("The topology is left out: %v.", err)
	}
	return g
}

// topology draws the run's graph, or its adjacency matrix if it is large. It is nil if there is none to draw.
func (r *run) topology(name, title string) *figure {
	if fileSize(filepath.Join(r.dir, runlog.GraphFile)) > maxGraphBytes {
		r.note("The topology has too many edges to draw; it is in %s.", runlog.GraphFile)
		return nil
	}
	g := r.graph()
	if g == nil {
		return nil
	}
	edges := g.Edges()
	caption := fmt.Sprintf("%d nodes and %d edges.", g.Nodes(), len(edges))
	if r.changing() {
		caption += " The neighbours change every round; this is one draw."
	} else if r.gossips() && g.Nodes() <= maxGapNodes {
		caption += fmt.Sprintf(" The spectral gap is %.3g.", g.SpectralGap())
	}
	if g.Nodes() > maxDrawnNodes || len(edges) > maxDrawnEdges {
		caption += " Too large to draw: this is its adjacency matrix, in blocks."
		return adjacency(g.Nodes(), edges).figure(name, title, caption)
	}
	names := make([]string, g.Nodes())
	for id := range names {
		names[id] = strconv.Itoa(id)
	}
	if nodes, err := strconv.Atoi(r.settings["nodes"]); err == nil && nodes > 0 && nodes < len(names) {
		// The hubs come after the numbered nodes.
		names[nodes] = "C"
		caption += " C is the coordinator."
		if nodes+1 < len(names) {
			names[nodes+1] = "Q"
			caption += " Q sends the queries."
		}
	}
	return &figure{name, title, caption, func(c draw.Canvas) { drawGraph(c, g, names) }}
}

// adjacency counts the edges between blocks of nodes.
func adjacency(nodes int, edges [][2]int) heatmap {
	blocks := min(nodes, 48)
	ticks := spanTicks(nodes, float64(nodes)/float64(blocks))
	h := heatmap{x: "Node", y: "Node", unit: "Edges", cells: grid(blocks, blocks), xTicks: ticks, yTicks: ticks}
	for _, e := range edges {
		a := e[0] * blocks / nodes
		b := e[1] * blocks / nodes
		h.cells[a][b]++
		if a != b {
			h.cells[b][a]++
		}
	}
	return h
}

func grid(rows, columns int) [][]float64 {
	cells := make([][]float64, rows)
	for i := range cells {
		cells[i] = make([]float64, columns)
	}
	return cells
}

// drawGraph puts the nodes on a circle in id order, and the hub of a star in the middle.
func drawGraph(c draw.Canvas, g *graph.Graph, names []string) {
	n := g.Nodes()
	edges := g.Edges()
	hub := -1
	for id := range n {
		if n > 3 && g.Degree(id) == n-1 && len(edges) == n-1 {
			hub = id
		}
	}
	onCircle := n
	if hub >= 0 {
		onCircle--
	}
	places := make([]vg.Point, n)
	radius := c.Size().Y/2 - 9
	next := 0
	for id := range places {
		places[id] = c.Center()
		if id != hub {
			sin, cos := math.Sincos(2 * math.Pi * float64(next) / float64(onCircle))
			places[id] = c.Center().Add(vg.Point{X: radius * vg.Length(sin), Y: radius * vg.Length(cos)})
			next++
		}
	}
	var links vg.Path
	for _, e := range edges {
		links.Move(places[e[0]])
		links.Line(places[e[1]])
	}
	c.SetLineStyle(draw.LineStyle{Color: color.Gray{Y: 0x90}, Width: 0.6})
	c.Stroke(links)
	style := lettering(7.5, text.XCenter, text.YCenter)
	style.Color = color.White
	for id, place := range places {
		if n > maxNamedNodes {
			c.DrawGlyphNoClip(marker(0, 2), place)
			continue
		}
		c.DrawGlyphNoClip(marker(0, 7), place)
		c.FillText(style, place, names[id])
	}
}
