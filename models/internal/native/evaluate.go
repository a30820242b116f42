package native

import (
	"context"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/tally"
	"github.com/starling-learn/starling/models/internal/nn"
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
	score, err := l.score(ctx, x, test)
	if err != nil {
		return nil, err
	}
	if detailed, ok := score.(interface{ Details() learning.Details }); ok {
		l.last.details = detailed.Details()
	}
	l.last.tally = tallyOf(score, l.task.OwnTest)
	return score.Metrics(), nil
}

var _ learning.PartScorer = (*learner)(nil)

func (l *learner) Has(part learning.Part) bool {
	samples, _ := l.task.Samples(part)
	return samples.Len() > 0
}

func (l *learner) EvaluatePart(ctx context.Context, _ int, part learning.Part, x []float32) (learning.Outcome, error) {
	samples, own := l.task.Samples(part)
	score, err := l.score(ctx, x, samples)
	if err != nil {
		return learning.Outcome{}, err
	}
	return learning.Outcome{Score: score.Metrics(), Tally: tallyOf(score, own)}, nil
}

func (l *learner) score(ctx context.Context, x []float32, samples learning.Shard) (nn.Score, error) {
	trainer := l.model.trainers.take()
	defer l.model.trainers.put(trainer)
	return trainer.Evaluate(ctx, l.model.arch, x, BatchOf(l.model.Schema(), samples))
}

func tallyOf(score nn.Score, own bool) *tally.Tally {
	if counted, ok := score.(interface{ Tally(own bool) *tally.Tally }); ok {
		return counted.Tally(own)
	}
	return nil
}

func (l *learner) Details() learning.Details { return l.last.details }
func (l *learner) Tally() *tally.Tally       { return l.last.tally }
