package python

import (
	"context"
	"fmt"

	"github.com/starling-learn/starling/internal/mode/learning"
)

var _ learning.PartScorer = (*learner)(nil)

// Has goes by the config, since a worker refuses to make a learner that cannot give what that asks for.
func (l *learner) Has(part learning.Part) bool { return part != learning.ValidationPart || l.validates }

func (l *learner) EvaluatePart(ctx context.Context, round int, part learning.Part, x []float32) (learning.Outcome, error) {
	doing := fmt.Sprintf("in evaluate_on for its %s samples, after round %d", part, round+1)
	r, err := l.call(ctx, doing, call{request: request{Do: "evaluate", Round: round, Part: string(part)}, in: x})
	if err != nil {
		return learning.Outcome{}, err
	}
	score, err := l.metrics(doing, r)
	return learning.Outcome{Score: score}, err
}
