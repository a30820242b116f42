package cli

import (
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/system/optional"
	"github.com/starling-learn/starling/internal/text/plural"
)

// countsQueries reports whether a run answered a client's queries. Such a run has no rounds, and cannot be resumed.
func countsQueries(s *experiment.Summary) bool { return s.Client != nil }

// closing writes the closing lines of a run. A user's name never starts one, so a script cannot take it for one of ours.
type closing struct {
	w io.Writer
	*experiment.Summary
}

func (c closing) line(name, format string, args ...any) {
	fmt.Fprintf(c.w, "%-9s %s\n", name, fmt.Sprintf(format, args...))
}

// printSummary writes the closing lines of a run.
func printSummary(w io.Writer, s *experiment.Summary, config *configs.Config, dir string) {
	c := closing{w, s}
	if s.BytesRelayed != nil {
		c.line("status", "%s: this site only relayed, %d rounds", s.Status, s.Rounds)
		c.line("traffic", "%s passed on", humanize.Bytes(uint64(*s.BytesRelayed)))
		return
	}
	unit := "rounds"
	if countsQueries(s) {
		unit = "queries"
	}
	nodes := plural.Count(len(s.Nodes), "node")
	c.line("status", "%s: %s, %s %s, %s", s.Status, nodes, report.RoundsDone(s), unit, report.TimeTaken(s))
	if losses := report.AskedLosses(s, config.Faults.Drop > 0, config.Faults.Churn > 0); losses != "" {
		c.line("degraded", "%s", losses)
	}
	if s.MissingMachines != nil {
		c.line("missing", "%s did not report", runlog.NameMachines(s, s.MissingMachines))
	}
	c.mainScore()
	c.builtInScores()
	covered := c.extraScores()
	c.learnersMetrics(covered)
	if s.Site != nil {
		name := fmt.Sprint("machine ", s.Site.Machine)
		if s.Site.Machine < len(s.Sites) {
			name = s.Sites[s.Site.Machine]
		}
		c.line("site", "%s has %s", name, siteText(s.Site))
	}
	for _, warning := range warningsOf(s, config) {
		c.line("warning", "%s", warning)
	}
	c.modeResults()
	if s.Privacy != nil {
		c.line("privacy", "%s", s.Privacy)
	}
	if liars := len(optional.List(config.Faults.Liars)); liars > 0 {
		c.line("liars", "%d by the attack %s; scores are over the other nodes", liars, config.Faults.Attack)
	}
	if leftOut := report.LeftOut(s); leftOut != "" {
		c.line("left out", "%s", leftOut)
	}
	sent := uint64(s.BytesSent)
	c.line("traffic", "%s, %s a node", humanize.Bytes(sent), humanize.Bytes(sent/uint64(max(1, len(s.Nodes)))))
	if s.CutOff != nil {
		c.line("cut off", "%s trained cut off from the majority, so the models there may be far from the rest",
			runlog.NameMachines(s, s.CutOff))
	}
	c.line("folder", "%s", dir)
}

func warningsOf(s *experiment.Summary, config *configs.Config) []string {
	weights := config.Train.ClassWeights
	return report.Warnings(s, weights != nil && (weights.Balanced || len(weights.PerClass) > 0))
}

// mainScore gives the accuracy, or else a regression's error, or else the loss.
func (c closing) mainScore() {
	pooling := report.Pooling(c.Summary)
	rmse, regression := c.Metrics[learning.RMSE]
	switch loss := report.FinalLoss(c.Summary); {
	case c.AccuracyMean != nil:
		c.line("accuracy", "%s", accuracyText(c.Summary))
	case regression && c.Baseline != nil:
		c.line("rmse", "%s", strings.TrimSpace(report.Quantity(rmse)+" "+pooling))
	case loss != nil:
		c.line("loss", "%s", strings.TrimSpace(fmt.Sprintf("%.4g %s", *loss, pooling)))
	}
}

func accuracyText(s *experiment.Summary) string {
	lowest := report.LowestAccuracy(s)
	pooling := report.Pooling(s)
	if lowest == nil {
		return strings.TrimSpace(fmt.Sprintf("%.2f%% %s", *s.AccuracyMean, pooling))
	}
	spread := fmt.Sprintf("%.2f%% mean, %.2f%% lowest", *s.AccuracyMean, *lowest)
	switch {
	case !s.Pooled:
		return spread
	case s.Coordinator != nil: // its accuracy_mean is the pooled one
		return fmt.Sprintf("%.2f%% %s, %.2f%% lowest", *s.AccuracyMean, pooling, *lowest)
	}
	return fmt.Sprintf("%s; %.2f%% %s", spread, s.Metrics[learning.Accuracy], pooling)
}

func (c closing) builtInScores() {
	if c.Baseline == nil {
		return
	}
	if value, measured := c.Metrics[learning.BalancedAccuracy]; measured {
		c.line("balanced", "%.2f%%", value)
	}
	if value, measured := c.Metrics[learning.AUC]; measured {
		c.line("auc", "%.4f", value)
	}
	if value, measured := c.Metrics[learning.MAE]; measured {
		c.line("mae", "%s", report.Quantity(value))
	}
	if value, measured := c.Metrics[learning.R2]; measured {
		c.line("r2", "%.4f", value)
	}
	score, how := report.Guess(c.Summary)
	c.line("baseline", "%s by %s", score, how)
}

func (c closing) learnersMetrics(covered map[string]bool) {
	metrics := report.LearnersMetrics(c.Summary)
	maps.DeleteFunc(metrics, func(name string, _ float64) bool { return covered[name] })
	for i, name := range report.MetricNames(metrics) {
		if i == report.MaxMetrics {
			c.line("metrics", "%d more are in summary.json", len(metrics)-i)
			break
		}
		c.line("metric", "%s %.4g", report.Printable(name), metrics[name])
	}
}

// siteText words the main scores of one machine.
func siteText(site *runlog.Site) string {
	text := strings.Join(mainScores(site.Metrics, 2), ", ")
	if site.TestSamples > 0 {
		text += fmt.Sprintf(" on %d test samples", site.TestSamples)
	}
	return text
}

func (c closing) modeResults() {
	if c.LevelAccuracy != nil {
		c.line("levels", "%.2f", c.LevelAccuracy)
	}
	if c.LevelRMSE != nil {
		c.line("levels", "rmse %s", report.Quantities(c.LevelRMSE))
	}
	if c.ModelRMSE != nil {
		c.line("models", "rmse %s", report.Quantities(c.ModelRMSE))
	}
	if c.Waits != nil {
		c.line("waits", "%d", *c.Waits)
	}
	if l := c.LatencyMS; l != nil {
		c.line("latency", "%.1f ms mean, %.1f p50, %.1f p99, %.1f p99.5, %.1f p99.9", l.Mean, l.P50, l.P99, l.P995, l.P999)
		c.line("estimates", "%d answers were reconstructed", *c.Reconstructed)
	}
}
