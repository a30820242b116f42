package role

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
)

// Roles read the time, and let it pass, only through this file and Receive. So they run on either clock.

// virtualZero is what Now returns when the virtual clock starts.
var virtualZero = time.Unix(0, 0)

// nap is the longest that a simulated wait on the real clock goes without looking whether the run is being stopped.
const nap = 100 * time.Millisecond

// StartClock makes Seconds go on from its saved value, on the real clock.
func (n *Node) StartClock(now time.Time) {
	n.zero = now.Add(-time.Duration(n.Seconds * float64(time.Second)))
	n.Publish()
}

// Now returns the time on the run's clock.
func (n *Node) Now() time.Time {
	if n.Virtual != nil {
		return virtualZero.Add(n.Virtual.Now())
	}
	return time.Now()
}

// Elapsed returns how long the run has lasted, across resumes.
func (n *Node) Elapsed() time.Duration {
	if n.Virtual != nil {
		return n.Virtual.Now()
	}
	return time.Since(n.zero)
}

// ReadClock brings Seconds up to date, and returns it.
func (n *Node) ReadClock() float64 {
	n.Seconds = math.Round(n.Elapsed().Seconds()*1e6) / 1e6
	return n.Seconds
}

// Away reports whether faults.churn has a node away now.
func (n *Node) Away(id int) bool {
	if !n.Fleet.Churns() {
		return false
	}
	now := n.Elapsed()
	return n.Fleet.Back(id, now) > now
}

// Sleep lets some time pass, and leaves the events that come meanwhile for later.
func (n *Node) Sleep(ctx context.Context, d time.Duration) error {
	if n.Virtual != nil {
		return asHurried(n.Virtual.Sleep(ctx, n.Virtual.Now()+d))
	}
	ctx, cancel := n.untilHurried(ctx)
	defer cancel()
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Yield lets the frames arrive that other nodes have sent at this very moment. On the real clock they have, or not.
func (n *Node) Yield(ctx context.Context) error {
	if n.Virtual == nil {
		return nil
	}
	return n.Sleep(ctx, 0)
}

// Paced reports whether a round of training takes this node another time than its computing does.
func (n *Node) Paced() bool { return n.Virtual != nil || n.Fleet.Slowdown(n.ID) > 1 }

// Practise runs work, which is one round's training, and makes it take the node's time for that: network.round_time
// on the virtual clock, and on either, longer for a slow node. work takes its own core, and must not use the link.
//
// If handle is not nil, it gets the events that come meanwhile, while work runs on another goroutine.
func (n *Node) Practise(ctx context.Context, work func() error, handle func(transport.Event) error) error {
	if n.Virtual != nil {
		// The clock goes on while the work is done, so nodes that start at different times still share the cores.
		end := n.Now().Add(n.Fleet.RoundTime(n.ID))
		return alongside(work, func() error { return n.pass(ctx, end, handle) })
	}
	began := time.Now()
	if err := n.attend(ctx, work, handle); err != nil {
		return err
	}
	// The wait for a core counts, or on a crowded machine a slow node would hardly be slower than the rest.
	n.practice = time.Duration(float64(time.Since(began)) * n.Fleet.Slowdown(n.ID))
	if !n.Paced() {
		return nil
	}
	return unlessHurried(n.simulateWait(ctx, began.Add(n.practice), handle))
}

// Idle lets as much time pass as a round of training would take.
func (n *Node) Idle(ctx context.Context) error {
	if n.Virtual != nil {
		return n.Sleep(ctx, n.Fleet.RoundTime(n.ID))
	}
	return unlessHurried(n.simulateWait(ctx, n.Now().Add(n.practice), nil))
}

// SkipsWaits reports whether the waits that only simulate a fault are cut short, so that they do not hold up a stop.
// On the virtual clock they never are, as they cost no real time, and the run must repeat.
func (n *Node) SkipsWaits() bool { return n.Virtual == nil && n.interrupted() }

// NextLook returns when a simulated wait that lasts until a deadline must next ask SkipsWaits. Zero stays zero.
func (n *Node) NextLook(deadline time.Time) time.Time {
	if soon := n.Now().Add(nap); n.Virtual == nil && soon.Before(deadline) {
		return soon
	}
	return deadline
}

// simulateWait is pass for a wait that only simulates a fault. It returns ErrHurried if that is cut short.
func (n *Node) simulateWait(ctx context.Context, until time.Time, handle func(transport.Event) error) error {
	for n.Now().Before(until) {
		if n.SkipsWaits() {
			return ErrHurried
		}
		if err := n.pass(ctx, n.NextLook(until), handle); err != nil {
			return err
		}
	}
	return nil
}

func unlessHurried(err error) error {
	if errors.Is(err, ErrHurried) {
		return nil
	}
	return err
}

// alongside runs two functions at once, the second on this goroutine, and returns when both have.
func alongside(work, wait func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	waitErr := wait()
	if err := <-done; err != nil {
		return err
	}
	return waitErr
}

// attend handles events, on the real clock, for as long as work takes.
func (n *Node) attend(ctx context.Context, work func() error, handle func(transport.Event) error) error {
	if handle == nil {
		return work()
	}
	working, finish := context.WithCancel(ctx)
	defer finish()
	workAndFinish := func() error {
		defer finish()
		return work()
	}
	return alongside(workAndFinish, func() error {
		for working.Err() == nil {
			e, err := n.Link.Receive(working)
			if err != nil {
				break // the work is done, or has the error too
			}
			if err := handle(e); err != nil {
				return err
			}
		}
		return nil
	})
}

// pass lets time pass until a deadline, and handles events meanwhile if there is a handler.
func (n *Node) pass(ctx context.Context, until time.Time, handle func(transport.Event) error) error {
	if handle == nil {
		return n.Sleep(ctx, until.Sub(n.Now()))
	}
	for n.Now().Before(until) {
		e, err := n.Receive(ctx, until)
		if errors.Is(err, ErrDeadline) {
			return nil
		} else if err == nil {
			err = handle(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
