package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
)

// This file words what a summary says about a built-in model, for the page and for a run's closing lines alike.

// Guess says what always guessing the commonest class or the mean would score, and then how that guess goes.
// Both are empty if the summary has no baseline.
func Guess(s *runlog.Summary) (score, how string) {
	switch b := s.Baseline; {
	case b == nil:
		return "", ""
	case b.Class != nil:
		return fmt.Sprintf("%.2f%%", b.Metrics[learning.Accuracy]), "always guessing the commonest class, " + className(*b.Class)
	case b.Mean != nil:
		return "rmse " + Quantity(b.Metrics[learning.RMSE]), "always guessing the mean, " + Quantity(*b.Mean)
	}
	return "", ""
}

// Quantity words a value in the user's units: to four digits or to a whole number, whichever shows more.
func Quantity(v float64) string {
	if magnitude := math.Abs(v); magnitude >= 1e3 && magnitude < 1e15 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return fmt.Sprintf("%.4g", v)
}

// Quantities words a list of values in the user's units.
func Quantities(values []float64) string {
	var texts []string
	for _, v := range values {
		texts = append(texts, Quantity(v))
	}
	return strings.Join(texts, " ")
}

// className is always in quotes, so that a class such as 0 or "no better" is seen to be a name.
func className(name string) string { return strconv.Quote(shorten(name, 60)) }

// Warnings returns a sentence for each reason to doubt a score. weighted says that train.class_weights is in use.
func Warnings(s *runlog.Summary, weighted bool) (warnings []string) {
	if b := s.Baseline; b != nil && !b.Beaten {
		warnings = append(warnings, noBetter(s))
	}
	if len(s.NeverPredicted) == 0 {
		return warnings
	}
	remedy := `if the classes differ in size, try train.class_weights = "balanced"`
	if weighted {
		remedy = "try more rounds, or more weight in train.class_weights"
	}
	return append(warnings, neverPredicted(s)+"; "+remedy)
}

func noBetter(s *runlog.Summary) string {
	b := s.Baseline
	if b.Class == nil {
		return "the model is no better than always guessing the mean"
	}
	// Class weights give up accuracy to find the rare classes, so such a model may be just what was wanted.
	const clearly = 5 // points
	balanced, guessed := s.Metrics[learning.BalancedAccuracy], b.Metrics[learning.BalancedAccuracy]
	if balanced > guessed+clearly {
		return fmt.Sprintf("the accuracy is no better than always guessing %s, but the balanced accuracy is: %.2f%% against %.2f%%",
			className(*b.Class), balanced, guessed)
	}
	return "the model is no better than always guessing " + className(*b.Class)
}

func neverPredicted(s *runlog.Summary) string {
	const maxNamed = 5
	var names []string
	samples := 0
	for i, c := range s.NeverPredicted {
		samples += c.Samples
		if i < maxNamed {
			names = append(names, className(c.Class))
		}
	}
	list := strings.Join(names, ", ")
	if more := len(s.NeverPredicted) - maxNamed; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	if len(names) == 1 {
		return fmt.Sprintf("the class %s is never predicted, though it has %d of the %d test samples", list, samples, s.TestSamples)
	}
	return fmt.Sprintf("the classes %s are never predicted, though they have %d of the %d test samples", list, samples, s.TestSamples)
}

// LowestAccuracy returns that of the node or model that does worst, or nil if there is only one score.
// A coordinator has one model, so its accuracy_min says nothing new. Its clients' own test samples do.
func LowestAccuracy(s *runlog.Summary) *float64 {
	if s.ModelAccuracy != nil || (s.Mode == "gossip" && !s.Pooled) {
		return s.AccuracyMin
	}
	if s.Baseline != nil && !s.Pooled {
		return nil // the coordinator has a test set, and any other scores are of other samples or levels
	}
	var accuracies []float64
	for _, n := range honest(s) {
		if n.Accuracy != nil {
			accuracies = append(accuracies, *n.Accuracy)
		}
	}
	if len(accuracies) < 2 {
		return nil
	}
	return new(slices.Min(accuracies))
}

// Pooling says what the summary's metrics are over, or nothing if they are plain means.
func Pooling(s *runlog.Summary) string {
	switch {
	case !s.Pooled:
		return ""
	case s.Site != nil && s.TestSamples > 0 && s.TestSamples == s.Site.TestSamples:
		return fmt.Sprintf("over this machine's %d test samples", s.TestSamples)
	case s.TestSamples > 0:
		return fmt.Sprintf("over all %d test samples", s.TestSamples)
	}
	return "with each node weighted by its samples"
}

// builtInNames are the built-in models' metrics besides the accuracy and the loss. Pages and closing lines have places for them.
var builtInNames = []string{learning.BalancedAccuracy, learning.AUC, learning.RMSE, learning.MAE, learning.R2}

// builtIn reports whether a summary's scores are those of a built-in model, and not names that a user has chosen.
func builtIn(s *runlog.Summary) bool {
	return s.TestSamples > 0 || slices.ContainsFunc(s.Nodes, func(n runlog.NodeSummary) bool { return n.TestSamples > 0 })
}

// LearnersMetrics is FinalMetrics without those of the built-in models.
func LearnersMetrics(s *runlog.Summary) map[string]float64 {
	metrics := FinalMetrics(s)
	if builtIn(s) {
		for _, name := range builtInNames {
			delete(metrics, name)
		}
	}
	return metrics
}
