package graphdraw

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/graph"
)

func generate(t *testing.T, kind string, nodes int) *graph.Graph {
	t.Helper()
	g, err := graph.Generate(graph.Options{Kind: kind, Nodes: nodes})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestRingsAreRound(t *testing.T) {
	for _, n := range []int{12, 2000} {
		for i, p := range Layout(generate(t, "ring", n)) {
			if radius := math.Hypot(p.X-0.5, p.Y-0.5); !(math.Abs(radius-0.5) < 0.05) {
				t.Fatalf("node %d of %d is %v from the centre", i, n, radius)
			}
		}
	}
}

func TestNodesAreApartOnThePageAndRepeatable(t *testing.T) {
	apart, _ := graph.New(7, [][2]int{{0, 1}, {2, 3}, {3, 4}})
	graphs := []*graph.Graph{apart, generate(t, "ring", 1), generate(t, "ring", 2)}
	for _, kind := range []string{"star", "full", "regular", "torus", "random"} {
		graphs = append(graphs, generate(t, kind, 4), generate(t, kind, 16))
	}
	for number, g := range graphs {
		points := Layout(g)
		if !slices.Equal(points, Layout(g)) {
			t.Errorf("graph %d: two layouts differ", number)
		}
		for i, p := range points {
			near := func(q Point) bool { return math.Hypot(p.X-q.X, p.Y-q.Y) < 0.03 }
			if !(max(math.Abs(p.X-0.5), math.Abs(p.Y-0.5)) < 0.5001) || slices.ContainsFunc(points[:i], near) {
				t.Errorf("graph %d: node %d is at %v in %v", number, i, p, points)
			}
		}
	}
}

func TestFormats(t *testing.T) {
	g := generate(t, "ring", 5)
	var svg struct {
		Labels []string `xml:"g>text"`
	}
	picture, _ := Draw(g, "svg")
	err := xml.Unmarshal(picture, &svg)
	if err != nil || !slices.Equal(svg.Labels, []string{"0", "1", "2", "3", "4", "nodes: 5, edges: 5"}) {
		t.Errorf("SVG: labels %q, %v", svg.Labels, err)
	}
	picture, _ = Draw(g, "png")
	if _, err := png.Decode(bytes.NewReader(picture)); err != nil {
		t.Error(err)
	}
	picture, _ = Draw(g, "dot")
	if bytes.Count(picture, []byte(" -- ")) != 5 || !bytes.Contains(picture, []byte("0 -- 4;")) {
		t.Errorf("DOT:\n%s", picture)
	}
	picture, _ = Draw(generate(t, "full", 300), "svg")
	if bytes.Count(picture, []byte("<path")) > maxDrawnEdges+301 || !bytes.Contains(picture, []byte("drawn: 300 and 20000")) {
		t.Error("a large graph is not thinned, or its caption does not say so")
	}
}
