package role

import (
	"context"
	"errors"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/virtual"
	"github.com/starling-learn/starling/internal/net/wire"
)

var (
	// ErrDeadline is returned by Receive when its time is up.
	ErrDeadline = virtual.ErrDeadline
	// ErrHurried is returned by Receive once the run is to end without waiting for anybody.
	// A role that gets it saves what it can. If Run returns it, that is no failure.
	ErrHurried = errors.New("the run is ending")
)

// Receive waits for an event, until a deadline unless that is zero. It returns one that is ready even after that.
func (n *Node) Receive(ctx context.Context, deadline time.Time) (transport.Event, error) {
	if e, ready := transport.Poll(n.Link); ready {
		return e, nil
	}
	if n.Virtual != nil {
		return n.receiveVirtual(ctx, deadline)
	}
	ctx, cancel := n.untilHurried(ctx)
	defer cancel()
	if !deadline.IsZero() {
		limited, cancel := context.WithDeadlineCause(ctx, deadline, ErrDeadline)
		defer cancel()
		ctx = limited
	}
	return n.Link.Receive(ctx)
}

// receiveVirtual need not watch for a hurried stop: on the virtual clock no wait can be for ever.
func (n *Node) receiveVirtual(ctx context.Context, deadline time.Time) (transport.Event, error) {
	until := virtual.Never
	if !deadline.IsZero() {
		until = deadline.Sub(virtualZero)
	}
	e, err := n.Virtual.ReceiveUntil(ctx, until)
	return e, asHurried(err)
}

func asHurried(err error) error {
	if errors.Is(err, virtual.ErrHalted) {
		return ErrHurried
	}
	return err
}

// untilHurried returns a context that ends with ErrHurried, once the run is to end without waiting for anybody.
func (n *Node) untilHurried(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stopWatching := context.AfterFunc(n.Control.Hurry(), func() { cancel(ErrHurried) })
	return ctx, func() {
		stopWatching()
		cancel(nil)
	}
}

// Send sends a frame to each of the receivers, counts its bytes, and releases it.
// It returns those for whom a simulated fault has lost it, and who get a wire.Dropped in its place.
func (n *Node) Send(f *wire.Frame, receivers ...int) (lost []int) {
	defer f.Release()
	size := f.Size()
	for _, to := range receivers {
		sent := n.expose(f, to, size)
		if sent != f {
			lost = append(lost, to)
		}
		n.Link.Send(to, sent)
		sent.Release()
	}
	return lost
}

// expose counts so many bytes of a frame as sent, and returns what the fleet's faults leave of it, with a hold of its own.
func (n *Node) expose(f *wire.Frame, to, size int) *wire.Frame {
	if !f.Kind.Counted() {
		return f.Hold()
	}
	if n.Away(n.ID) || n.Away(to) { // there is no connection to send it on
		return wire.New(wire.Header{Kind: wire.Dropped, Round: f.Round}, 0)
	}
	n.BytesSent += int64(size)
	if n.Fleet.Drops(n.ID, to, f.Round) {
		return wire.New(wire.Header{Kind: wire.Dropped, Round: f.Round, Degree: size}, 0)
	}
	return f.Hold()
}

// Tell sends a frame that has no payload.
func (n *Node) Tell(kind wire.Kind, round int, receivers ...int) {
	n.Send(wire.New(wire.Header{Kind: kind, Round: round}, 0), receivers...)
}
