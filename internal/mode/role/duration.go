package role

import (
	"context"

	"github.com/starling-learn/starling/internal/net/cluster"
)

var timeUp = cluster.Stop{TimeUp: true, Reason: "the time is up"}

// Foresee finds out whether round t is the last because the time is up, in which case EvalDue(t) holds.
// A role that goes through every round calls it when the round's work is done, before it evaluates.
//
// The first node to end a round after the duration asks for a stop, which is agreed like any other. To learn
// the outcome in time to evaluate, a node passes the boundary to the next round a little early.
func (n *Node) Foresee(ctx context.Context, t int) error {
	switch {
	case n.Duration == 0 || t+1 == n.Machine.Rounds:
		return nil
	case n.Unaligned:
		n.OutOfTime = n.toldTimeIsUp() || n.Fleet.Back(n.ID, n.Elapsed()) >= n.Duration
		if n.OutOfTime {
			n.last = t + 1
		}
		return nil
	case n.Elapsed() >= n.Duration:
		n.Control.Stop(timeUp)
	}
	_, stop, err := n.Control.Boundary(ctx, t+1)
	if stop && n.toldTimeIsUp() {
		n.last = t + 1
	}
	return err
}

// EndsAfter reports whether the run is complete after so many rounds, as far as is known.
func (n *Node) EndsAfter(rounds int) bool {
	return rounds == n.Machine.Rounds || n.last > 0 && rounds == n.last
}

func (n *Node) toldTimeIsUp() bool {
	stop := n.Control.Stopped()
	return stop != nil && stop.TimeUp
}

// interrupted reports whether the run is being stopped for another reason than its duration.
func (n *Node) interrupted() bool {
	stop := n.Control.Stopped()
	return stop != nil && !stop.TimeUp
}
