package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
)

// whole returns the summary if it is of the whole run, and else an empty one.
func (r *run) whole() *runlog.Summary {
	if r.summary == nil || r.partial {
		return &runlog.Summary{}
	}
	return r.summary
}

// warnings returns the reasons to doubt the run's score, as sentences.
func (r *run) warnings() (sentences []string) {
	weighted := !slices.Contains([]string{"", "none", "[]"}, r.settings["train.class_weights"])
	for _, warning := range Warnings(r.whole(), weighted) {
		sentences = append(sentences, strings.ToUpper(warning[:1])+warning[1:]+".")
	}
	return sentences
}

// results gives the run's scores: the summary's, or else the latest in the logs.
func (r *run) results(c curves, builtIn bool) []fact {
	s := r.whole()
	facts := r.mainFact(c, builtIn)
	add := func(title, name string, logged curve, text func(float64) string) {
		if value, summed := s.Metrics[name]; summed && s.Baseline != nil {
			facts = append(facts, fact{title, text(value), ""})
		} else if len(logged) > 0 && s.Baseline == nil {
			facts = append(facts, fact{title, text(logged.last().mean), ""})
		}
	}
	fourPlaces := func(v float64) string { return fmt.Sprintf("%.4f", v) }
	add("Balanced accuracy", learning.BalancedAccuracy, c.balanced, percent)
	add("AUC", learning.AUC, c.auc, fourPlaces)
	add("MAE", learning.MAE, c.mae, Quantity)
	add("r²", learning.R2, c.r2, fourPlaces)
	if score, how := Guess(s); score != "" {
		facts = append(facts, fact{"Baseline", strings.Replace(score, learning.RMSE, "RMSE", 1), how})
	}
	facts = append(facts, r.metricFacts(c)...)
	if r.summary != nil && r.summary.Privacy != nil {
		facts = append(facts, fact{"Privacy", "ε = " + r.summary.Privacy.EpsilonText(), r.summary.Privacy.Terms()})
	}
	if len(c.consensus) > 0 {
		facts = append(facts, fact{"Consensus distance", fmt.Sprintf("%.3g", c.consensus.last().mean), "an estimate"})
	}
	return facts
}

func percent(v float64) string { return fmt.Sprintf("%.2f%%", v) }

// mainFact gives the accuracy, or else a regression's error, or else the loss. It is empty if there is none of them.
func (r *run) mainFact(c curves, builtIn bool) []fact {
	when := func(c curve) string {
		if r.unaligned() {
			return fmt.Sprintf("after %.1f %s", c.last().seconds, secondsWords(r.clockName()))
		}
		return fmt.Sprint("at round ", c.last().round)
	}
	latest := func(name string, c curve) []fact {
		return []fact{{name, fmt.Sprintf("%.4g", c.last().mean), when(c)}}
	}
	s := r.whole()
	rmse, regression := s.Metrics[learning.RMSE]
	switch {
	case s.AccuracyMean != nil:
		return []fact{finalAccuracy(s)}
	case len(c.accuracy) > 0:
		last := c.accuracy.last()
		return []fact{{"Accuracy", percent(last.mean), strings.TrimSpace(lowestText(last.low, last.mean) + " " + when(c.accuracy))}}
	case regression && s.Baseline != nil:
		return []fact{{"RMSE", Quantity(rmse), Pooling(s)}}
	case len(c.rmse) > 0:
		return []fact{{"RMSE", Quantity(c.rmse.last().mean), when(c.rmse)}}
	case FinalLoss(s) != nil:
		return []fact{{"Test loss", optional("%.4g", FinalLoss(s)), Pooling(s)}}
	case len(c.loss) > 0:
		return latest("Test loss", c.loss)
	case len(c.trainLoss) > 0 && !builtIn:
		return latest("Training loss", c.trainLoss)
	}
	return nil
}

func finalAccuracy(s *runlog.Summary) fact {
	accuracy := *s.AccuracyMean
	details := []string{Pooling(s)}
	if s.Pooled && s.Coordinator == nil {
		accuracy = s.Metrics[learning.Accuracy]
		details = append(details, "mean over nodes "+percent(*s.AccuracyMean))
	}
	details = append(details, lowestText(*cmp.Or(LowestAccuracy(s), &accuracy), accuracy))
	details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
	return fact{"Accuracy", percent(accuracy), strings.Join(details, ", ")}
}

// lowestText is empty if the lowest accuracy would read the same as the mean.
func lowestText(lowest, mean float64) string {
	if lowest < mean-0.005 {
		return "lowest " + percent(lowest)
	}
	return ""
}
