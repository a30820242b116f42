package native

import (
	"context"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/tally"
	"github.com/starling-learn/starling/node"
)

// evaluation is what a learner keeps of its last one, besides the metrics that it has returned.
type evaluation struct {
	details learning.Details
	tally   *tally.Tally
}

func (l *learner) Evaluate(ctx context.Context, x []float32) ([]node.Metric, error) {
	test := l.task.Test
	if test.Len() == 0 {
		return nil, nil
	}
	trainer := l.model.trainers.take()
	defer l.model.trainers.put(trainer)
	score, err := trainer.Evaluate(ctx, l.model.arch, x, BatchOf(l.model.Schema(), test))
	if err != nil {
		return nil, err
	}
	if detailed, ok := score.(interface{ Details() learning.Details }); ok {
		l.last.details = detailed.Details()
	}
	if counted, ok := score.(interface{ Tally(own bool) *tally.Tally }); ok {
		l.last.tally = counted.Tally(l.task.OwnTest)
	}
	return score.Metrics(), nil
}

func (l *learner) Details() learning.Details { return l.last.details }
func (l *learner) Tally() *tally.Tally       { return l.last.tally }
