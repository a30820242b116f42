package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// consensus is the name of the one score that is worked out here, and that no log has.
const consensus = "consensus"

// score is something that runs measure, and how to show it.
type score struct {
	name  string // as in the logs, and in a view
	id    string // starts the names of its figures
	title string
	y     axis
	// own is set for a learner's own metric, of which nothing is known but the name.
	own     bool
	percent bool
	falls   bool // lower is better
	// An interval is cut at least and most, which the score cannot pass.
	least, most float64
}

// tests are the scores of a model on some samples, in the order of their figures. A label lacks which samples.
var tests = []score{
	{name: learning.Accuracy, title: "accuracy", y: axis{label: "accuracy (%)"}, percent: true, most: 100},
	{name: learning.RMSE, title: "RMSE", y: axis{label: "RMSE", sane: saneError}, falls: true, most: math.Inf(1)},
	{name: learning.MAE, title: "MAE", y: axis{label: "MAE", sane: saneError}, falls: true, most: math.Inf(1)},
	{name: learning.R2, title: "r²", y: axis{label: "r²", sane: saneR2}, least: math.Inf(-1), most: 1},
	{
		name: learning.Loss, title: "loss", y: axis{label: "loss", sane: saneError},
		falls: true, least: math.Inf(-1), most: math.Inf(1),
	},
	{name: learning.AUC, title: "AUC", y: axis{label: "AUC"}, most: 1},
	{
		name: learning.BalancedAccuracy, title: "balanced accuracy", y: axis{label: "balanced accuracy (%)"},
		percent: true, most: 100,
	},
}

// builtInScore describes a score that Starling itself logs, such as average_validation_loss.
func builtInScore(name string) (s score, known bool) {
	if name == consensus {
		y := axis{quantity: name, label: "Consensus distance", fromZero: true, sane: saneDistance}
		return score{name: name, id: name, title: y.label, y: y, falls: true, most: math.Inf(1)}, true
	}
	rest, ofMean := strings.CutPrefix(name, learning.AveragePrefix)
	samples := "test"
	for prefix, words := range map[string]string{
		learning.ValidationPrefix: "validation", learning.TrainPrefix: "training", "shard_": "shard",
	} {
		if strings.HasPrefix(rest, prefix) {
			samples = words
		}
	}
	if samples != "test" {
		_, rest, _ = strings.Cut(rest, "_")
	}
	i := slices.IndexFunc(tests, func(t score) bool { return t.name == rest })
	if i < 0 {
		return score{}, false
	}
	s = tests[i]
	if samples != "test" || rest == learning.Loss {
		s.title = samples + " " + s.title
	}
	s.y.label = samples + " " + s.y.label
	if ofMean {
		s.title = "mean model's " + s.title
		s.y.label = "mean model's " + s.y.label
	}
	if rest != learning.R2 || s.title != tests[i].title {
		s.title = capital(s.title)
	}
	s.y.label = capital(s.y.label)
	s.name = name
	s.y.quantity = name
	s.id = strings.ReplaceAll(name, "_", "-")
	return s, true
}

// ownScore describes the i-th of a learner's metrics. One whose name ends as a built-in one's is taken to behave alike.
func ownScore(i int, name string) score {
	s := score{name: name, id: metricID(i, name), title: Printable(name), own: true, least: math.Inf(-1), most: math.Inf(1)}
	s.y = axis{quantity: name, label: shorten(s.title, 36)}
	for _, t := range tests {
		if name == t.name || strings.HasSuffix(name, "_"+t.name) {
			s.falls = t.falls
			s.y.sane = t.y.sane
		}
	}
	return s
}

// measured lists the scores that any of the curves or summaries has, in the order of their figures.
// A run may have a final score and no curve, as one of coded-serve does.
func measured(logged []curves, summaries []*runlog.Summary) (scores []score) {
	fixed := map[string]bool{}
	own := map[string]bool{}
	for _, c := range logged {
		for name, field := range c.fields() {
			fixed[name] = fixed[name] || len(*field) > 0
		}
		for name := range c.extra {
			fixed[name] = true
		}
		for name := range c.named {
			own[name] = true
		}
	}
	for _, s := range summaries {
		fixed[learning.Accuracy] = fixed[learning.Accuracy] || s.AccuracyMean != nil
		fixed[learning.Loss] = fixed[learning.Loss] || FinalLoss(s) != nil
		for name := range FinalMetrics(s) {
			if builtIn(s) {
				fixed[name] = true
			} else {
				own[name] = true
			}
		}
	}
	add := func(names ...string) {
		for _, name := range names {
			if s, known := builtInScore(name); known && fixed[name] {
				scores = append(scores, s)
			}
		}
	}
	add(learning.Accuracy, learning.RMSE, learning.MAE, learning.R2, learning.Loss, learning.TrainLoss)
	add(learning.AUC, learning.BalancedAccuracy)
	add(slices.DeleteFunc(slices.Sorted(maps.Keys(fixed)), func(name string) bool { return !learning.Extra(name) })...)
	for i, name := range MetricNames(own) {
		scores = append(scores, ownScore(i, name))
	}
	add(consensus)
	return scores
}

func measuredIn(groups []*group) []score {
	var summaries []*runlog.Summary
	for _, r := range runsOf(groups) {
		if r.finished() {
			summaries = append(summaries, r.summary)
		}
	}
	return measured(curvesOf(groups), summaries)
}

// chosen returns the scores that a view names, in its order. It is nil if the view names none of them.
func chosen(view plan.View, all []score) (scores []score) {
	for i, name := range view.Metrics {
		j := slices.IndexFunc(all, func(s score) bool { return s.name == name })
		if j >= 0 && !slices.Contains(view.Metrics[:i], name) {
			scores = append(scores, all[j])
		}
	}
	return scores
}

// usual returns the scores that get curves unless a view names others: of those
// on other samples or of the mean model only the main ones, and the first of a learner's own.
func usual(all []score) (scores []score) {
	own := 0
	for _, s := range all {
		isMain := func(name string) bool { return strings.HasSuffix(s.name, "_"+name) }
		switch {
		case s.own && own == MaxMetrics:
		case s.own:
			own++
			scores = append(scores, s)
		case strings.HasSuffix(s.name, learning.BalancedAccuracy):
		case strings.HasPrefix(s.name, learning.AveragePrefix+learning.ValidationPrefix):
		case !learning.Extra(s.name) || isMain(learning.Accuracy) || isMain(learning.RMSE) || isMain(learning.Loss):
			scores = append(scores, s)
		}
	}
	return scores
}

func (s score) curve(c curves) curve {
	if s.own {
		return c.named[s.name]
	}
	if field := c.fields()[s.name]; field != nil {
		return *field
	}
	return c.extra[s.name]
}

// final returns the score at the end of a run. It is nil if the run lacks it, or has not finished.
func (s score) final(r *run) *float64 {
	switch {
	case !r.finished():
		return nil
	case s.name == learning.Accuracy && !s.own:
		return r.summary.AccuracyMean
	case s.name == learning.Loss && !s.own:
		return FinalLoss(r.summary)
	}
	if value, summed := r.summary.Metrics[s.name]; summed {
		return &value
	}
	if value, summed := FinalMetrics(r.summary)[s.name]; summed {
		return &value
	}
	if logged := s.curve(r.curves()); len(logged) > 0 {
		return new(logged.last().mean)
	}
	return nil
}

// over returns the final score over a group's runs.
func (s score) over(g *group) Estimate {
	var values []float64
	for _, r := range g.runs {
		if v := s.final(r); v != nil {
			values = append(values, *v)
		}
	}
	return estimate(values)
}

// merit is higher for a better value.
func (s score) merit(value float64) float64 {
	if s.falls {
		return -value
	}
	return value
}

// words is the title within a sentence.
func (s score) words() string {
	if s.own || strings.ToUpper(s.title) == s.title {
		return s.title
	}
	return strings.ToLower(s.title[:1]) + s.title[1:]
}

// heading is that of its column in a table.
func (s score) heading(view plan.View) string {
	words := s.words()
	if s.percent {
		words += " (%)"
	}
	return cmp.Or(oneLine(view.Axes[s.name].Label), words)
}

func (s score) text(e Estimate) string {
	if s.percent {
		return e.text(2)
	}
	return e.significant()
}
