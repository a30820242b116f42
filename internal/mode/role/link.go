package role

import (
	"context"
	"errors"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

var (
	// ErrDeadline is returned by Receive when its time is up.
	ErrDeadline = errors.New("the deadline has passed")
	// ErrHurried is returned by Receive once the run is to end without waiting for anybody.
	// A role that gets it saves what it can. If Run returns it, that is no failure.
	ErrHurried = errors.New("the run is ending")
)

// Receive waits for an event, until a deadline unless that is zero. It returns one that is ready even after that.
func (n *Node) Receive(ctx context.Context, deadline time.Time) (transport.Event, error) {
	if e, ready := transport.Poll(n.Link); ready {
		return e, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(n.Control.Hurry(), func() { cancel(ErrHurried) })()
	if !deadline.IsZero() {
		limited, cancel := context.WithDeadlineCause(ctx, deadline, ErrDeadline)
		defer cancel()
		ctx = limited
	}
	return n.Link.Receive(ctx)
}

// Send sends a frame to each of the receivers, counts its bytes, and releases it.
func (n *Node) Send(f *wire.Frame, receivers ...int) {
	if f.Kind.Counted() {
		n.BytesSent += int64(f.Size() * len(receivers))
	}
	for _, to := range receivers {
		n.Link.Send(to, f)
	}
	f.Release()
}

// Tell sends a frame that has no payload.
func (n *Node) Tell(kind wire.Kind, round int, receivers ...int) {
	n.Send(wire.New(wire.Header{Kind: kind, Round: round}, 0), receivers...)
}
