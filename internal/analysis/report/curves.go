package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
)

// sample is a measure at one round: its mean, and its range over nodes or seeds.
type sample struct {
	round           int
	bytes, seconds  float64 // of the whole run so far
	mean, low, high float64
}

// curve is a measure over time, in order of round.
type curve []sample

func (c curve) last() sample { return c[len(c)-1] }

// curves are a run's measures over time, or the means of several runs'.
type curves struct {
	accuracy, loss, trainLoss, auc, consensus curve
	// balanced is a built-in classifier's, and the other three a built-in regression's.
	balanced, rmse, mae, r2 curve
	// named has the learner's own metrics. None of its curves is empty.
	named map[string]curve
}

// evaluations returns how many rounds the run was evaluated in, by whichever measure it has.
func (c curves) evaluations() int {
	most := max(len(c.accuracy), len(c.loss))
	for name, metric := range c.named {
		if !fromTraining(name) {
			most = max(most, len(metric))
		}
	}
	return most
}

func (l *logs) curves() curves {
	trainers := l.judged
	if !slices.ContainsFunc(trainers, func(log []runlog.Metrics) bool { return len(log) > 0 }) {
		trainers = l.nodes // the coordinator's folder is on another machine
	}
	return curves{
		accuracy:  l.curve(l.judged, func(m runlog.Metrics) *float64 { return m.Accuracy }),
		loss:      l.curve(l.judged, func(m runlog.Metrics) *float64 { return m.Loss }),
		trainLoss: l.curve(trainers, func(m runlog.Metrics) *float64 { return m.TrainLoss }),
		auc:       l.curve(l.judged, func(m runlog.Metrics) *float64 { return cmp.Or(m.AUC, builtInMeasure(learning.AUC)(m)) }),
		balanced:  l.curve(l.judged, builtInMeasure(learning.BalancedAccuracy)),
		rmse:      l.curve(l.judged, builtInMeasure(learning.RMSE)),
		mae:       l.curve(l.judged, builtInMeasure(learning.MAE)),
		r2:        l.curve(l.judged, builtInMeasure(learning.R2)),
		consensus: l.consensus(),
		named:     l.named(),
	}
}

// named follows the learner's own metrics. Those from training are in the nodes' logs even under a coordinator.
func (l *logs) named() map[string]curve {
	named := map[string]curve{}
	follow := func(from [][]runlog.Metrics, wanted func(name string) bool) {
		for _, line := range slices.Concat(from...) {
			for name := range line.Metrics {
				if named[name] == nil && wanted(name) && line.TestSamples == 0 { // which only built-in models log
					named[name] = l.curve(from, namedMeasure(name))
				}
			}
		}
	}
	follow(l.judged, func(string) bool { return true })
	follow(l.nodes, fromTraining)
	return named
}

// measure picks a value from a line of a log. It returns nil if the line lacks it.
type measure func(runlog.Metrics) *float64

func namedMeasure(name string) measure {
	return func(m runlog.Metrics) *float64 {
		if value, measured := m.Metrics[name]; measured {
			return &value
		}
		return nil
	}
}

// builtInMeasure picks a built-in model's metric, and not one that a user's learner has given the same name.
func builtInMeasure(name string) measure {
	named := namedMeasure(name)
	return func(m runlog.Metrics) *float64 {
		if m.TestSamples == 0 {
			return nil
		}
		return named(m)
	}
}

// curve follows a measure through some logs.
func (l *logs) curve(from [][]runlog.Metrics, of measure) (c curve) {
	values := map[int][]float64{}
	for _, log := range from {
		for _, m := range log {
			if v := of(m); v != nil {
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
// Both are running totals in the logs, so each node's last line up to that round has its part.
func (l *logs) cost(round int) (bytes, seconds float64) {
	add := func(from [][]runlog.Metrics, scale float64) {
		for _, log := range from {
			after := sort.Search(len(log), func(i int) bool { return log[i].Round > round })
			if after > 0 {
				bytes += scale * float64(log[after-1].BytesSent)
				seconds = max(seconds, log[after-1].Seconds)
			}
		}
	}
	add(l.nodes, l.scale)
	add(l.others, 1)
	return bytes, seconds
}

// consensus estimates the RMS distance of the nodes' models from their mean. Each node logs the same
// random projection of its model. That is linear, so the mean of the projections is the projection of the mean.
func (l *logs) consensus() (c curve) {
	projections := map[int][][]float32{}
	for _, line := range slices.Concat(l.nodes...) {
		others := projections[line.Round]
		fits := others == nil || len(others[0]) == len(line.Projection)
		if len(line.Projection) > 0 && fits {
			projections[line.Round] = append(others, line.Projection)
		}
	}
	for _, round := range slices.Sorted(maps.Keys(projections)) {
		all := projections[round]
		if len(all) < 2 {
			continue
		}
		// A sample of the nodes is closer to its own mean than to that of all. Without sampling, this is squares/n.
		n := float64(len(all))
		variance := squaredDeviations(all) / (n - 1) * (1 - 1/(n*l.scale))
		c = append(c, l.sample(round, []float64{math.Sqrt(variance)}))
	}
	return c
}

// squaredDeviations returns the sum of the vectors' squared distances from their mean.
func squaredDeviations(vectors [][]float32) (squares float64) {
	column := make([]float64, len(vectors))
	for j := range vectors[0] {
		for i, vector := range vectors {
			column[i] = float64(vector[j])
		}
		floats.AddConst(-stat.Mean(column, nil), column)
		squares += floats.Dot(column, column)
	}
	return squares
}

// lastEvaluations returns each judged log's line for the latest round that has an accuracy.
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
		byRound := map[int][]sample{}
		for _, r := range runs {
			for _, s := range pick(r) {
				byRound[s.round] = append(byRound[s.round], s)
			}
		}
		for _, round := range slices.Sorted(maps.Keys(byRound)) {
			c = append(c, meanSample(byRound[round]))
		}
		return c
	}
	named := map[string]curve{}
	for _, name := range namesIn(runs) {
		named[name] = join(func(c curves) curve { return c.named[name] })
	}
	return curves{
		accuracy:  join(func(c curves) curve { return c.accuracy }),
		loss:      join(func(c curves) curve { return c.loss }),
		trainLoss: join(func(c curves) curve { return c.trainLoss }),
		auc:       join(func(c curves) curve { return c.auc }),
		balanced:  join(func(c curves) curve { return c.balanced }),
		rmse:      join(func(c curves) curve { return c.rmse }),
		mae:       join(func(c curves) curve { return c.mae }),
		r2:        join(func(c curves) curve { return c.r2 }),
		consensus: join(func(c curves) curve { return c.consensus }),
		named:     named,
	}
}

// meanSample joins several runs' samples of one round.
func meanSample(samples []sample) sample {
	n := float64(len(samples))
	joined := sample{round: samples[0].round, low: math.Inf(1), high: math.Inf(-1)}
	for _, s := range samples {
		joined.bytes += s.bytes / n
		joined.seconds += s.seconds / n
		joined.mean += s.mean / n
		joined.low = min(joined.low, s.mean)
		joined.high = max(joined.high, s.mean)
	}
	return joined
}

// namesIn lists the named metrics that any of the runs has.
func namesIn(runs []curves) []string {
	var sets []map[string]curve
	for _, c := range runs {
		sets = append(sets, c.named)
	}
	return MetricNames(sets...)
}
