package report

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gonum.org/v1/gonum/stat"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
)

// MaxMetrics is how many of a learner's named metrics are shown to people. CSV files have all of them.
const MaxMetrics = 12

// trainingPrefix starts the names of the metrics that were measured in training.
const trainingPrefix = "train_"

func fromTraining(name string) bool { return strings.HasPrefix(name, trainingPrefix) }

// MetricNames returns the names in the order in which they are shown: those from
// evaluation first, as they matter most where there is no room for all, and then by name.
func MetricNames[V any](sets ...map[string]V) []string {
	var evaluation, training []string
	for _, set := range sets {
		for name := range set {
			if fromTraining(name) {
				training = append(training, name)
			} else {
				evaluation = append(evaluation, name)
			}
		}
	}
	slices.Sort(evaluation)
	slices.Sort(training)
	return slices.Compact(append(evaluation, training...))
}

// shown returns the first MaxMetrics of the names.
func shown(names []string) []string { return names[:min(len(names), MaxMetrics)] }

// Printable returns a user's name for something as one line that cannot steer a terminal.
// A name with unprintable characters is quoted, so that it still differs from its neighbours.
func Printable(name string) string {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unprintable) {
		return strconv.Quote(name)
	}
	return name
}

var plainName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

// metricID names the figure of the i-th metric, and so its file. A name that some file system might
// refuse or confuse gives way to its number. Plain names start with a letter, so the two never collide.
func metricID(i int, name string) string {
	if plainName.MatchString(name) {
		return "metric-" + name
	}
	return fmt.Sprint("metric-", i+1)
}

// FinalLoss returns a run's test loss, or nil if it has none. Like the accuracy,
// it is the coordinator's if there is one, and otherwise that of the nodes, pooled or averaged.
func FinalLoss(s *runlog.Summary) *float64 {
	if loss, measured := s.Metrics[learning.Loss]; measured && s.Pooled {
		return &loss
	}
	if s.Coordinator != nil {
		return s.Coordinator.Loss
	}
	var losses []float64
	for _, n := range honest(s) {
		if n.Loss != nil {
			losses = append(losses, *n.Loss)
		}
	}
	if losses == nil {
		return nil
	}
	return new(stat.Mean(losses, nil))
}

// FinalMetrics returns a run's named metrics. Those from training
// are the means over the nodes, unless a coordinator has pooled them.
func FinalMetrics(s *runlog.Summary) map[string]float64 {
	training := map[string][]float64{}
	for _, n := range honest(s) {
		for name, value := range n.Metrics {
			if fromTraining(name) {
				training[name] = append(training[name], value)
			}
		}
	}
	metrics := map[string]float64{}
	for name, values := range training {
		metrics[name] = stat.Mean(values, nil)
	}
	maps.Copy(metrics, s.Metrics)
	return runlog.OwnMetrics(metrics)
}

// metricText words one of the metrics, which may be missing.
func metricText(metrics map[string]float64, name string) string {
	value, measured := metrics[name]
	if !measured {
		return absent
	}
	return Quantity(value)
}

// metricsNote says that some of the metrics are left out.
const metricsNote = "The figures and tables show %d of the %d named metrics. `starling export` writes all of them."

// metricFacts gives the final value of each named metric: the summary's, or else the latest in the logs.
func (r *run) metricFacts(c curves) (facts []fact) {
	var final map[string]float64
	if r.summary != nil && !r.partial {
		final = FinalMetrics(r.summary)
	}
	for _, name := range shown(MetricNames(c.named)) {
		latest := c.named[name].last()
		value, summed := final[name]
		detail := ""
		if !summed {
			value = latest.mean
			detail = fmt.Sprint("at round ", latest.round)
		}
		facts = append(facts, fact{Printable(name), fmt.Sprintf("%.4g", value), detail})
	}
	return facts
}
