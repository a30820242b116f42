package role

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog"
)

// Coordinator is the part of a role that hands out jobs. Its workers have the ids below its own.
//
// One that restarts goes back to its checkpoint, while its workers have been waiting with later rounds
// behind them. So it greets each with a Rewind, and the worker forgets those rounds and answers At.
type Coordinator struct {
	*Node
	// Dismiss, if set, takes the place of a bare Stop to some workers. It must send each a Stop, which may have a payload.
	Dismiss func(workers ...int)

	lost map[int]bool

	rewinds bool // workers are greeted with a Rewind
	begun   int  // the rounds for which jobs may have gone out
}

// NewCoordinator returns a coordinator that has lost nobody.
func NewCoordinator(n *Node) Coordinator { return Coordinator{Node: n, lost: map[int]bool{}} }

// Workers lists the workers' ids.
func (c *Coordinator) Workers() []int { return flat.Indices(c.ID) }

// Lost reports whether a worker has been silent for the timeout, and is not back.
func (c *Coordinator) Lost(worker int) bool { return c.lost[worker] }

// Alive counts the workers that are not lost.
func (c *Coordinator) Alive() int { return c.ID - len(c.lost) }

// Lead is Drive for a coordinator.
func (c *Coordinator) Lead(ctx context.Context, round func(t int) error, save func(last bool) error) error {
	c.begun = c.Totals.Rounds
	if c.Rejoining {
		c.rewinds = true
		if err := c.rollCall(ctx); err != nil && !errors.Is(err, ErrHurried) {
			return err
		}
	}
	step := func(t int) (int, error) {
		c.begun = t + 1
		return t + 1, round(t)
	}
	return c.Drive(ctx, step, save)
}

// rollCall waits until every worker has gone back, or is lost.
// What comes before that was meant for the former process, and is dropped.
func (c *Coordinator) rollCall(ctx context.Context) error {
	awaited := map[int]bool{}
	for _, worker := range c.Workers() {
		awaited[worker] = true
	}
	for len(awaited) > 0 {
		e, err := c.Receive(ctx, time.Time{})
		if err != nil {
			return err
		}
		wentBack := e.Frame != nil && e.Frame.Kind == wire.At
		if wentBack || e.Kind == transport.Lost {
			delete(awaited, e.From)
		}
		if e.Frame != nil {
			e.Frame.Release()
		} else if err := c.takeNews(c.Totals.Rounds, e); err != nil {
			return err
		}
	}
	return nil
}

// Reply is news of a node. If Frame is nil, the job of Round will not be answered.
type Reply struct {
	From  int
	Round int         // as in the job's header, or EveryJob
	Frame *wire.Frame // the receiver releases it
}

// EveryJob is the Round of the news that nothing which was asked of a node will be answered.
const EveryJob = -1

// unreadJob is the Degree of a Missed for a job whose header the worker could not read.
const unreadJob = 1

// Cancels reports whether the news is that the job of a round will not be answered.
func (r Reply) Cancels(round int) bool {
	return r.Frame == nil && (r.Round == round || r.Round == EveryJob)
}

// Next waits in round t for a reply, until a deadline unless that is zero. It returns what
// has already come even after the deadline.
func (c *Coordinator) Next(ctx context.Context, t int, deadline time.Time) (Reply, error) {
	for {
		e, err := c.Receive(ctx, deadline)
		switch {
		case err != nil:
			return Reply{}, err
		case e.Frame == nil:
			return Reply{From: e.From, Round: EveryJob}, c.takeNews(t, e)
		case e.Frame.Kind == wire.At: // the answer to a Rewind
			e.Frame.Release()
		case e.Frame.Kind == wire.Missed && e.Frame.Degree == unreadJob:
			e.Frame.Release()
			return Reply{From: e.From, Round: EveryJob}, nil
		case e.Frame.Kind == wire.Missed, e.Frame.Kind == wire.Dropped:
			defer e.Frame.Release()
			return Reply{From: e.From, Round: e.Frame.Round}, nil
		default:
			return Reply{From: e.From, Round: e.Frame.Round, Frame: e.Frame}, nil
		}
	}
}

// takeNews handles an event without a frame, in round t.
func (c *Coordinator) takeNews(t int, e transport.Event) error {
	switch {
	case e.Kind == transport.Rejected:
		return c.NoteRejection(t, e.From, e.Err)
	case e.Kind == transport.Lost && e.From > c.ID:
		return errors.New("the coordinator lost the client")
	case e.Kind == transport.Lost:
		c.lost[e.From] = true
		return c.NoteLoss(t, e.From)
	}
	// The peer has joined.
	if c.rewinds {
		c.Tell(wire.Rewind, c.begun, e.From)
	}
	if !c.lost[e.From] {
		return nil
	}
	delete(c.lost, e.From)
	return c.Note(t, "back", e.From, "")
}

// CatchUp passes every reply that has already come to handle.
func (c *Coordinator) CatchUp(ctx context.Context, t int, handle func(Reply) error) error {
	for {
		reply, err := c.Next(ctx, t, c.Now())
		if errors.Is(err, ErrDeadline) || errors.Is(err, ErrHurried) {
			return nil
		}
		if err == nil {
			err = handle(reply)
		}
		if err != nil {
			return err
		}
	}
}

// Withdraw tells some workers not to begin the jobs that they have, as nobody waits for those any more.
func (c *Coordinator) Withdraw(t int, workers ...int) { c.Tell(wire.Missed, t, workers...) }

// FirstBack returns when the first of some workers that faults.churn has away is back. It is zero if none is away.
func (c *Coordinator) FirstBack(workers []int) (first time.Time) {
	elapsed := c.Elapsed()
	now := c.Now()
	for _, id := range workers {
		back := now.Add(c.Fleet.Back(id, elapsed) - elapsed)
		if back.After(now) && (first.IsZero() || back.Before(first)) {
			first = back
		}
	}
	return first
}

// AwaitPresence waits for the first of some workers to be back, if fewer than needed are there.
// A job for one that is away fails at once, so without this the rounds would run out while no time passes.
// It returns ErrHurried if the run is being stopped meanwhile.
func (c *Coordinator) AwaitPresence(ctx context.Context, workers []int, needed int) error {
	if !c.Fleet.Churns() {
		return nil
	}
	present := slices.DeleteFunc(slices.Clone(workers), c.Away)
	back := c.FirstBack(workers)
	if len(present) >= needed || back.IsZero() {
		return nil
	}
	return c.simulateWait(ctx, back, nil)
}

// SaveAll takes the coordinator's checkpoint, and has every worker take its own, and stop if this is the last.
// In that order, no worker stops at a round that a restarted coordinator would have to run again.
// unread is as for Checkpoint.
func (c *Coordinator) SaveAll(state runlog.State, last bool, unread ...transport.Event) error {
	if err := c.Checkpoint(state, unread...); err != nil {
		return err
	}
	if last {
		c.stop(c.Workers()...)
	} else {
		c.Tell(wire.Save, c.Totals.Rounds, c.Workers()...)
	}
	return nil
}

func (c *Coordinator) stop(workers ...int) {
	if c.Dismiss != nil {
		c.Dismiss(workers...)
		return
	}
	c.Tell(wire.Stop, c.Totals.Rounds, workers...)
}

// Answer implements Role: a worker that comes back after the end is told of it.
func (c *Coordinator) Answer(e transport.Event) {
	if e.Kind == transport.Joined {
		c.stop(e.From)
	}
}
