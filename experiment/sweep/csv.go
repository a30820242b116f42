package sweep

import (
	"encoding/csv"
	"io"
	"path/filepath"
	"strconv"

	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/store/atomicfile"
	"github.com/starling-learn/starling/internal/text/sheet"
)

// ResultsFile is the table's name in a sweep's folder.
const ResultsFile = "results.csv"

func (s *Sweep) saveCSV(rows []report.Row) error {
	var records [][]string
	for _, r := range rows {
		var head, record []string
		add := func(name, value string) {
			head, record = append(head, sheet.Cell(name)), append(record, sheet.Cell(value))
		}
		estimate := func(name string, e report.Estimate) {
			add(name+"_mean", number(e.Mean, e.N > 0))
			add(name+"_ci95", number(e.Margin, e.N > 1))
		}
		for i, key := range s.plan.Keys {
			add(key, r.Values[i])
		}
		add("runs", strconv.Itoa(r.Finished))
		add("edges", number(r.Edges.Mean, r.Edges.N > 0))
		add("spectral_gap", number(r.Gap.Mean, r.Gap.N > 0))
		estimate("accuracy", r.Accuracy)
		estimate("bytes", r.Bytes)
		estimate("seconds", r.Seconds)
		if r.Target != nil {
			add("target", number(*r.Target, true))
			add("reached", strconv.Itoa(r.RoundsToTarget.N))
			estimate("rounds_to_target", r.RoundsToTarget)
			estimate("bytes_to_target", r.BytesToTarget)
		}
		if records == nil {
			records = append(records, head)
		}
		records = append(records, record)
	}
	return atomicfile.Write(filepath.Join(s.Out, ResultsFile), func(w io.Writer) error { return csv.NewWriter(w).WriteAll(records) })
}

func number(v float64, known bool) string {
	if !known {
		return ""
	}
	return strconv.FormatFloat(v, 'g', 14, 64)
}
