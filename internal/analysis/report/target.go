package report

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/starling-learn/starling/internal/runlog"
)

// reach returns the first evaluated round at which the mean accuracy is at least target, and
// the bytes that all nodes had sent by then. It reads every node and round, so it is exact.
func (r *run) reach(target float64) (round int, sent int64, reached bool) {
	const rounding = 1e-9 // of the mean
	means := r.meanAccuracies()
	for _, round := range slices.Sorted(maps.Keys(means)) {
		if means[round] >= target-rounding {
			return round, r.sentBy(round), true
		}
	}
	return 0, 0, false
}

// meanAccuracies returns the run's accuracy by round, for the rounds that have one.
func (r *run) meanAccuracies() map[int]float64 {
	judged := []any{runlog.Coordinator}
	if r.gossips() {
		judged = r.everyNode()
	}
	means := map[int]float64{} // sums, until the end
	counts := map[int]int{}
	for _, node := range judged {
		r.eachLine(r.path(node, runlog.MetricsFile), func(line []byte) bool {
			var m struct {
				Round    int
				Accuracy *float64
			}
			if isEvaluation(line) && json.Unmarshal(withoutConfusion(line), &m) == nil && m.Accuracy != nil {
				means[m.Round] += *m.Accuracy
				counts[m.Round]++
			}
			return true
		})
	}
	for round, count := range counts {
		means[round] /= float64(count)
	}
	return means
}

// sentBy returns the bytes that all nodes had sent at the end of a round.
func (r *run) sentBy(round int) (sent int64) {
	for _, node := range r.everyNode() {
		var last []byte
		r.eachLine(r.path(node, runlog.MetricsFile), func(line []byte) bool {
			due := roundOf(line) <= round
			if due {
				last = append(last[:0], line...)
			}
			return due
		})
		var m runlog.Metrics
		if json.Unmarshal(last, &m) == nil {
			sent += m.BytesSent
		}
	}
	return sent
}
