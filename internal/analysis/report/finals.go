package report

import (
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/mode/learning"
)

// outcome is a final score by which settings are compared.
type outcome struct {
	id, title string
	y         axis
	of        func(Row) Estimate
	// An interval is cut at least and most, which the score cannot pass.
	least, most float64
}

// finals draws each setting's final scores against what it cost. The accuracy, the RMSE
// and the loss are also drawn against the time, and against the graph's gap where those differ.
func finals(rows []Row) (figures []*figure) {
	unbounded := math.Inf(1)
	main := []outcome{{
		id: "accuracy", title: "accuracy", y: axis{label: "Final test accuracy (%)"},
		of: func(r Row) Estimate { return r.Accuracy }, least: 0, most: 100,
	}}
	if slices.Contains(BuiltInMetricsOf(rows), learning.RMSE) {
		main = append(main, outcome{
			id: "rmse", title: "RMSE", y: axis{label: "Final test RMSE"},
			of: func(r Row) Estimate { return r.Metrics[learning.RMSE] }, least: 0, most: unbounded,
		})
	}
	if shownByLoss(rows) {
		main = append(main, outcome{
			id: "loss", title: "loss", y: axis{label: "Final test loss"},
			of: func(r Row) Estimate { return r.Loss }, least: -unbounded, most: unbounded,
		})
	}
	for _, o := range main {
		figures = append(figures, o.figure(rows, bytesCost), o.figure(rows, secondsCost))
		if o.distinctGaps(rows) > 1 {
			figures = append(figures, o.figure(rows, gapCost))
		}
	}
	for i, name := range shown(MetricsOf(rows)) {
		o := outcome{
			id: metricID(i, name), title: Printable(name), y: metricAxis(name),
			of: func(r Row) Estimate { return r.Metrics[name] }, least: -unbounded, most: unbounded,
		}
		figures = append(figures, o.figure(rows, bytesCost))
	}
	return figures
}

// cost is what a setting pays for its outcome.
type cost struct {
	id, title string
	x         axis
	of        func(Row) Estimate
}

var (
	bytesCost = cost{
		"bytes", "bytes", axis{label: byBytes.axis.label, bytes: true, mayLog: true},
		func(r Row) Estimate { return r.Bytes },
	}
	secondsCost = cost{
		"seconds", "seconds", axis{label: "Seconds", mayLog: true},
		func(r Row) Estimate { return r.Seconds },
	}
	gapCost = cost{
		"gap", "spectral gap", axis{label: "Spectral gap", mayLog: true},
		func(r Row) Estimate { return r.Gap },
	}
)

// figure has a point for each setting that has both the outcome and the cost. It is nil if none has.
func (o outcome) figure(rows []Row, c cost) *figure {
	ch := chart{x: c.x, y: o.y}
	for _, r := range rows {
		s := series{name: r.Label}
		x, y := c.of(r), o.of(r)
		if x.N > 0 && y.N > 0 {
			s.points = []point{{x.Mean, y.Mean, max(o.least, y.Mean-y.Margin), min(o.most, y.Mean+y.Margin)}}
		}
		ch.series = append(ch.series, s)
	}
	caption := "Bars are 95% intervals, where there are several seeds."
	if len(rows) > maxLabels {
		caption += " There are too many settings to name."
	}
	return ch.scatter("final-"+o.id+"-"+c.id, "Final "+o.title+" against "+c.title, caption)
}

func (o outcome) distinctGaps(rows []Row) int {
	gaps := map[float64]bool{}
	for _, r := range rows {
		if o.of(r).N > 0 && r.Gap.N > 0 {
			gaps[r.Gap.Mean] = true
		}
	}
	return len(gaps)
}
