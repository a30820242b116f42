package native

import (
	"context"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/node"
)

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
		l.details = detailed.Details()
	}
	return score.Metrics(), nil
}

func (l *learner) Details() learning.Details { return l.details }
