package role

import (
	"context"
	"maps"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// Train has a learner do round t on x. It returns what that measured, under the names that the log has for it.
// The caller holds the learner's core.
func (n *Node) Train(ctx context.Context, learner node.Learner, t int, x []float32) (score learning.Score, err error) {
	err = Timed(&n.Time.Train, func() error {
		if score, err = learner.Train(ctx, t, x); err != nil {
			return err
		}
		if diverged(score) || !kernel.Finite(x) {
			return n.Diverged(t)
		}
		return nil
	})
	remote, isRemote := learner.(learning.Remote)
	if isRemote && remote.Leaving() {
		n.Control.Stop(cluster.Stop{Reason: n.Name(n.ID)})
	}
	if isRemote && remote.Verbatim() {
		return score, err
	}
	return score.Prefixed(learning.TrainPrefix), err
}

func diverged(score learning.Score) bool {
	return slices.ContainsFunc(score, func(m node.Metric) bool { return !learning.Finite(m.Value) })
}

// Evaluation is a learner's outcome, with its details if it is a classifier.
type Evaluation struct {
	learning.Outcome
	Details *learning.Details
}

// Evaluate has a learner score x after round t, on its test and validation samples, and remembers the outcome.
func (n *Node) Evaluate(ctx context.Context, learner node.Learner, t int, x []float32) (e Evaluation, err error) {
	if e, err = n.Test(ctx, learner, t, x); err != nil {
		return e, err
	}
	if e.Validation, err = n.EvaluatePart(ctx, learner, t, learning.ValidationPart, x); err != nil {
		return e, err
	}
	n.Remember(e.Outcome)
	return e, nil
}

// Test has a learner score x after round t on its test samples, on one of the cores.
func (n *Node) Test(ctx context.Context, learner node.Learner, t int, x []float32) (e Evaluation, err error) {
	evaluate := func() error {
		if remote, ok := learner.(learning.Remote); ok {
			e.Score, err = remote.EvaluateAfter(ctx, t, x)
		} else {
			e.Score, err = learner.Evaluate(ctx, x)
		}
		return err
	}
	if err := n.Cores.DoFor(ctx, learner, func() error { return Timed(&n.Time.Evaluate, evaluate) }); err != nil {
		return e, err
	}
	if diverged(e.Score) {
		return e, n.Diverged(t)
	}
	if classifier, ok := learner.(learning.Classifier); ok && e.Value(learning.Accuracy) != nil {
		e.Details = new(classifier.Details())
	}
	if counter, ok := learner.(learning.Counter); ok && len(e.Score) > 0 {
		e.Tally = counter.Tally()
	}
	return e, nil
}

// EvaluatePart is Test for other samples. It returns nil if the learner has none of them.
func (n *Node) EvaluatePart(
	ctx context.Context, learner node.Learner, t int, part learning.Part, x []float32,
) (*learning.Outcome, error) {
	scorer, able := learner.(learning.PartScorer)
	if !able || !scorer.Has(part) {
		return nil, nil
	}
	var outcome learning.Outcome
	evaluate := func() (err error) {
		outcome, err = scorer.EvaluatePart(ctx, t, part, x)
		return err
	}
	if err := n.Cores.DoFor(ctx, learner, func() error { return Timed(&n.Time.Evaluate, evaluate) }); err != nil {
		return nil, err
	}
	if diverged(outcome.Score) {
		return nil, n.Diverged(t)
	}
	return &outcome, nil
}

// AddTo puts the evaluation in a line.
func (e Evaluation) AddTo(line *runlog.Metrics) {
	e.Outcome.AddTo(line)
	if e.Details != nil {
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

// latestMetrics returns the latest value of each metric, by name.
func latestMetrics(t runlog.Totals) map[string]float64 {
	latest := map[string]float64{}
	if t.Metrics != nil {
		maps.Copy(latest, *t.Metrics)
	}
	own := map[string]*float64{learning.Accuracy: t.Accuracy, learning.Loss: t.Loss, learning.TrainLoss: t.TrainLoss}
	for name, value := range own {
		if value != nil {
			latest[name] = *value
		}
	}
	return latest
}

// Summary returns what is known of the node without its role.
func (n *Node) Summary() runlog.NodeSummary {
	s := runlog.NodeSummary{ID: n.ID, Totals: n.Totals, Metrics: latestMetrics(n.Totals), Liar: n.Fleet.Lies(n.ID)}
	if n.outcome.Tally != nil {
		s.TestSamples = n.outcome.Tally.Samples()
	}
	return s
}
