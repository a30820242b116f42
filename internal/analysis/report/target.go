package report

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/starling-learn/starling/internal/runlog"
)

// arrival is what it took a run to reach a target.
type arrival struct {
	rounds  float64 // without the barrier, the mean over the nodes
	seconds float64
	bytes   int64 // of all nodes
}

// evaluation is what a target needs of a line of a log.
type evaluation struct {
	Round    int
	Seconds  float64
	Accuracy *float64

	node int // its place among the judged
}

// reach finds the first evaluation at which the mean accuracy is at least target.
// It reads every node and round, so it is exact.
func (r *run) reach(target float64) (a arrival, reached bool) {
	const rounding = 1e-9 // of the mean
	if r.unaligned() {
		a.seconds, reached = firstMoment(r.evaluations(), target-rounding)
	} else {
		a, reached = firstRound(r.evaluations(), target-rounding)
	}
	if !reached {
		return arrival{}, false
	}
	due := func(line []byte) bool { return float64(roundOf(line)) <= a.rounds }
	if r.ownPace() {
		due = func(line []byte) bool {
			seconds, _ := secondsOf(line)
			return seconds <= a.seconds
		}
	}
	rounds := 0
	for _, node := range r.everyNode() {
		m := r.lastLine(node, due)
		a.bytes += m.BytesSent
		rounds += m.Round
	}
	if r.unaligned() {
		a.rounds = float64(rounds) / float64(len(r.ids))
	}
	return a, true
}

// evaluations returns all those with an accuracy that count as the run's.
func (r *run) evaluations() (all []evaluation) {
	judged := []any{runlog.Coordinator}
	if r.gossips() {
		judged = r.everyNode()
	}
	for i, node := range judged {
		r.eachLine(r.path(node, runlog.MetricsFile), func(line []byte) bool {
			e := evaluation{node: i}
			if isEvaluation(line) && json.Unmarshal(withoutConfusion(line), &e) == nil && e.Accuracy != nil {
				all = append(all, e)
			}
			return true
		})
	}
	return all
}

// firstRound finds the first round whose mean reaches a target, and when the last node ended it.
func firstRound(all []evaluation, target float64) (a arrival, reached bool) {
	byRound := map[int][]evaluation{}
	for _, e := range all {
		byRound[e.Round] = append(byRound[e.Round], e)
	}
	for _, round := range slices.Sorted(maps.Keys(byRound)) {
		a = arrival{rounds: float64(round)}
		sum := 0.0
		for _, e := range byRound[round] {
			sum += *e.Accuracy
			a.seconds = max(a.seconds, e.Seconds)
		}
		if sum/float64(len(byRound[round])) >= target {
			return a, true
		}
	}
	return arrival{}, false
}

// firstMoment finds the first time at which all nodes have a score, and the mean of their latest reaches a target.
func firstMoment(all []evaluation, target float64) (seconds float64, reached bool) {
	nodes := map[int]bool{}
	for _, e := range all {
		nodes[e.node] = true
	}
	slices.SortStableFunc(all, func(a, b evaluation) int { return cmp.Compare(a.Seconds, b.Seconds) })
	scores := map[int]float64{}
	sum := 0.0
	for i, e := range all {
		sum += *e.Accuracy - scores[e.node]
		scores[e.node] = *e.Accuracy
		if i+1 < len(all) && all[i+1].Seconds == e.Seconds {
			continue // more belong to this moment
		}
		if len(scores) == len(nodes) && sum/float64(len(nodes)) >= target {
			return e.Seconds, true
		}
	}
	return 0, false
}

// lastLine returns the line of a node's log before the first that is not due. It is empty if there is none.
func (r *run) lastLine(node any, due func(line []byte) bool) (m runlog.Metrics) {
	var last []byte
	r.eachLine(r.path(node, runlog.MetricsFile), func(line []byte) bool {
		if !due(line) {
			return false
		}
		last = append(last[:0], line...)
		return true
	})
	if json.Unmarshal(last, &m) != nil {
		return runlog.Metrics{}
	}
	return m
}
