package report

import (
	"math"
	"slices"
	"sort"

	"github.com/starling-learn/starling/internal/runlog"
)

// This file joins nodes that share no rounds. At each moment, every one of them counts with its latest value.

// latest returns the last of some items, which are in order of time, that is not after a moment.
func latest[T any](items []T, timeOf func(T) float64, moment float64) (item T, found bool) {
	after := sort.Search(len(items), func(i int) bool { return timeOf(items[i]) > moment })
	if after == 0 {
		return item, false
	}
	return items[after-1], true
}

func lineTime(m runlog.Metrics) float64 { return m.Seconds }
func sampleTime(s sample) float64       { return s.seconds }

// moments calls visit with the latest item of every series, for up to maxPoints of the times at which one has a new one.
// It begins once all have an item, as a mean over the quickest alone would flatter. Empty series are left out.
func moments[T any](all [][]T, timeOf func(T) float64, visit func(moment float64, items []T)) {
	all = slices.DeleteFunc(slices.Clone(all), func(items []T) bool { return len(items) == 0 })
	var times []float64
	first := 0.0
	for _, items := range all {
		first = max(first, timeOf(items[0]))
		for _, item := range items {
			times = append(times, timeOf(item))
		}
	}
	times = slices.DeleteFunc(times, func(t float64) bool { return t < first })
	slices.Sort(times)
	times = slices.Compact(times)
	slices.Reverse(times) // so that the last is among those chosen
	for _, moment := range slices.Backward(evenly(times, maxPoints)) {
		items := make([]T, len(all))
		for i := range all {
			items[i], _ = latest(all[i], timeOf, moment)
		}
		visit(moment, items)
	}
}

// linesWith picks from each log the lines that have something. They are not copied, as logs can be long.
func linesWith(from [][]runlog.Metrics, has func(runlog.Metrics) bool) [][]*runlog.Metrics {
	kept := make([][]*runlog.Metrics, len(from))
	for i, log := range from {
		for j := range log {
			if has(log[j]) {
				kept[i] = append(kept[i], &log[j])
			}
		}
	}
	return kept
}

// costAt returns the bytes that all had sent at a moment, and the mean of the rounds that the judged had done.
func (l *logs) costAt(moment float64) (bytes float64, round int) {
	total := func(from [][]runlog.Metrics) (bytes, rounds float64) {
		for _, log := range from {
			m, _ := latest(log, lineTime, moment)
			bytes += float64(m.BytesSent)
			rounds += float64(m.Round)
		}
		return bytes, rounds
	}
	ofNodes, _ := total(l.nodes)
	ofOthers, _ := total(l.others)
	_, rounds := total(l.judged)
	return l.scale*ofNodes + ofOthers, int(math.Round(rounds / float64(max(1, len(l.judged)))))
}

// joinByTime averages the curves of several seeds at each moment.
func joinByTime(seeds []curve) (c curve) {
	var all [][]sample
	for _, seed := range seeds {
		all = append(all, seed)
	}
	moments(all, sampleTime, func(moment float64, samples []sample) {
		joined := meanSample(samples)
		joined.seconds = moment
		c = append(c, joined)
	})
	return c
}
