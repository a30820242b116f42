package report

import (
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/text/plural"
)

// cost is what a setting pays for its final score.
type cost struct {
	id, title string
	x         axis
	of        func(Row) Estimate
}

func costOf(x abscissa, of func(Row) Estimate) cost {
	x.axis.mayLog = true
	return cost{x.name, x.title, x.axis, of}
}

var (
	bytesCost     = costOf(byBytes, func(r Row) Estimate { return r.Bytes })
	nodeBytesCost = costOf(byNodeBytes, func(r Row) Estimate { return r.NodeBytes })
	gapCost       = cost{
		"gap", "spectral gap", axis{quantity: "gap", label: "Spectral gap", mayLog: true},
		func(r Row) Estimate { return r.Gap },
	}
)

// finals draws each setting's final scores against what it cost, and against the graph's gap where those differ.
// Unless the view asks for more, a learner's own metrics are drawn only against bytes.
func (c *comparison) finals() (figures []*figure) {
	asked := chosen(c.view, c.measured) != nil
	secondsCost := costOf(bySeconds.on(clockName(c.shown...)), func(r Row) Estimate { return r.Seconds })
	for _, s := range c.scores {
		if !asked && (s.id == learning.MAE || s.id == learning.R2) { // the RMSE stands for them
			continue
		}
		costs := []cost{bytesCost}
		if asked || !s.own {
			costs = append(costs, secondsCost)
		}
		if len(c.view.X) > 0 {
			costs = slices.DeleteFunc([]cost{bytesCost, nodeBytesCost, secondsCost}, func(x cost) bool {
				return !slices.Contains(c.view.X, x.id)
			})
		}
		if (asked || !s.own) && c.differ(gapCost.of) {
			costs = append(costs, gapCost)
		}
		for _, x := range costs {
			title := "Final " + s.words() + " against " + x.title
			figures = append(figures, c.finalChart(s, x).scatter("final-"+s.id+"-"+x.id, title))
		}
	}
	return figures
}

// differ reports whether two of the shown settings have a measure, and not the same.
func (c *comparison) differ(of func(Row) Estimate) bool {
	means := map[float64]bool{}
	for _, g := range c.shown {
		if e := of(g.row()); e.N > 0 {
			means[e.Mean] = true
		}
	}
	return len(means) > 1
}

// finalChart has a series for each shown setting, with a point if that has both the score and the cost.
func (c *comparison) finalChart(s score, x cost) chart {
	y := s.y
	if !s.own {
		y.label = "Final " + strings.ToLower(y.label[:1]) + y.label[1:]
	}
	ch := chart{x: x.x.as(c.view), y: y.as(c.view)}
	var counts []int
	for _, g := range c.shown {
		one := c.series(g)
		paid := x.of(g.row())
		got := s.over(g)
		switch {
		case paid.N > 0 && got.N > 0:
			one.points = []point{{paid.Mean, got.Mean, max(s.least, got.Mean-got.Margin), min(s.most, got.Mean+got.Margin)}}
			counts = append(counts, got.N)
		case got.N > 0:
			one.remarks = append(one.remarks, "no "+x.title)
		case len(one.remarks) == 0:
			one.remarks = []string{"not measured"}
		}
		ch.series = append(ch.series, one)
	}
	if len(counts) > 0 && slices.Max(counts) > 1 {
		ch.note("Points: mean of %s. Bars: 95%% interval of the mean.", howMany(counts, "seed"))
	}
	ch.notes = append(ch.notes, caveats(c.shown)...)
	if x.x.bytes {
		ch.levelZeros()
	}
	if len(c.shown) > maxLooks {
		missing := ""
		if len(counts) < len(c.shown) {
			missing = ", and " + plural.Count(len(c.shown)-len(counts), "other") + " without a result"
		}
		ch.note("There are %s%s, which is too many to name.", plural.Count(len(counts), "setting"), missing)
		for i := range ch.series {
			ch.series[i].name = ""
		}
	}
	return ch
}
