package report

import (
	"maps"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/starling-learn/starling/internal/store/runlog"
)

// sample is a measure at one round: its mean, and its range over nodes or seeds.
type sample struct {
	round           int
	bytes, seconds  float64 // of the whole run so far
	mean, low, high float64
}

type curve []sample

// curves are a run's measures over time, or the means of several runs'.
type curves struct{ accuracy, loss, trainLoss, auc, consensus curve }

func (l *logs) curves() curves {
	trainers := l.judged
	if !slices.ContainsFunc(trainers, func(log []runlog.Metrics) bool { return len(log) > 0 }) {
		trainers = l.nodes // the coordinator's folder is on another machine
	}
	return curves{
		accuracy:  l.curve(l.judged, func(m runlog.Metrics) *float64 { return m.Accuracy }),
		loss:      l.curve(l.judged, func(m runlog.Metrics) *float64 { return m.Loss }),
		trainLoss: l.curve(trainers, func(m runlog.Metrics) *float64 { return m.TrainLoss }),
		auc:       l.curve(l.judged, func(m runlog.Metrics) *float64 { return m.AUC }),
		consensus: l.consensus(),
	}
}

// curve follows a measure, which is nil in the lines that lack it.
func (l *logs) curve(from [][]runlog.Metrics, measure func(runlog.Metrics) *float64) (c curve) {
	values := map[int][]float64{}
	for _, log := range from {
		for _, m := range log {
			if v := measure(m); v != nil {
				values[m.Round] = append(values[m.Round], *v)
			}
		}
	}
	for _, round := range slices.Sorted(maps.Keys(values)) {
		c = append(c, l.sample(round, values[round]))
	}
	return c
}

func (l *logs) sample(round int, values []float64) sample {
	s := sample{round: round, mean: stat.Mean(values, nil), low: slices.Min(values), high: slices.Max(values)}
	s.bytes, s.seconds = l.cost(round)
	return s
}

// cost returns the bytes and seconds that the run took up to a round.
func (l *logs) cost(round int) (bytes, seconds float64) {
	add := func(from [][]runlog.Metrics, scale float64) {
		for _, log := range from {
			if i := sort.Search(len(log), func(i int) bool { return log[i].Round > round }); i > 0 {
				bytes, seconds = bytes+scale*float64(log[i-1].BytesSent), max(seconds, log[i-1].Seconds)
			}
		}
	}
	add(l.nodes, l.scale)
	add(l.others, 1)
	return bytes, seconds
}

// consensus estimates the RMS distance of the nodes' models from their mean. The sketch is
// linear, so the mean of the sketches is the sketch of the mean.
func (l *logs) consensus() (c curve) {
	sketches := map[int][][]float32{}
	for _, log := range l.nodes {
		for _, m := range log {
			if others := sketches[m.Round]; len(m.Projection) > 0 && (others == nil || len(others[0]) == len(m.Projection)) {
				sketches[m.Round] = append(others, m.Projection)
			}
		}
	}
	for _, round := range slices.Sorted(maps.Keys(sketches)) {
		all, squares := sketches[round], 0.0
		if len(all) < 2 {
			continue
		}
		column := make([]float64, len(all))
		for j := range all[0] {
			for i, sketch := range all {
				column[i] = float64(sketch[j])
			}
			floats.AddConst(-stat.Mean(column, nil), column)
			squares += floats.Dot(column, column)
		}
		// A sample of the nodes is closer to its own mean than to that of all. Without sampling, this is squares/n.
		n := float64(len(all))
		variance := squares / (n - 1) * (1 - 1/(n*l.scale))
		c = append(c, l.sample(round, []float64{math.Sqrt(variance)}))
	}
	return c
}

// lastEvaluations returns each judged log's line for the latest evaluated round.
func (l *logs) lastEvaluations() (lines []runlog.Metrics) {
	for _, log := range l.judged {
		for _, m := range slices.Backward(log) {
			if m.Accuracy != nil {
				lines = append(lines, m)
				break
			}
		}
	}
	return lines
}

// overSeeds averages runs, and spans the lowest to the highest of them.
func overSeeds(runs []curves) curves {
	join := func(pick func(curves) curve) (c curve) {
		byRound := map[int]curve{}
		for _, r := range runs {
			for _, s := range pick(r) {
				byRound[s.round] = append(byRound[s.round], s)
			}
		}
		for _, round := range slices.Sorted(maps.Keys(byRound)) {
			joined, n := sample{round: round, low: math.Inf(1), high: math.Inf(-1)}, float64(len(byRound[round]))
			for _, s := range byRound[round] {
				joined.bytes, joined.seconds, joined.mean = joined.bytes+s.bytes/n, joined.seconds+s.seconds/n, joined.mean+s.mean/n
				joined.low, joined.high = min(joined.low, s.mean), max(joined.high, s.mean)
			}
			c = append(c, joined)
		}
		return c
	}
	return curves{
		accuracy: join(func(c curves) curve { return c.accuracy }), loss: join(func(c curves) curve { return c.loss }),
		trainLoss: join(func(c curves) curve { return c.trainLoss }), auc: join(func(c curves) curve { return c.auc }),
		consensus: join(func(c curves) curve { return c.consensus }),
	}
}

// course is what a curve is drawn against.
type course struct {
	name string
	axis axis
	of   func(sample) float64
}

var (
	byRounds  = course{"rounds", axis{label: "Round", whole: true}, func(s sample) float64 { return float64(s.round) }}
	byBytes   = course{"bytes", axis{label: "Bytes sent by all nodes", bytes: true}, func(s sample) float64 { return s.bytes }}
	bySeconds = course{"seconds", axis{label: "Seconds"}, func(s sample) float64 { return s.seconds }}

	accuracyAxis = axis{label: "Test accuracy (%)"}
)

func (c curve) series(name string, x course) series {
	s := series{name: name}
	for _, p := range c {
		s.points = append(s.points, point{x.of(p), p.mean, p.low, p.high})
	}
	return s
}

// learning draws every measure, with a line for each name. A measure that was taken only once has no figure.
func learning(names []string, all []curves, spread string) (figures []*figure) {
	add := func(name, title, caption string, y axis, pick func(curves) curve, courses ...course) {
		for _, x := range courses {
			chart, longest := chart{x: x.axis, y: y}, 0
			for i, c := range all {
				chart.series, longest = append(chart.series, pick(c).series(names[i], x)), max(longest, len(pick(c)))
			}
			// One run's bytes grow evenly. Only runs that end far apart need a logarithmic axis.
			if chart.x.mayLog = x.axis.bytes && apart(chart.series); longest > 1 {
				figures = append(figures, chart.lines(name+"-"+x.name, title+" against "+x.name, caption))
			}
		}
	}
	add("accuracy", "Accuracy", spread, accuracyAxis, func(c curves) curve { return c.accuracy }, byRounds, byBytes, bySeconds)
	add("loss", "Test loss", spread, axis{label: "Test loss"}, func(c curves) curve { return c.loss }, byRounds, byBytes, bySeconds)
	add("train-loss", "Training loss", spread, axis{label: "Training loss"}, func(c curves) curve { return c.trainLoss }, byRounds)
	add("auc", "AUC", spread, axis{label: "Area under the ROC curve"}, func(c curves) curve { return c.auc }, byRounds)
	add("consensus", "Consensus distance", "The RMS distance of the nodes' models from their mean, estimated from random projections.",
		axis{label: "Consensus distance", fromZero: true}, func(c curves) curve { return c.consensus }, byRounds)
	return figures
}

// apart reports whether the series end at very different x.
func apart(all []series) bool {
	low, high := math.Inf(1), 0.0
	for _, s := range all {
		if n := len(s.points); n > 0 {
			low, high = min(low, s.points[n-1].x), max(high, s.points[n-1].x)
		}
	}
	return high > 2*low
}
