package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// frontier draws the main score against the bytes a node, with a line for each strategy, or whatever else the lines are.
func (c *comparison) frontier() *figure {
	if len(c.scores) == 0 || len(c.shown) < 2 {
		return nil
	}
	s := c.scores[0]
	name := "frontier-" + s.id
	title := "Frontier of " + s.words() + " against bytes a node"
	lines := byLine(c.shown)
	if len(lines) == len(c.shown) {
		// With one setting each, what a strategy gives for fewer bytes is what it had earlier in its runs.
		ch := c.plotter().chart(s, byNodeBytes)
		ch.note("Lines follow the training.")
		return ch.lines(name, title)
	}
	ch := c.finalChart(s, nodeBytesCost)
	fronts := make([][]point, len(lines))
	for i, line := range lines {
		var points []point
		for _, g := range line {
			// The mean of the runs that survived is no score to count on.
			if one := ch.series[slices.Index(c.shown, g)]; !one.level && g.diverged() == 0 {
				points = append(points, one.points...)
			}
		}
		fronts[i] = front(points, s.merit)
	}
	if slices.ContainsFunc(fronts, func(points []point) bool { return len(points) > 1 }) {
		ch.note("Lines join the best points for their bytes.")
		if caveats(c.shown) != nil {
			ch.note("They pass over those with a run that diverged.")
		}
	}
	f := ch.scatter(name, title, func(canvas draw.Canvas, at func(x, y float64) vg.Point) {
		for i, points := range fronts {
			var path []vg.Point
			for _, p := range points {
				path = append(path, at(p.x, p.y))
			}
			if len(path) > 1 {
				canvas.StrokeLines(c.lineStyle(lines[i]), canvas.ClipLinesXY(path)...)
			}
		}
	})
	if f != nil && c.shapesAreVariants && len(f.legend) == len(c.shown) {
		c.abridge(f, lines)
	}
	return f
}

// front returns the points that are better than all to their left, from left to right.
func front(points []point, merit func(float64) float64) (best []point) {
	slices.SortStableFunc(points, func(a, b point) int {
		return cmp.Or(cmp.Compare(a.x, b.x), cmp.Compare(merit(b.y), merit(a.y)))
	})
	for _, p := range points {
		if len(best) == 0 || merit(p.y) > merit(best[len(best)-1].y) {
			best = append(best, p)
		}
	}
	return best
}

func (c *comparison) lineStyle(line []*group) draw.LineStyle {
	if !c.coloursAreLines {
		return draw.LineStyle{Color: faint, Width: 0.8}
	}
	return look{colour: line[0].look.colour}.stroke()
}

// abridge names each colour and each shape once, unless the legend has something to say of a single setting.
func (c *comparison) abridge(f *figure, lines [][]*group) {
	for i, g := range c.shown {
		sentNothing := g.row().Bytes.Mean == 0
		if !c.isSplit(g) || f.legend[i].name != g.label || sentNothing {
			return
		}
	}
	f.legend = nil
	for _, line := range lines {
		e := entry{name: line[0].line, key: levelKey(look{colour: line[0].look.colour})}
		if len(line) == 1 {
			e.key = pointKey(line[0].look)
		}
		f.legend = append(f.legend, e)
	}
	for _, variant := range variantsOf(c.shown) {
		const grey = 7
		g := c.shown[slices.IndexFunc(c.shown, func(g *group) bool { return g.variant == variant })]
		if variant != "" {
			f.shapes = append(f.shapes, entry{name: variant, key: pointKey(look{colour: grey, shape: g.look.shape})})
		}
	}
}
