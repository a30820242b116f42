package role

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/fleet"
	"github.com/starling-learn/starling/internal/net/cluster"
)

// stopper is the Control of a run that can be stopped, and is never hurried.
type stopper struct {
	Control
	stop atomic.Pointer[cluster.Stop]
}

func (s *stopper) Stop(why cluster.Stop)  { s.stop.CompareAndSwap(nil, &why) }
func (s *stopper) Stopped() *cluster.Stop { return s.stop.Load() }
func (*stopper) Hurry() context.Context   { return context.Background() }

// startOnRealClock returns a node of a fleet of one. That with id 1 is its coordinator.
func startOnRealClock(id int, faults configs.Faults) *Node {
	one := fleet.New(&configs.Config{Faults: faults}, 1)
	n := &Node{Machine: &Machine{Rounds: 1000, Fleet: one, Control: new(stopper)}, ID: id}
	n.StartClock(time.Now())
	return n
}

var longAway = configs.Faults{Churn: 0.9, Away: 24 * time.Hour}

func TestOnlyAnInterruptionCutsASimulatedWaitShort(t *testing.T) {
	const training = 10 * time.Millisecond
	train := func() error {
		time.Sleep(training)
		return nil
	}
	for why, want := range map[cluster.Stop]time.Duration{{Reason: "SIGINT"}: time.Second, timeUp: 1000 * training} {
		synctest.Test(t, func(t *testing.T) {
			n := startOnRealClock(0, configs.Faults{Slow: 1, Slowdown: 1000})
			time.AfterFunc(time.Second, func() { n.Control.Stop(why) })
			err := n.Practise(t.Context(), train, nil)
			if err != nil || n.Elapsed() < want || n.Elapsed() > want+nap {
				t.Errorf("%s: a slow round took %v: %v", why.Reason, n.Elapsed(), err)
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		c := NewCoordinator(startOnRealClock(1, longAway))
		time.AfterFunc(time.Second, func() { c.Control.Stop(cluster.Stop{}) })
		err := c.AwaitPresence(t.Context(), c.Workers(), 1)
		if !errors.Is(err, ErrHurried) || c.Elapsed() > time.Second+nap {
			t.Errorf("the wait for a worker took %v: %v", c.Elapsed(), err)
		}
	})
}

func TestANodeThatLeavesWhileItLogsStillEndsAtTheDuration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startOnRealClock(0, longAway)
		n.Unaligned = true
		n.Duration = 10 * time.Second
		round := func(r int) error {
			if r == 0 { // Foresee saw it there, and it has left since
				return nil
			}
			return n.Foresee(t.Context(), r)
		}
		err := n.Roam(t.Context(), round, nil)
		if err != nil || n.Elapsed() != n.Duration || n.Totals.Rounds != 2 || !n.EvalDue(1) {
			t.Errorf("it ended after %d rounds and %v: %v", n.Totals.Rounds, n.Elapsed(), err)
		}
	})
}
