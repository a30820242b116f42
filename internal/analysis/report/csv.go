package report

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/sheet"
)

// record is a line of a CSV file, with the heading of each of its cells.
type record struct{ head, cells []string }

func (r *record) add(name, value string) {
	r.head = append(r.head, sheet.Cell(name))
	r.cells = append(r.cells, sheet.Cell(value))
}

func (r *record) addEstimate(name string, e Estimate) {
	r.add(name+"_mean", number(e.Mean, e.N > 0))
	r.add(name+"_ci95", number(e.Margin, e.N > 1))
}

// saveResults writes results.csv, with a line for each row. A sweep has one target, so all lines have the same columns.
// Those for a user's learner come after the fixed ones, and the built-in models' metrics last, so none moves another.
// For that reason too, the count of the runs that diverged, the seconds to the target and the clock are at the very end.
func saveResults(path string, keys []string, rows []Row) error {
	withLoss := slices.ContainsFunc(rows, Row.lacksAccuracy)
	named := slices.ContainsFunc(rows, func(r Row) bool { return r.Setting != "" })
	metrics := append(metricsOf(rows), builtInMetricsOf(rows)...)
	withPooled := slices.ContainsFunc(rows, func(r Row) bool { return r.PooledAccuracy.N > 0 })
	withClock := slices.ContainsFunc(rows, func(r Row) bool { return r.Clock == "virtual" })
	var records []*record
	for _, row := range rows {
		r := new(record)
		if named {
			r.add("setting", row.Setting)
		}
		for i, key := range keys {
			r.add(key, row.Values[i])
		}
		r.add("runs", strconv.Itoa(row.Finished))
		r.add("edges", number(row.Edges.Mean, row.Edges.N > 0))
		r.add("spectral_gap", number(row.Gap.Mean, row.Gap.N > 0))
		r.addEstimate("accuracy", row.Accuracy)
		r.addEstimate("bytes", row.Bytes)
		r.addEstimate("seconds", row.Seconds)
		if row.Target != nil {
			r.add("target", number(*row.Target, true))
			r.add("reached", strconv.Itoa(row.RoundsToTarget.N))
			r.addEstimate("rounds_to_target", row.RoundsToTarget)
			r.addEstimate("bytes_to_target", row.BytesToTarget)
		}
		if withLoss {
			r.addEstimate("loss", row.Loss)
		}
		for _, name := range metrics {
			r.addEstimate("metrics."+name, row.Metrics[name])
		}
		if withPooled {
			r.addEstimate("metrics.accuracy", row.PooledAccuracy)
		}
		r.addCount("diverged", row.Diverged)
		if row.Target != nil {
			r.addEstimate("seconds_to_target", row.SecondsToTarget)
		}
		if withClock {
			r.add("clock", row.Clock)
		}
		records = append(records, r)
	}
	return atomicfile.Write(path, func(w io.Writer) error { return writeCSV(w, records) })
}

// writeCSV writes records that all have the same columns.
func writeCSV(w io.Writer, records []*record) error {
	var lines [][]string
	for _, r := range records {
		if lines == nil {
			lines = append(lines, r.head)
		}
		lines = append(lines, r.cells)
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// number writes a value that may be unknown. Fourteen digits hide the rounding of a mean.
func number(v float64, known bool) string {
	if !known {
		return ""
	}
	return strconv.FormatFloat(v, 'g', 14, 64)
}
