package study

import (
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/mode/learning"
)

// Metric is a score that tuning may go by.
type Metric struct {
	Name string
	// Task is the data.task under which the built-in models have it, or "" if they always do.
	Task           string
	HigherIsBetter bool
}

// The metrics that tuning goes by, unless the study names another.
var (
	Accuracy = Metric{learning.Accuracy, "classification", true}
	Loss     = Metric{learning.Loss, "", false}
)

var metrics = []Metric{
	Accuracy, {learning.BalancedAccuracy, "classification", true}, {learning.AUC, "classification", true},
	Loss, {learning.RMSE, "regression", false}, {learning.MAE, "regression", false}, {learning.R2, "regression", true},
}

// OnValidation returns the name of the metric's value on the validation split, which is the only one that tuning reads.
func (m Metric) OnValidation() string { return learning.ValidationPrefix + m.Name }

// readMetric reads tune_by. A metric may also be named as the logs name it, with its prefix.
func readMetric(v value) (*Metric, error) {
	if text, isText := v.raw.(string); isText {
		v.raw = strings.TrimPrefix(text, learning.ValidationPrefix)
	}
	var names []string
	for _, m := range metrics {
		names = append(names, m.Name)
	}
	name, err := v.choice(names...)
	if err != nil {
		return nil, err
	}
	return new(metrics[slices.Index(names, name)]), nil
}

// untunable are the keys that choose the validation samples, their labels or the unit of their loss.
// A score on other samples is no better, only different.
var untunable = strings.Fields(`seed eval.samples data.seed data.validation data.test_fraction data.rules
	data.name data.path data.test_path data.images data.sheet data.user data.missing
	data.task data.label data.classes data.relabel data.target_std`)

func canBeTuned(key string) bool {
	return !slices.ContainsFunc(untunable, func(other string) bool { return isWithin(key, other) })
}

// isWithin reports whether a key is another, or an entry of that one's table.
func isWithin(key, other string) bool { return key == other || strings.HasPrefix(key, other+".") }

func (s *Study) tunes() bool {
	isTuned := func(a axis) bool { return a.tuned }
	return slices.ContainsFunc(s.axes, isTuned) ||
		slices.ContainsFunc(s.settings, func(each setting) bool { return slices.ContainsFunc(each.axes, isTuned) })
}
