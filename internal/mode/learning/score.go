package learning

import (
	"maps"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// The metrics that have their own fields in the logs.
const (
	Loss      = "loss"
	Accuracy  = "accuracy"
	TrainLoss = TrainPrefix + Loss
)

// The built-in models' other metrics. A user's learner may report its own under the same names.
const (
	BalancedAccuracy = "balanced_accuracy"
	AUC              = "auc"
	RMSE             = "rmse"
	MAE              = "mae"
	R2               = "r2"
)

// The starts of the names under which other metrics than a model's own on the test set are logged.
const (
	TrainPrefix      = "train_"      // from training
	ValidationPrefix = "validation_" // on what data.validation holds out
	AveragePrefix    = "average_"    // of the mean of all nodes' models
)

// ShardLoss is a node's loss on all its training samples, after it has averaged.
const ShardLoss = "shard_" + Loss

// Extra reports whether a name is one under which data.validation, eval.average or eval.train logs.
func Extra(name string) bool {
	return strings.HasPrefix(name, ValidationPrefix) || strings.HasPrefix(name, AveragePrefix) || name == ShardLoss
}

// TestScore returns a built-in model's score on so many test samples, from all the metrics that a log has of it.
func TestScore(metrics map[string]float64, samples int) Score {
	score := ScoreOf(Tested(metrics), float64(samples))
	return slices.DeleteFunc(score, func(m node.Metric) bool { return Extra(m.Name) })
}

// Tested returns a copy of some metrics without those from training.
func Tested(metrics map[string]float64) map[string]float64 {
	tested := maps.Clone(metrics)
	maps.DeleteFunc(tested, func(name string, _ float64) bool { return strings.HasPrefix(name, TrainPrefix) })
	return tested
}

// Score is what one call of a learner measured.
type Score []node.Metric

// ScoreOf returns some values as metrics of one weight, in order of name.
func ScoreOf(values map[string]float64, weight float64) (s Score) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		s = append(s, node.Metric{Name: name, Value: values[name], Weight: weight})
	}
	return s
}

// Values returns the metrics by name.
func (s Score) Values() map[string]float64 {
	values := map[string]float64{}
	for _, m := range s {
		values[m.Name] = m.Value
	}
	return values
}

// Value returns a metric's value, or nil if there is none of that name.
func (s Score) Value(name string) *float64 {
	for i := range s {
		if s[i].Name == name {
			return new(s[i].Value)
		}
	}
	return nil
}

// Prefixed returns a copy in which every name has a prefix.
func (s Score) Prefixed(prefix string) Score {
	renamed := slices.Clone(s)
	for i := range renamed {
		renamed[i].Name = prefix + renamed[i].Name
	}
	return renamed
}

// AddTo puts the metrics in a line of the log, under their own names.
func (s Score) AddTo(line *runlog.Metrics) {
	for _, m := range s {
		switch m.Name {
		case Accuracy:
			line.Accuracy = new(m.Value)
		case Loss:
			line.Loss = new(m.Value)
		case TrainLoss:
			line.TrainLoss = new(m.Value)
		default:
			if line.Metrics == nil {
				line.Metrics = map[string]float64{}
			}
			line.Metrics[m.Name] = m.Value
		}
	}
}

// Pool returns each metric's weighted mean over the scores that have it, in order of first appearance.
func Pool(scores []Score) (pooled Score) {
	places := map[string]int{}
	for _, score := range scores {
		for _, m := range score {
			if _, seen := places[m.Name]; !seen {
				places[m.Name] = len(pooled)
				pooled = append(pooled, node.Metric{Name: m.Name})
			}
			sum := &pooled[places[m.Name]]
			sum.Value += float64(m.Weight * m.Value) // the conversion keeps the two from being fused
			sum.Weight += m.Weight
		}
	}
	for i := range pooled {
		pooled[i].Value /= pooled[i].Weight
	}
	return pooled
}
