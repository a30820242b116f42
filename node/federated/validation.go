package federated

import (
	"encoding/json"
	"errors"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/node"
)

// With data.validation, a client may have scores on its test samples, on its validation samples, or on both.
// Its result of an evaluation is then a report without metrics, and the whole outcome as JSON in place of a tally.

// newWholeResult returns such a result, and the JSON that is to follow it.
func newWholeResult(t int, told learning.Outcome) (*wire.Frame, []byte, error) {
	text, err := json.Marshal(told)
	if err != nil {
		return nil, nil, err
	}
	return newNamedResult(t, report{Kind: evaluate, Samples: 1}, nil, len(text)), text, nil
}

// evaluationIn returns the outcome in a result, in whichever form this run has.
func (o *options) evaluationIn(r result) (outcome learning.Outcome, err error) {
	if o.ScoresWithheld { // the clients only log them
		return outcome, nil
	}
	if !o.Validates {
		return o.outcomeOf(r)
	}
	if json.Unmarshal(r.rest, &outcome) != nil {
		return outcome, errors.New("its scores cannot be read")
	}
	if err := outcome.Check(o.Classes); err != nil {
		return outcome, err
	}
	if err := o.recount(&outcome); err != nil || outcome.Validation == nil {
		return outcome, err
	}
	return outcome, o.recount(outcome.Validation)
}

// recount takes a built-in model's metrics on one set from its counts, so that the two cannot contradict each other.
func (o *options) recount(outcome *learning.Outcome) error {
	if !o.Counted || len(outcome.Score) == 0 {
		outcome.Tally = nil
		return nil
	}
	loss := outcome.Value(learning.Loss)
	if loss == nil || !outcome.Own() {
		return errors.New("its counts are not those of its own samples")
	}
	meanLoss := node.Metric{Name: learning.Loss, Value: *loss, Weight: float64(outcome.Tally.Samples())}
	outcome.Score = append(learning.Counted(outcome.Tally), meanLoss)
	return nil
}
