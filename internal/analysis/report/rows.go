package report

import (
	"slices"

	"github.com/starling-learn/starling/internal/mode/learning"
)

// Row sums up the finished runs of one setting.
type Row struct {
	Setting                     string   // its name in a study
	Values                      []string // of the keys that a sweep varies
	Finished, Diverged, Planned int
	// Edges and Gap are measured only for gossip on a fixed graph. Seeds may draw different graphs.
	Edges, Gap                     Estimate
	Accuracy, Loss, Bytes, Seconds Estimate
	// NodeBytes is Bytes over the number of nodes.
	NodeBytes Estimate
	// Metrics has the other scores, by name. BuiltIn says that they are a built-in model's, and not a learner's own.
	Metrics map[string]Estimate
	BuiltIn bool
	// PooledAccuracy is that over all nodes' test samples, where it is not the same as Accuracy.
	PooledAccuracy Estimate
	// The runs that did not reach the target are left out of the last three.
	Target                                         *float64
	RoundsToTarget, BytesToTarget, SecondsToTarget Estimate
	// Clock is that of the seconds, as clockName gives it.
	Clock string
}

func (g *group) row() Row {
	if g.summed == nil {
		g.summed = new(g.sum())
	}
	return *g.summed
}

func (g *group) sum() Row {
	var edges, gaps, accuracies, losses, bytes, seconds, roundsToTarget, bytesToTarget []float64
	var pooledAccuracies, nodeBytes, secondsToTarget []float64
	named := map[string][]float64{}
	finished := g.finished()
	for _, r := range finished {
		s := r.summary
		bytes = append(bytes, float64(s.BytesSent))
		nodeBytes = append(nodeBytes, r.nodeBytes())
		seconds = append(seconds, s.Seconds)
		if s.AccuracyMean != nil {
			accuracies = append(accuracies, *s.AccuracyMean)
		}
		if s.AccuracyMean != nil && s.Pooled && s.Coordinator == nil {
			pooledAccuracies = append(pooledAccuracies, s.Metrics[learning.Accuracy])
		}
		if loss := FinalLoss(s); loss != nil {
			losses = append(losses, *loss)
		}
		for name, value := range FinalMetrics(s) {
			named[name] = append(named[name], value)
		}
		if r.gossips() && !r.changing() {
			if graph := r.graph(); graph != nil {
				edges = append(edges, float64(len(graph.Edges())))
				gaps = append(gaps, graph.SpectralGap())
			}
		}
		if g.target() != nil && !r.serves() {
			if a, reached := r.reach(*g.target()); reached {
				roundsToTarget = append(roundsToTarget, a.rounds)
				bytesToTarget = append(bytesToTarget, float64(a.bytes))
				secondsToTarget = append(secondsToTarget, a.seconds)
			}
		}
	}
	metrics := map[string]Estimate{}
	for name, values := range named {
		metrics[name] = estimate(values)
	}
	return Row{
		Setting: g.cell.Setting, Values: g.cell.Values, Finished: len(finished), Diverged: g.diverged(), Planned: g.planned,
		Edges: estimate(edges), Gap: estimate(gaps),
		Accuracy: estimate(accuracies), Loss: estimate(losses), Metrics: metrics,
		BuiltIn:        slices.ContainsFunc(finished, func(r *run) bool { return builtIn(r.summary) }),
		PooledAccuracy: estimate(pooledAccuracies),
		Bytes:          estimate(bytes), NodeBytes: estimate(nodeBytes), Seconds: estimate(seconds),
		Target: g.target(), RoundsToTarget: estimate(roundsToTarget), BytesToTarget: estimate(bytesToTarget),
		SecondsToTarget: estimate(secondsToTarget), Clock: clockName(g),
	}
}

// lacksAccuracy reports whether the setting has a loss and no accuracy. Only then do tables give the loss.
func (r Row) lacksAccuracy() bool { return r.Loss.N > 0 && r.Accuracy.N == 0 }

// metricsOf lists the named metrics that any of the rows has from a user's learner.
func metricsOf(rows []Row) []string { return metricsWhere(rows, false) }

// builtInMetricsOf lists those that only the built-in models have given.
func builtInMetricsOf(rows []Row) []string {
	learners := metricsOf(rows)
	return slices.DeleteFunc(metricsWhere(rows, true), func(name string) bool { return slices.Contains(learners, name) })
}

func metricsWhere(rows []Row, builtIn bool) []string {
	var sets []map[string]Estimate
	for _, r := range rows {
		if r.BuiltIn == builtIn {
			sets = append(sets, r.Metrics)
		}
	}
	return MetricNames(sets...)
}
