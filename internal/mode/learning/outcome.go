package learning

import (
	"errors"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/tally"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// Counter is a learner that has the counts behind its metrics, as the built-in models do.
type Counter interface {
	// Tally returns those of the last evaluation.
	Tally() *tally.Tally
}

// Outcome is an evaluation in the form that can be pooled with other nodes'. Checkpoints and messages hold it as JSON.
type Outcome struct {
	Score `json:"metrics,omitempty"`
	// Tally is nil unless the learner is a Counter.
	Tally *tally.Tally `json:"tally,omitempty"`
	// Validation is the outcome on the validation samples, if the node has any. It has none of its own.
	Validation *Outcome `json:"validation,omitempty"`
}

// Empty reports whether nothing was measured, on any samples.
func (o Outcome) Empty() bool { return len(o.Score) == 0 && o.Validation == nil }

// Named returns the metrics of both sets of samples, under the names that the log has for them.
func (o Outcome) Named() Score {
	if o.Validation == nil {
		return o.Score
	}
	return slices.Concat(o.Score, o.Validation.Prefixed(ValidationPrefix))
}

// Validations lists the outcomes on validation samples, of those that have one.
func Validations(outcomes []Outcome) (validations []Outcome) {
	for _, o := range outcomes {
		if o.Validation != nil {
			validations = append(validations, *o.Validation)
		}
	}
	return validations
}

// Own reports whether the outcome has the counts of samples that no other node tests on.
func (o Outcome) Own() bool { return o.Tally != nil && o.Tally.Own }

// Check refuses an outcome that no node of a task with so many classes could have. Regression has none.
// An outcome from another process must pass it before any other use.
func (o Outcome) Check(classes int) error {
	unusable := func(m node.Metric) bool { return !Usable(m) || len(m.Name) > MaxMetricName }
	if len(o.Score) > MaxMetrics || slices.ContainsFunc(o.Score, unusable) {
		return errors.New("its metrics are out of range")
	}
	if v := o.Validation; v != nil {
		if v.Validation != nil || len(v.Score) == 0 {
			return errors.New("its validation score is not one")
		}
		if err := v.Check(classes); err != nil {
			return err
		}
	}
	if o.Tally == nil {
		return nil
	}
	return o.Tally.Check(classes)
}

// AddTo puts the outcome in a line of the log.
func (o Outcome) AddTo(line *runlog.Metrics) {
	o.Named().AddTo(line)
	if o.Tally == nil {
		return
	}
	line.TestSamples = o.Tally.Samples()
	if c := o.Tally.Classes; c != nil {
		line.Confusion = c.Confusion
		if len(c.Actual) == 2 {
			line.AUC = o.Value(AUC)
		}
	}
}

// Each lists one metric of some outcomes. The list goes by position, so it is nil unless all have the metric.
func Each(outcomes []Outcome, name string) (values []float64) {
	for _, o := range outcomes {
		value := o.Value(name)
		if value == nil {
			return nil
		}
		values = append(values, *value)
	}
	return values
}

// Counted returns the metrics that follow from a tally, each weighted by its samples.
func Counted(t *tally.Tally) (score Score) {
	add := func(name string, value float64) {
		score = append(score, node.Metric{Name: name, Value: value, Weight: float64(t.Samples())})
	}
	if c := t.Classes; c != nil {
		add(Accuracy, c.Accuracy())
		add(BalancedAccuracy, c.BalancedAccuracy())
		if auc, _, ok := c.AUC(); ok {
			add(AUC, auc)
		}
		return score
	}
	add(RMSE, t.Errors.RMSE())
	add(MAE, t.Errors.MAE())
	if r2, defined := t.Errors.R2(); defined {
		add(R2, r2)
	}
	return score
}

// NeedCounts lists the built-in metrics whose value over all samples is no weighted mean of their values over parts.
func NeedCounts() []string { return []string{BalancedAccuracy, AUC, RMSE, R2} }

// PoolOutcomes returns the outcome over the samples of all. If those are each node's own, the metrics come from the
// sum of the tallies, and one that needs a tally which is missing is left out. Otherwise they are the weighted
// means, and the tally is the first's, as they all count the same samples.
// The test samples and the validation samples are each pooled by themselves.
func PoolOutcomes(outcomes []Outcome) Outcome {
	pooled := poolOneSet(outcomes)
	if validations := Validations(outcomes); validations != nil {
		pooled.Validation = new(poolOneSet(validations))
	}
	return pooled
}

func poolOneSet(outcomes []Outcome) Outcome {
	if len(outcomes) == 1 {
		return outcomes[0]
	}
	var scores []Score
	var tallies []*tally.Tally
	for _, o := range outcomes {
		scores = append(scores, o.Score)
		if o.Tally != nil {
			tallies = append(tallies, o.Tally)
		}
	}
	pooled := Outcome{Score: Pool(scores)}
	if tallies == nil {
		return pooled
	}
	if !slices.ContainsFunc(outcomes, Outcome.Own) {
		pooled.Tally = tallies[0]
		return pooled
	}
	pooled.Score = slices.DeleteFunc(pooled.Score, func(m node.Metric) bool { return slices.Contains(NeedCounts(), m.Name) })
	if len(tallies) < len(outcomes) {
		return pooled
	}
	pooled.Tally = tally.Sum(tallies)
	counted := Counted(pooled.Tally)
	others := slices.DeleteFunc(pooled.Score, func(m node.Metric) bool { return counted.Value(m.Name) != nil })
	pooled.Score = append(counted, others...)
	return pooled
}
