package report

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Estimate is the mean of N runs. If N is above 1, Mean ± Margin is its 95% interval, by Student's t.
type Estimate struct {
	N            int
	Mean, Margin float64
}

func estimate(values []float64) Estimate {
	e, n := Estimate{N: len(values)}, float64(len(values))
	if e.N > 0 {
		e.Mean = stat.Mean(values, nil)
	}
	if e.N > 1 && slices.Min(values) < slices.Max(values) {
		e.Margin = distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * stat.StdDev(values, nil) / math.Sqrt(n)
	}
	return e
}

func (e Estimate) text(decimals int) string {
	switch e.N {
	case 0:
		return absent
	case 1:
		return fmt.Sprintf("%.*f", decimals, e.Mean)
	}
	return fmt.Sprintf("%.*f ± %.*f", decimals, e.Mean, decimals, e.Margin)
}

func (e Estimate) bytes() string {
	if e.N == 0 {
		return absent
	}
	unit, name := byteUnit(e.Mean)
	scaled, decimals := Estimate{e.N, e.Mean / unit, e.Margin / unit}, 0
	if unit > 1 {
		decimals = max(0, 2-int(math.Log10(scaled.Mean)))
	}
	return scaled.text(decimals) + " " + name
}

// Row sums up the finished runs of one setting.
type Row struct {
	Label             string
	Values            []string // of the keys that a sweep varies
	Finished, Planned int
	// Edges and Gap are measured only for gossip on a fixed graph. Seeds may draw different graphs.
	Edges, Gap               Estimate
	Accuracy, Bytes, Seconds Estimate
	// The runs that did not reach the target are left out of the last two.
	Target                        *float64
	RoundsToTarget, BytesToTarget Estimate
}

func (g *group) row() Row {
	var edges, gaps, accuracies, bytes, seconds, rounds, sent []float64
	for _, r := range g.finished() {
		s := r.summary
		if bytes, seconds = append(bytes, float64(s.BytesSent)), append(seconds, s.Seconds); s.AccuracyMean != nil {
			accuracies = append(accuracies, *s.AccuracyMean)
		}
		if r.gossips() && !r.changing() {
			if graph := r.graph(); graph != nil {
				edges, gaps = append(edges, float64(len(graph.Edges()))), append(gaps, graph.SpectralGap())
			}
		}
		if g.target != nil && !r.serves() {
			if round, total, reached := r.reach(*g.target); reached {
				rounds, sent = append(rounds, float64(round)), append(sent, float64(total))
			}
		}
	}
	return Row{
		Label: g.label, Values: g.values, Finished: len(bytes), Planned: g.planned, Edges: estimate(edges), Gap: estimate(gaps),
		Accuracy: estimate(accuracies), Bytes: estimate(bytes), Seconds: estimate(seconds),
		Target: g.target, RoundsToTarget: estimate(rounds), BytesToTarget: estimate(sent),
	}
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
	mean := func(e Estimate, digits int) string {
		if e.N == 0 {
			return absent
		}
		return fmt.Sprintf("%.*g", max(digits, int(math.Log10(max(1, e.Mean)))+1), e.Mean)
	}
	column("setting", func(r Row) string { return r.Label })
	column("runs", func(r Row) string { return fmt.Sprintf("%d/%d", r.Finished, r.Planned) })
	column("edges", func(r Row) string { return mean(r.Edges, 3) })
	column("spectral gap", func(r Row) string { return mean(r.Gap, 3) })
	column("accuracy (%)", func(r Row) string { return r.Accuracy.text(2) })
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
