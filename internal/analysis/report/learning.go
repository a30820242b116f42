package report

import (
	"math"
	"slices"
)

// abscissa is what a curve is drawn against.
type abscissa struct {
	name string
	axis axis
	of   func(sample) float64
}

var (
	byRounds = abscissa{
		name: "rounds", axis: axis{label: "Round", whole: true},
		of: func(s sample) float64 { return float64(s.round) },
	}
	byBytes = abscissa{
		name: "bytes", axis: axis{label: "Bytes sent by all nodes", bytes: true},
		of: func(s sample) float64 { return s.bytes },
	}
	bySeconds = abscissa{
		name: "seconds", axis: axis{label: "Seconds"},
		of: func(s sample) float64 { return s.seconds },
	}

	accuracyAxis = axis{label: "Test accuracy (%)"}
	rmseAxis     = axis{label: "Test RMSE"}
)

func (c curve) series(name string, x abscissa) series {
	s := series{name: name}
	for _, p := range c {
		s.points = append(s.points, point{x.of(p), p.mean, p.low, p.high})
	}
	return s
}

// subject is a measure that gets a figure against each of some abscissas.
type subject struct {
	id, title, caption string
	y                  axis
	pick               func(curves) curve
	against            []abscissa
}

// subjects lists the built-in measures and the named metrics, in the order of their figures.
// spread is the caption that says what a band around a line spans.
func subjects(metrics []string, spread string) []subject {
	rounds := []abscissa{byRounds}
	costs := []abscissa{byRounds, byBytes, bySeconds}
	all := []subject{
		{"accuracy", "Accuracy", spread, accuracyAxis, func(c curves) curve { return c.accuracy }, costs},
		{"rmse", "RMSE", spread, rmseAxis, func(c curves) curve { return c.rmse }, costs},
		{"mae", "MAE", spread, axis{label: "Test MAE"}, func(c curves) curve { return c.mae }, rounds},
		{"r2", "r²", spread, axis{label: "Test r²"}, func(c curves) curve { return c.r2 }, rounds},
		{"loss", "Test loss", spread, axis{label: "Test loss"}, func(c curves) curve { return c.loss }, costs},
		{
			"train-loss", "Training loss", spread, axis{label: "Training loss"},
			func(c curves) curve { return c.trainLoss }, rounds,
		},
		{"auc", "AUC", spread, axis{label: "Area under the ROC curve"}, func(c curves) curve { return c.auc }, rounds},
	}
	for i, name := range metrics {
		pick := func(c curves) curve { return c.named[name] }
		all = append(all, subject{metricID(i, name), Printable(name), spread, metricAxis(name), pick, rounds})
	}
	return append(all, subject{
		"consensus", "Consensus distance",
		"The RMS distance of the nodes' models from their mean, estimated from random projections.",
		axis{label: "Consensus distance", fromZero: true}, func(c curves) curve { return c.consensus }, rounds,
	})
}

// learningFigures draws every measure, with a line for each name. A measure that was taken only once has no figure.
func learningFigures(names []string, all []curves, spread string) (figures []*figure) {
	for _, s := range subjects(shown(namesIn(all)), spread) {
		if s.id == "loss" && slices.ContainsFunc(all, func(c curves) bool { return len(c.rmse) > 0 }) {
			s.against = s.against[:1] // the RMSE has shown the same against the costs, in the user's units
		}
		for _, x := range s.against {
			ch := chart{x: x.axis, y: s.y}
			longest := 0
			for i, c := range all {
				ch.series = append(ch.series, s.pick(c).series(names[i], x))
				longest = max(longest, len(s.pick(c)))
			}
			// One run's bytes grow evenly. Only runs that end far apart need a logarithmic axis.
			ch.x.mayLog = x.axis.bytes && apart(ch.series)
			if longest > 1 {
				figures = append(figures, ch.lines(s.id+"-"+x.name, s.title+" against "+x.name, s.caption))
			}
		}
	}
	return figures
}

// apart reports whether the series end at very different x.
func apart(all []series) bool {
	low, high := math.Inf(1), 0.0
	for _, s := range all {
		if n := len(s.points); n > 0 {
			low = min(low, s.points[n-1].x)
			high = max(high, s.points[n-1].x)
		}
	}
	return high > 2*low
}
