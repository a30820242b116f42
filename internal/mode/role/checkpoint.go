package role

import (
	"encoding/json"
	"slices"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/runlog"
)

// AnyRound is the round under which the cluster knows of unaligned nodes' checkpoints, as it has no use for their own.
const AnyRound = 1

// Checkpoint saves the node as it is after Totals.Rounds rounds, and drops the checkpoints that nobody needs.
// unread lists frames that the node has received and that are no part of the state. The virtual clock keeps those.
func (n *Node) Checkpoint(state runlog.State, unread ...transport.Event) error {
	round := n.Totals.Rounds
	if round == 0 || state == nil || slices.Contains(n.Log.Checkpoints(), round) {
		return nil
	}
	n.ReadClock()
	outcome, err := json.Marshal(n.outcome)
	if err != nil {
		return err
	}
	if err := n.Log.SaveCheckpoint(n.Totals, outcome, state); err != nil {
		return err
	}
	n.tellSaved(round)
	if n.Virtual != nil && !n.Unaligned { // Roam tells the clock for an unaligned node
		if err := n.Virtual.Saved(round, unread...); err != nil {
			return err
		}
	}
	return n.Prune()
}

func (n *Node) tellSaved(rounds ...int) {
	switch {
	case !n.Unaligned:
		n.Control.Saved(1, rounds...)
	case len(rounds) > 0 && !n.hasSaved:
		n.hasSaved = true
		n.Control.Saved(1, AnyRound)
	}
}

// Prune drops the checkpoints that nobody needs.
func (n *Node) Prune() error {
	saved := n.Log.Checkpoints()
	if len(saved) == 0 {
		return nil
	}
	if n.Unaligned {
		oldest := slices.Max(saved)
		if n.Virtual != nil {
			oldest = min(oldest, n.Virtual.Needs())
		}
		return n.Log.Prune(func(round int) bool { return round >= oldest })
	}
	keep := n.Control.Keeps()
	n.Control.Saved(-1, slices.DeleteFunc(slices.Clone(saved), keep)...)
	return n.Log.Prune(keep)
}
