package role

import (
	"context"
	"time"

	"github.com/starling-learn/starling/internal/runlog"
)

// Roam is Drive for an unaligned node. It calls round until the node has done its rounds, the time is up, or the run is
// stopped, and never waits for another node. It does no rounds while the node is away.
func (n *Node) Roam(ctx context.Context, round func(t int) error, state runlog.State) error {
	n.CountRounds()
	saver := saver{Node: n, state: state, round: n.Totals.Rounds, at: time.Now()}
	if n.OutOfTime { // at the checkpoint; the duration may have been raised since
		n.OutOfTime = false
		if err := n.Foresee(ctx, n.Totals.Rounds-1); err != nil {
			return err
		}
	}
	for !n.hasEnded() {
		if n.interrupted() {
			if n.Virtual == nil {
				return n.Checkpoint(state)
			}
			n.Virtual.Halt()
		}
		if err := saver.saveIfDue(); err != nil {
			return err
		}
		if absence := n.absence(); absence > 0 {
			if err := n.Sleep(ctx, absence); err != nil {
				return err
			}
			continue
		}
		if err := round(n.Totals.Rounds); err != nil {
			return err
		}
		n.Totals.Rounds++
		n.Publish()
	}
	if err := n.Checkpoint(state); err != nil || n.Virtual == nil {
		return err
	}
	return n.Virtual.Finish(n.Totals.Rounds)
}

// hasEnded reports whether the node has evaluated its last round, and if that was for the time, has seen it run out.
func (n *Node) hasEnded() bool {
	if n.Totals.Rounds >= n.Machine.Rounds {
		return true
	}
	if !n.EndsAfter(n.Totals.Rounds) || n.Elapsed() < n.Duration && !n.toldTimeIsUp() {
		return false
	}
	n.Control.Stop(timeUp) // a machine that has restarted is behind with its clock, and must end too
	return true
}

// absence returns for how long the node is to sleep before it looks whether to save or stop, or 0 for a round now.
// Every node does its first round, so that it has one to show.
func (n *Node) absence() time.Duration {
	now := n.Elapsed()
	back := n.Fleet.Back(n.ID, now)
	switch {
	case n.Totals.Rounds == 0:
		return 0
	case n.EndsAfter(n.Totals.Rounds): // it only waits for the time to run out
		back = max(n.Duration, now+1)
	case n.Duration > 0 && now >= n.Duration, n.toldTimeIsUp():
		// On the real clock it may have left since Foresee looked. It still owes the round that evaluates.
		return 0
	}
	if n.Virtual != nil {
		return min(back-now, n.Fleet.RoundTime(n.ID))
	}
	return min(back-now, nap)
}

// saver takes an unaligned node's checkpoints.
type saver struct {
	*Node
	state runlog.State
	round int       // of the last
	at    time.Time // likewise, on the real clock
}

// saveIfDue saves after SaveEvery rounds or SaveInterval. On the virtual clock, all nodes follow the first that does.
func (s *saver) saveIfDue() error {
	due := s.Totals.Rounds-s.round >= s.SaveEvery
	if s.SaveEvery == 0 {
		due = time.Since(s.at) >= s.SaveInterval
	}
	if s.Virtual != nil {
		if open, lacking := s.Virtual.Invited(); open {
			due = lacking
		}
	}
	if !due {
		return nil
	}
	s.round = s.Totals.Rounds
	s.at = time.Now()
	if err := s.Checkpoint(s.state); err != nil || s.Virtual == nil {
		return err
	}
	return s.Virtual.Saved(s.round)
}
