package report

import (
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/mode/learning"
)

// Row sums up the finished runs of one setting.
type Row struct {
	Label             string
	Values            []string // of the keys that a sweep varies
	Finished, Planned int
	// Edges and Gap are measured only for gossip on a fixed graph. Seeds may draw different graphs.
	Edges, Gap                     Estimate
	Accuracy, Loss, Bytes, Seconds Estimate
	// Metrics has the other scores, by name. BuiltIn says that they are a built-in model's, and not a learner's own.
	Metrics map[string]Estimate
	BuiltIn bool
	// PooledAccuracy is that over all nodes' test samples, where it is not the same as Accuracy.
	PooledAccuracy Estimate
	// The runs that did not reach the target are left out of the last two.
	Target                        *float64
	RoundsToTarget, BytesToTarget Estimate
}

func (g *group) row() Row {
	var edges, gaps, accuracies, losses, bytes, seconds, roundsToTarget, bytesToTarget []float64
	var pooledAccuracies []float64
	named := map[string][]float64{}
	finished := g.finished()
	for _, r := range finished {
		s := r.summary
		bytes = append(bytes, float64(s.BytesSent))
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
		if g.target != nil && !r.serves() {
			if round, sent, reached := r.reach(*g.target); reached {
				roundsToTarget = append(roundsToTarget, float64(round))
				bytesToTarget = append(bytesToTarget, float64(sent))
			}
		}
	}
	metrics := map[string]Estimate{}
	for name, values := range named {
		metrics[name] = estimate(values)
	}
	return Row{
		Label: g.label, Values: g.values, Finished: len(finished), Planned: g.planned,
		Edges: estimate(edges), Gap: estimate(gaps),
		Accuracy: estimate(accuracies), Loss: estimate(losses), Metrics: metrics,
		BuiltIn:        slices.ContainsFunc(finished, func(r *run) bool { return builtIn(r.summary) }),
		PooledAccuracy: estimate(pooledAccuracies),
		Bytes:          estimate(bytes), Seconds: estimate(seconds),
		Target: g.target, RoundsToTarget: estimate(roundsToTarget), BytesToTarget: estimate(bytesToTarget),
	}
}

// ComparedByLoss reports whether some setting has a loss and no accuracy. Only then do tables give the loss.
func ComparedByLoss(rows []Row) bool {
	return slices.ContainsFunc(rows, func(r Row) bool { return r.Loss.N > 0 && r.Accuracy.N == 0 })
}

// MetricsOf lists the named metrics that any of the rows has from a user's learner.
func MetricsOf(rows []Row) []string { return metricsWhere(rows, false) }

// BuiltInMetricsOf lists those that only the built-in models have given.
func BuiltInMetricsOf(rows []Row) []string {
	learners := MetricsOf(rows)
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

// tabled lists the named metrics that tables show. A built-in classifier's would crowd them, and are left to results.csv.
func tabled(rows []Row) []string {
	all := BuiltInMetricsOf(rows)
	lacking := func(name string) bool { return !slices.Contains(all, name) }
	regression := slices.DeleteFunc([]string{learning.RMSE, learning.MAE, learning.R2}, lacking)
	return append(regression, shown(MetricsOf(rows))...)
}

// shownByLoss is ComparedByLoss for people. A built-in regression's RMSE tells them the same, in their own units.
func shownByLoss(rows []Row) bool {
	return ComparedByLoss(slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return r.BuiltIn }))
}

// Table words the rows for people. Columns that no row has a value for are left out.
func Table(rows []Row) (head []string, lines [][]string) {
	lines = make([][]string, len(rows))
	column := func(name string, cell func(Row) string) {
		if !slices.ContainsFunc(rows, func(r Row) bool { return cell(r) != absent }) {
			return
		}
		head = append(head, name)
		for i, r := range rows {
			lines[i] = append(lines[i], cell(r))
		}
	}
	column("setting", func(r Row) string { return r.Label })
	column("runs", func(r Row) string { return fmt.Sprintf("%d/%d", r.Finished, r.Planned) })
	column("edges", func(r Row) string { return r.Edges.meanOnly() })
	column("spectral gap", func(r Row) string { return r.Gap.meanOnly() })
	column("accuracy (%)", func(r Row) string { return r.Accuracy.text(2) })
	column("over all samples (%)", func(r Row) string { return r.PooledAccuracy.text(2) })
	if shownByLoss(rows) {
		column("loss", func(r Row) string { return r.Loss.significant() })
	}
	for _, name := range tabled(rows) {
		column(Printable(name), func(r Row) string { return r.Metrics[name].significant() })
	}
	column("bytes", func(r Row) string { return r.Bytes.bytes() })
	column("seconds", func(r Row) string { return r.Seconds.text(1) })
	column("reached", func(r Row) string {
		if r.Target == nil {
			return absent
		}
		return fmt.Sprintf("%g%% in %d/%d", *r.Target, r.RoundsToTarget.N, r.Finished)
	})
	column("rounds to target", func(r Row) string { return r.RoundsToTarget.text(1) })
	column("bytes to target", func(r Row) string { return r.BytesToTarget.bytes() })
	return head, lines
}
