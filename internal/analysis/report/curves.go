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

// sample is a measure at one round, or without the barrier at one moment: its mean, and its range over nodes or seeds.
type sample struct {
	round           int
	bytes, seconds  float64 // of the whole run so far
	nodeBytes       float64 // those bytes over the number of nodes
	mean, low, high float64
	count           int     // of the nodes or seeds
	margin          float64 // over seeds, as in an Estimate
}

// curve is a measure over time, in order.
type curve []sample

func (c curve) last() sample { return c[len(c)-1] }

// curves are a run's measures over time, or the means of several runs'.
type curves struct {
	accuracy, loss, trainLoss, auc, consensus curve
	// balanced is a built-in classifier's, and the other three a built-in regression's.
	balanced, rmse, mae, r2 curve
	// named has the learner's own metrics. None of its curves is empty.
	named map[string]curve
	// extra has a built-in model's scores on other samples than the test set, and those of the mean model.
	extra map[string]curve
	// sampled is set if they come from only some of the nodes.
	sampled bool
	// unaligned is set if they go by moments and not by rounds, and timeUp if the run ended at its duration.
	unaligned, timeUp bool
}

// sampledNote is for a figure of sampled curves.
const sampledNote = "The curves come from a sample of the nodes."

// fields returns the curves that have a field of their own, by the names of their scores.
func (c *curves) fields() map[string]*curve {
	return map[string]*curve{
		learning.Accuracy: &c.accuracy, learning.Loss: &c.loss, learning.TrainLoss: &c.trainLoss, learning.AUC: &c.auc,
		learning.BalancedAccuracy: &c.balanced, learning.RMSE: &c.rmse, learning.MAE: &c.mae, learning.R2: &c.r2,
		consensus: &c.consensus,
	}
}

// curves reads the run's logs, once.
func (r *run) curves() curves {
	if r.read == nil {
		r.read = new(r.readLogs().curves())
	}
	return *r.read
}

// curves are the means over the group's finished runs. If it has none, they are of the others, as far as all of those got.
func (g *group) curves() curves {
	if g.averaged == nil {
		runs := g.finished()
		if len(runs) == 0 {
			runs = g.runs
		}
		var seeds []curves
		for _, r := range runs {
			seeds = append(seeds, r.curves())
		}
		g.averaged = new(overSeeds(seeds))
	}
	return *g.averaged
}

func curvesOf(groups []*group) (all []curves) {
	for _, g := range groups {
		all = append(all, g.curves())
	}
	return all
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
		extra:     l.extra(),
		sampled:   l.scale > 1,
		unaligned: l.unaligned,
		timeUp:    l.timeUp,
	}
}

func (l *logs) extra() map[string]curve {
	extra := map[string]curve{}
	for _, line := range slices.Concat(l.judged...) {
		for name := range line.Metrics {
			if extra[name] == nil && learning.Extra(name) && line.TestSamples > 0 {
				extra[name] = l.curve(l.judged, builtInMeasure(name))
			}
		}
	}
	return extra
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
	measured := linesWith(from, func(m runlog.Metrics) bool { return of(m) != nil })
	l.together(measured, func(at sample, lines []*runlog.Metrics) {
		values := make([]float64, len(lines))
		for i, m := range lines {
			values[i] = *of(*m)
		}
		c = append(c, at.with(values...))
	})
	return c
}

// together calls visit with the lines that make one point: those of a round, or without the barrier the latest of each
// log at a moment. The sample says where that point is, and has no value yet.
func (l *logs) together(from [][]*runlog.Metrics, visit func(at sample, lines []*runlog.Metrics)) {
	place := func(round int, bytes, seconds float64) sample {
		nodes := l.scale * float64(max(1, len(l.nodes)))
		return sample{round: round, bytes: bytes, seconds: seconds, nodeBytes: bytes / nodes}
	}
	if l.unaligned {
		timeOf := func(m *runlog.Metrics) float64 { return m.Seconds }
		moments(from, timeOf, func(moment float64, lines []*runlog.Metrics) {
			bytes, round := l.costAt(moment)
			visit(place(round, bytes, moment), lines)
		})
		return
	}
	byRound := map[int][]*runlog.Metrics{}
	for _, m := range slices.Concat(from...) {
		byRound[m.Round] = append(byRound[m.Round], m)
	}
	for _, round := range slices.Sorted(maps.Keys(byRound)) {
		bytes, seconds := l.cost(round)
		// A straggler may end a round long after its coordinator has, whose model it is.
		if after := sort.Search(len(l.others[0]), func(i int) bool { return l.others[0][i].Round > round }); after > 0 {
			seconds = l.others[0][after-1].Seconds
		}
		if l.ownPace {
			bytes, _ = l.costAt(seconds)
		}
		visit(place(round, bytes, seconds), byRound[round])
	}
}

// with returns the sample with the mean and range of some values.
func (s sample) with(values ...float64) sample {
	s.mean = stat.Mean(values, nil)
	s.low = slices.Min(values)
	s.high = slices.Max(values)
	s.count = len(values)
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
	projected := linesWith(l.nodes, func(m runlog.Metrics) bool { return len(m.Projection) > 0 })
	l.together(projected, func(at sample, lines []*runlog.Metrics) {
		var all [][]float32
		for _, m := range lines {
			if len(m.Projection) == len(lines[0].Projection) {
				all = append(all, m.Projection)
			}
		}
		if len(all) < 2 {
			return
		}
		// A sample of the nodes is closer to its own mean than to that of all. Without sampling, this is squares/n.
		n := float64(len(all))
		variance := squaredDeviations(all) / (n - 1) * (1 - 1/(n*l.scale))
		c = append(c, at.with(math.Sqrt(variance)))
	})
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
	joined := curves{named: map[string]curve{}, extra: map[string]curve{}}
	joined.unaligned = slices.ContainsFunc(runs, func(c curves) bool { return c.unaligned })
	joined.timeUp = slices.ContainsFunc(runs, func(c curves) bool { return c.timeUp })
	join := func(pick func(curves) curve) curve {
		var seeds []curve
		for _, r := range runs {
			if c := pick(r); len(c) > 0 {
				seeds = append(seeds, c)
			}
		}
		if joined.unaligned {
			return joinByTime(seeds)
		}
		return joinByRound(seeds, joined.timeUp)
	}
	for name, field := range joined.fields() {
		*field = join(func(c curves) curve { return *c.fields()[name] })
	}
	for _, name := range namesIn(runs) {
		if c := join(func(c curves) curve { return c.named[name] }); c != nil {
			joined.named[name] = c
		}
	}
	for _, r := range runs {
		for name := range r.extra {
			if joined.extra[name] == nil {
				joined.extra[name] = join(func(c curves) curve { return c.extra[name] })
			}
		}
	}
	return joined
}

// joinByRound keeps the rounds that all seeds have, as a mean over fewer of them would jump.
// Seeds whose time was up have ended in different rounds, and their ends then make one more point.
func joinByRound(seeds []curve, timeUp bool) (c curve) {
	byRound := map[int][]sample{}
	var ends []sample
	for _, seed := range seeds {
		ends = append(ends, seed.last())
		for _, s := range seed {
			byRound[s.round] = append(byRound[s.round], s)
		}
	}
	for _, round := range slices.Sorted(maps.Keys(byRound)) {
		if len(byRound[round]) == len(seeds) {
			c = append(c, meanSample(byRound[round]))
		}
	}
	if timeUp && slices.ContainsFunc(ends, func(s sample) bool { return s.round != ends[0].round }) {
		c = append(c, meanSample(ends))
	}
	return c
}

// meanSample joins several runs' samples of one round or moment.
func meanSample(samples []sample) sample {
	n := float64(len(samples))
	joined := sample{count: len(samples)}
	var means []float64
	rounds := 0
	for _, s := range samples {
		rounds += s.round
		joined.bytes += s.bytes / n
		joined.nodeBytes += s.nodeBytes / n
		joined.seconds += s.seconds / n
		means = append(means, s.mean)
	}
	joined.round = int(math.Round(float64(rounds) / n))
	e := estimate(means)
	joined.mean = e.Mean
	joined.margin = e.Margin
	joined.low = slices.Min(means)
	joined.high = slices.Max(means)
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
