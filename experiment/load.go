package experiment

import (
	"slices"

	"github.com/starling-learn/starling/internal/runlog"
)

// load gives every role its state of the round to start from. It only reads.
func (r *run) load() error {
	r.shared.Rejoining = r.origin.Rejoin
	if r.clock != nil {
		if err := r.clock.find(r.origin.Round, r.members); err != nil {
			return err
		}
	}
	for _, m := range r.members {
		round, err := r.startingRound(m)
		if err != nil {
			return err
		}
		if m.origin, err = m.Log.Load(round, m.role); err != nil {
			return err
		}
		// In a run that is under way, the initial model is of no more use than none.
		m.Modelless = !m.origin.Exact || r.origin.Rejoin && round == 0 && m.ID < r.nodes
		if r.origin.Rejoin {
			m.origin.Totals.Rejoined++
		}
		if !r.outline.Unaligned && slices.Contains(m.Log.Checkpoints(), round) {
			r.checkpointed = true
		}
	}
	if r.clock != nil {
		return r.clock.resume(r.members)
	}
	return nil
}

// startingRound returns the round that the machines have agreed on, or an unaligned node's own.
func (r *run) startingRound(m *member) (int, error) {
	switch newest := newestCheckpoint(m.Log); {
	case !r.outline.Unaligned || r.origin.Round == 0:
		return r.origin.Round, nil
	case r.clock != nil && r.clock.snapshot != nil:
		return r.clock.snapshot.Round(m.ID), nil
	case newest > 0 || !r.checkpointed:
		return newest, nil
	}
	// It has lost its checkpoints, and keeps its log. The last round is always run, as it evaluates.
	return m.Log.LastLogged(r.rounds() - 1)
}

func (r *run) startingRounds() (rounds []int) {
	for _, m := range r.members {
		rounds = append(rounds, m.origin.Totals.Rounds)
	}
	return rounds
}

// newestCheckpoint returns 0 if there is none.
func newestCheckpoint(log *runlog.Node) int {
	return slices.Max(append([]int{0}, log.Checkpoints()...))
}
