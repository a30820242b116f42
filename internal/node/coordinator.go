package node

import (
	"context"
	"errors"
	"time"

	"github.com/starling-learn/starling/internal/nn"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/transport"
	"github.com/starling-learn/starling/internal/wire"
)

// Coordinator is the part of a role that hands out jobs. Its workers have the ids below its own.
type Coordinator struct {
	*Node
	lost map[int]bool
}

// NewCoordinator returns a coordinator that has lost nobody.
func NewCoordinator(n *Node) Coordinator { return Coordinator{n, map[int]bool{}} }

// Workers lists the workers' ids.
func (c *Coordinator) Workers() []int { return nn.Indices(c.ID) }

// Lost reports whether a worker has been silent for the timeout, and is not back.
func (c *Coordinator) Lost(worker int) bool { return c.lost[worker] }

// Alive counts the workers that are not lost.
func (c *Coordinator) Alive() int { return c.ID - len(c.lost) }

// Reply is news of a node. If Frame is nil, whatever was asked of it will not be answered.
type Reply struct {
	From  int
	Frame *wire.Frame // the receiver releases it
}

// ErrDeadline is returned by Next when its time is up.
var ErrDeadline = errors.New("the deadline has passed")

// Next waits in round t for a reply, until a deadline unless that is zero. It returns what
// has already come even after the deadline.
func (c *Coordinator) Next(ctx context.Context, t int, deadline time.Time) (Reply, error) {
	e, err := ReceiveBy(ctx, c.Link, deadline)
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{From: e.From}
	switch {
	case e.Kind == transport.Lost && e.From > c.ID:
		err = errors.New("the coordinator lost the client")
	case e.Kind == transport.Lost:
		c.lost[e.From], err = true, c.NoteLoss(t, e.From)
	case e.Kind == transport.Joined && c.lost[e.From]:
		delete(c.lost, e.From)
		err = c.Note(t, "back", e.From, "")
	case e.Kind == transport.Joined:
	case e.Kind == transport.Rejected:
		err = c.NoteRejection(t, e.From, e.Err)
	case e.Frame.Kind == wire.Missed:
		e.Frame.Release()
	default:
		reply.Frame = e.Frame
	}
	return reply, err
}

// ReceiveBy waits for an event, until a deadline unless that is zero. Then it returns ErrDeadline.
func ReceiveBy(ctx context.Context, link transport.Link, deadline time.Time) (transport.Event, error) {
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, deadline, ErrDeadline)
		defer cancel()
	}
	return link.Receive(ctx)
}

// CatchUp passes every reply that has already come to handle.
func (c *Coordinator) CatchUp(ctx context.Context, t int, handle func(Reply) error) error {
	for {
		reply, err := c.Next(ctx, t, time.Now())
		if errors.Is(err, ErrDeadline) {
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

// SaveAll has every worker take its checkpoint, and stop if this is the last, and takes the coordinator's own.
func (c *Coordinator) SaveAll(state runlog.State, last bool) error {
	kind := wire.Save
	if last {
		kind = wire.Stop
	}
	c.Tell(kind, c.Totals.Rounds, c.Workers()...)
	return c.Checkpoint(state)
}

// Answer implements Role: a worker that comes back after the end is told of it.
func (c *Coordinator) Answer(e transport.Event) {
	if e.Kind == transport.Joined {
		c.Tell(wire.Stop, c.Totals.Rounds, e.From)
	}
}
