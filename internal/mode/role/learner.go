package role

import (
	"context"
	"maps"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// Train has a learner do round t on x, and adds what it measured to a line. The caller holds a core.
func (n *Node) Train(ctx context.Context, learner node.Learner, t int, x []float32, line *runlog.Metrics) error {
	return Timed(&n.Time.Train, func() error {
		metrics, err := learner.Train(ctx, t, x)
		if err != nil {
			return err
		}
		score := learning.Score(metrics)
		loss := score.Value(learning.Loss)
		if !learning.Finite(*loss) || !kernel.Finite(x) {
			return n.Diverged(t)
		}
		line.TrainLoss = loss
		line.Metrics = score.Others(line.Metrics, "train_")
		return nil
	})
}

// Evaluation is a learner's score, with its details if it is a classifier.
type Evaluation struct {
	learning.Score
	Details *learning.Details
}

// Evaluate has a learner score x after round t, on one of the cores.
func (n *Node) Evaluate(ctx context.Context, learner node.Learner, t int, x []float32) (e Evaluation, err error) {
	err = n.Work(ctx, &n.Time.Evaluate, func() error {
		e.Score, err = learner.Evaluate(ctx, x)
		return err
	})
	if err != nil {
		return e, err
	}
	if loss := e.Value(learning.Loss); loss != nil && !learning.Finite(*loss) {
		return e, n.Diverged(t)
	}
	if classifier, ok := learner.(learning.Classifier); ok && len(e.Score) > 0 {
		e.Details = new(classifier.Details())
	}
	return e, nil
}

// AddTo puts the evaluation in a line.
func (e Evaluation) AddTo(line *runlog.Metrics) {
	line.Accuracy = e.Value(learning.Accuracy)
	line.Loss = e.Value(learning.Loss)
	line.Metrics = e.Others(line.Metrics, "")
	if e.Details != nil {
		line.AUC = e.Details.AUC
		line.Confusion = e.Details.Confusion
	}
}

// Labels counts a learner's training samples by class, or returns nil if it has no classes.
func Labels(learner node.Learner) []int {
	if classifier, ok := learner.(learning.Classifier); ok {
		return classifier.Labels()
	}
	return nil
}

// latestMetrics returns a copy of the latest value of each named metric.
func (n *Node) latestMetrics() map[string]float64 {
	if n.Metrics == nil {
		return nil
	}
	return maps.Clone(*n.Metrics)
}

// Summary returns what is known of the node without its role.
func (n *Node) Summary() runlog.NodeSummary {
	return runlog.NodeSummary{ID: n.ID, Totals: n.Totals, Metrics: n.latestMetrics()}
}
