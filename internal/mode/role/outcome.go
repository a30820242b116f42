package role

import (
	"encoding/json"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/tally"
	"github.com/starling-learn/starling/internal/runlog"
)

// Outcome returns the node's latest evaluation. It is empty before the first.
func (n *Node) Outcome() learning.Outcome { return n.outcome }

// Remember makes an outcome the latest, for each set of samples that it is of. Evaluate does so by itself, so only
// a role that evaluates several models, or pools other nodes' evaluations, has to say which counts.
func (n *Node) Remember(o learning.Outcome) {
	if len(o.Score) > 0 {
		n.outcome.Score = o.Score
		n.outcome.Tally = o.Tally
	}
	if o.Validation != nil {
		n.outcome.Validation = o.Validation
	}
}

// recall takes the latest outcome from a checkpoint. If that is of another round, or from
// a release that kept no outcome, the log gives as much of it as the log has.
func (n *Node) recall(origin runlog.Origin) error {
	n.outcome = learning.Outcome{}
	if origin.Exact && origin.Outcome != nil {
		return json.Unmarshal(origin.Outcome, &n.outcome)
	}
	if n.Loss == nil {
		return nil
	}
	line, err := n.Log.LastEvaluation(n.Totals.Rounds)
	if err != nil || line.Loss == nil {
		return err
	}
	samples := line.TestSamples
	if len(line.Confusion) > 0 {
		n.outcome.Tally = &tally.Tally{Own: n.OwnTest, Classes: tally.FromConfusion(line.Confusion)}
		samples = n.outcome.Tally.Samples()
	}
	if samples == 0 { // the weights are lost, and a guess at them could only mislead
		n.outcome.Tally = nil
		return nil
	}
	var logged runlog.Totals
	logged.Score(line)
	n.outcome.Score = learning.TestScore(latestMetrics(logged), samples)
	return nil
}
