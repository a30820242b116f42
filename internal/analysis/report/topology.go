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

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/analysis/graphdraw"
	"github.com/starling-learn/starling/internal/runlog"
)

const (
	maxGraphBytes = 4 << 20
	maxGapNodes   = 1000 // above it, the gap can take seconds
	maxDrawnNodes = 128
	maxDrawnEdges = 600
	maxNamedNodes = 40
	maxPanels     = 12 // rounds of a cycle that are drawn side by side
)

// changing reports whether the nodes have other neighbours in every round.
func (r *run) changing() bool {
	sample, _ := strconv.Atoi(r.settings["graph.sample"]) // 0 where it is not set
	return configs.Graph{Kind: r.settings["graph.kind"], Sample: sample}.Changes()
}

// cycle returns the graphs that the run went through in turn, or nil if its kind is no cycle.
func (r *run) cycle(nodes int) []*graph.Graph {
	degree, _ := strconv.Atoi(r.settings["graph.degree"]) // 0 where it is not set
	rounds, _ := graph.Cycle(graph.Options{Kind: r.settings["graph.kind"], Nodes: nodes, Degree: degree})
	return rounds
}

// aboutGraph returns the sentence that says how the run used its graph, with a space before it, or nothing.
func (r *run) aboutGraph(g *graph.Graph, cycle []*graph.Graph) string {
	switch kind := r.settings["graph.kind"]; {
	case kind == "none":
		return " Each node trains alone."
	case len(cycle) > 1:
		return fmt.Sprintf(" They are used in a cycle of %d rounds.", len(cycle))
	case kind == "dynamic" || kind == "epidemic":
		return " The neighbours change every round; this is one draw."
	case cycle == nil && r.changing():
		return fmt.Sprintf(" In each round, a node sends along a random %s of its edges.", r.settings["graph.sample"])
	case !g.KeepsMean():
		return " It is not strongly connected, so averaging does not preserve the mean."
	case r.gossips() && g.Nodes() <= maxGapNodes:
		return fmt.Sprintf(" The spectral gap is %.3g.", g.SpectralGap())
	}
	return ""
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
	if g.Directed() {
		caption = fmt.Sprintf("%d nodes and %d directed edges.", g.Nodes(), len(edges))
	}
	cycle := r.cycle(g.Nodes())
	caption += r.aboutGraph(g, cycle)
	if len(edges) == 0 && g.Nodes() > maxDrawnNodes {
		return nil
	}
	if g.Nodes() > maxDrawnNodes || len(edges) > maxDrawnEdges {
		caption += " Too large to draw: this is its adjacency matrix, in blocks."
		return adjacency(g).figure(name, title, caption)
	}
	if len(cycle) > 1 && len(cycle) <= maxPanels && g.Nodes() <= maxNamedNodes {
		caption += " Node 0 is at the top, and the ids rise clockwise."
		return &figure{Name: name, Title: title, Caption: caption, paint: func(c draw.Canvas) { drawCycle(c, cycle) }}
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
	return &figure{Name: name, Title: title, Caption: caption, paint: func(c draw.Canvas) { drawGraph(c, g, names) }}
}

// adjacency counts the edges between blocks of nodes.
func adjacency(g *graph.Graph) heatmap {
	nodes := g.Nodes()
	blocks := min(nodes, 48)
	ticks := spanTicks(nodes, float64(nodes)/float64(blocks))
	h := heatmap{x: "Node", y: "Node", unit: "Edges", cells: grid(blocks, blocks), xTicks: ticks, yTicks: ticks}
	if g.Directed() {
		h.x = "Receiver"
		h.y = "Sender"
	}
	for _, e := range g.Edges() {
		a := e[0] * blocks / nodes
		b := e[1] * blocks / nodes
		h.cells[a][b]++
		if a != b && !g.Directed() {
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

// drawCycle gives each round a panel, in as many columns as leave the panels largest.
func drawCycle(c draw.Canvas, rounds []*graph.Graph) {
	const heading = 11 // points
	var tiles draw.Tiles
	var largest vg.Length
	for columns := 1; columns <= len(rounds); columns++ {
		rows := (len(rounds) + columns - 1) / columns
		side := min(c.Size().X/vg.Length(columns), c.Size().Y/vg.Length(rows)-heading)
		if side > largest {
			largest = side
			tiles = draw.Tiles{Cols: columns, Rows: rows}
		}
	}
	for t, g := range rounds {
		tile := tiles.At(c, t%tiles.Cols, t/tiles.Cols)
		panel := draw.Crop(tile, 0, 0, 0, -heading)
		above := panel.Center().Add(vg.Point{Y: largest/2 - 3})
		tile.FillText(lettering(8, text.XCenter, text.YBottom), above, fmt.Sprint("Round ", t+1))
		drawGraph(panel, g, nil)
	}
}

// drawGraph puts the nodes on a circle in id order, and the hub of a star in the middle. names may be nil.
func drawGraph(c draw.Canvas, g *graph.Graph, names []string) {
	n := g.Nodes()
	edges := g.Edges()
	hub := -1
	for id := range n {
		if names != nil && n > 3 && g.Degree(id) == n-1 && len(edges) == n-1 {
			hub = id
		}
	}
	onCircle := n
	if hub >= 0 {
		onCircle--
	}
	places := make([]vg.Point, n)
	radius := min(c.Size().X, c.Size().Y)/2 - 9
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
	named := names != nil && n <= maxNamedNodes
	disc := vg.Length(2)
	if named {
		disc = 7
	}
	if g.Directed() {
		c.SetColor(ink)
		for _, e := range edges {
			c.Fill(graphdraw.Arrowhead(places[e[0]], places[e[1]], disc, 3+disc/3))
		}
	}
	style := lettering(7.5, text.XCenter, text.YCenter)
	style.Color = color.White
	for id, place := range places {
		c.DrawGlyphNoClip(draw.GlyphStyle{Color: palette[0], Shape: draw.CircleGlyph{}, Radius: disc}, place)
		if named {
			c.FillText(style, place, names[id])
		}
	}
}
