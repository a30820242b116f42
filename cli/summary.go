package cli

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/analysis/report"
)

// countsQueries reports whether a run answered a client's queries. Such a run has no rounds, and cannot be resumed.
func countsQueries(s *experiment.Summary) bool { return s.Client != nil }

// printSummary writes the closing lines of a run.
func printSummary(w io.Writer, s *experiment.Summary, dir string) {
	line := func(name, format string, args ...any) {
		fmt.Fprintf(w, "%-9s %s\n", name, fmt.Sprintf(format, args...))
	}
	unit := "rounds"
	if countsQueries(s) {
		unit = "queries"
	}
	line("status", "%s: %d nodes, %d %s, %.1f s", s.Status, len(s.Nodes), s.Rounds, unit, s.Seconds)
	if s.MissingMachines != nil {
		line("missing", "machines %v did not report", s.MissingMachines)
	}
	if s.AccuracyMean != nil {
		line("accuracy", "%.2f%% mean, %.2f%% lowest", *s.AccuracyMean, *s.AccuracyMin)
	} else if loss := report.FinalLoss(s); loss != nil {
		line("loss", "%.4g", *loss)
	}
	// A user's name never starts a line, so a script cannot take it for one of ours.
	metrics := report.FinalMetrics(s)
	for i, name := range report.MetricNames(metrics) {
		if i == report.MaxMetrics {
			line("metrics", "%d more are in summary.json", len(metrics)-i)
			break
		}
		line("metric", "%s %.4g", report.Printable(name), metrics[name])
	}
	if s.LevelAccuracy != nil {
		line("levels", "%.2f", s.LevelAccuracy)
	}
	if s.Waits != nil {
		line("waits", "%d", *s.Waits)
	}
	if l := s.LatencyMS; l != nil {
		line("latency", "%.1f ms mean, %.1f p50, %.1f p99, %.1f p99.5, %.1f p99.9", l.Mean, l.P50, l.P99, l.P995, l.P999)
		line("estimates", "%d answers were reconstructed", *s.Reconstructed)
	}
	sent := uint64(s.BytesSent)
	line("traffic", "%s, %s a node", humanize.Bytes(sent), humanize.Bytes(sent/uint64(max(1, len(s.Nodes)))))
	if s.CutOff != nil {
		line("cut off", "machines %v trained cut off from the majority, so their models may be far from the rest", s.CutOff)
	}
	line("folder", "%s", dir)
}
