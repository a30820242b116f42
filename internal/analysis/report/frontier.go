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
		ch.notes = slices.Insert(ch.notes, 0, "Each line follows one setting through training.")
		return ch.lines(name, title)
	}
	ch := c.finalChart(s, nodeBytesCost)
	ch.note("A line joins those of its settings that no other of them beats on as few bytes.")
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
	if slices.ContainsFunc(c.shown, func(g *group) bool { return g.diverged() > 0 && len(g.finished()) > 0 }) {
		ch.note("It passes over those with a run that diverged.")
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
		f.legend = c.briefLegend(lines, f.legend)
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

// briefLegend names each colour and each shape once. Of the full legend, which has an entry
// for each shown setting, it keeps those with a remark. It returns that one if it is no longer.
func (c *comparison) briefLegend(lines [][]*group, full []entry) (brief []entry) {
	for _, line := range lines {
		brief = append(brief, entry{line[0].line, levelKey(look{colour: line[0].look.colour})})
	}
	for _, variant := range variantsOf(c.shown) {
		const grey = 7
		g := c.shown[slices.IndexFunc(c.shown, func(g *group) bool { return g.variant == variant })]
		if variant != "" {
			brief = append(brief, entry{variant, pointKey(look{colour: grey, shape: g.look.shape})})
		}
	}
	for i, g := range c.shown {
		if full[i].name != g.label {
			brief = append(brief, full[i])
		}
	}
	// A setting with a label of its own must appear under it.
	relabelled := slices.ContainsFunc(c.shown, func(g *group) bool { return g.variant != "" && c.view.Labels[g.name] != "" })
	if relabelled || len(brief) >= len(full) {
		return full
	}
	return brief
}
