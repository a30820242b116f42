package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/text/plural"
)

// abscissa is what a curve is drawn against.
type abscissa struct {
	name, title string
	axis        axis
	of          func(sample) float64
}

var (
	byRounds = abscissa{
		"rounds", "rounds", axis{quantity: "rounds", label: "Round", whole: true},
		func(s sample) float64 { return float64(s.round) },
	}
	byBytes = abscissa{
		"bytes", "bytes", axis{quantity: "bytes", label: "Bytes sent by all nodes", bytes: true},
		func(s sample) float64 { return s.bytes },
	}
	byNodeBytes = abscissa{
		"node-bytes", "bytes a node", axis{quantity: "node-bytes", label: "Bytes sent per node", bytes: true},
		func(s sample) float64 { return s.nodeBytes },
	}
	bySeconds = abscissa{
		"seconds", "seconds", axis{quantity: "seconds", label: "Seconds"},
		func(s sample) float64 { return s.seconds },
	}
)

// abscissas returns those that a view names, in a fixed order.
func abscissas(view plan.View) []abscissa {
	return slices.DeleteFunc([]abscissa{byRounds, byBytes, byNodeBytes, bySeconds}, func(x abscissa) bool {
		return !slices.Contains(view.X, x.name)
	})
}

func (c curve) points(x abscissa) (points []point) {
	for _, p := range c {
		points = append(points, point{x.of(p), p.mean, p.low, p.high})
	}
	return points
}

// trace is a setting, or a single run, as a line in each figure of curves.
type trace struct {
	series // without its points
	curves curves
}

// plotter draws curves.
type plotter struct {
	view   plan.View
	traces []trace
	over   string   // what a line is the mean of: "seed" or "node"
	notes  []string // for every figure
	clock  string   // as clockName gives it
	timed  bool     // time says more than rounds do
}

// maxBands is how many lines get a band, unless the user asks for one. More would hide each other.
const maxBands = 8

// figures draws the view's scores, or the usual ones of all that there are. One that was taken only once has no figure.
func (p plotter) figures(all []score) (figures []*figure) {
	scores := chosen(p.view, all)
	asked := scores != nil
	if !asked {
		scores = usual(all)
	}
	regression := slices.ContainsFunc(all, func(s score) bool { return s.name == learning.RMSE && !s.own })
	for _, s := range scores {
		against := abscissas(p.view)
		if len(against) == 0 {
			// The RMSE shows the same as the loss, in the user's units.
			isMain := s.id == learning.Accuracy || s.id == learning.RMSE || s.id == learning.Loss && !regression
			against = []abscissa{byRounds, byBytes, bySeconds}
			if p.timed {
				slices.Reverse(against)
			}
			if !isMain && !asked {
				against = against[:1]
			}
		}
		if !slices.ContainsFunc(p.traces, func(t trace) bool { return len(s.curve(t.curves)) > 1 }) {
			continue
		}
		for _, x := range against {
			x = x.on(p.clock)
			f := p.chart(s, x).lines(s.id+"-"+x.name, s.title+" against "+x.title)
			if f != nil && s.id == consensus {
				f.Caption = "The RMS distance of the nodes' models from their mean, estimated from random projections."
			}
			figures = append(figures, f)
		}
	}
	return figures
}

func (p plotter) band() string {
	switch {
	case p.view.Band != "":
		return p.view.Band
	case len(p.traces) > maxBands:
		return "none"
	}
	return "range"
}

func (p plotter) chart(s score, x abscissa) chart {
	ch := chart{x: x.axis.as(p.view), y: s.y.as(p.view)}
	var counts []int
	for _, t := range p.traces {
		c := slices.Clone(s.curve(t.curves))
		for i, at := range c {
			switch p.band() {
			case "ci95":
				c[i].low = max(s.least, at.mean-at.margin)
				c[i].high = min(s.most, at.mean+at.margin)
			case "none":
				c[i].low = at.mean
				c[i].high = at.mean
			}
		}
		line := t.series
		line.points = c.points(x)
		if len(c) > 0 {
			counts = append(counts, c[0].count)
		} else if len(line.remarks) == 0 {
			line.remarks = []string{"not measured"}
		}
		ch.series = append(ch.series, line)
	}
	if len(counts) > 0 && slices.Max(counts) > 1 {
		ch.note("Lines: mean of %s.", howMany(counts, p.over))
		switch p.band() {
		case "range":
			ch.note("Bands: lowest to highest %s.", p.over)
		case "ci95":
			ch.note("Bands: 95%% interval of the mean.")
		}
	}
	if slices.ContainsFunc(p.traces, func(t trace) bool { return t.curves.unaligned }) {
		ch.note("Without the barrier, a node counts with its latest value.")
		if x.name == byRounds.name {
			ch.note("The round is then the nodes' mean.")
		}
	}
	ch.notes = append(ch.notes, p.notes...)
	if x.axis.bytes {
		ch.levelZeros()
		// One run's bytes grow evenly. Only runs that end far apart need a logarithmic axis.
		ch.x.mayLog = apart(ch.placed())
	}
	return ch
}

// howMany words the range of some counts, as in "2 to 3 seeds".
func howMany(counts []int, noun string) string {
	if least := slices.Min(counts); least < slices.Max(counts) {
		return fmt.Sprint(least, " to ", plural.Count(slices.Max(counts), noun))
	}
	return plural.Count(counts[0], noun)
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
