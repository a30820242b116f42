// Package transport defines the link through which a node talks to its peers.
// Packages p2p, memory and virtual implement it.
package transport

import (
	"context"

	"github.com/starling-learn/starling/internal/net/wire"
)

// Link is one node's connection to the others.
//
// Between two Joined events, a peer's frames arrive once each and in order. Across one, any
// number may be missing, and both ends get the event. Nothing is promised about the order
// of frames from different peers. A link that can lose peers announces a first contact too.
type Link interface {
	// Use names the peers that the node needs now, in place of those named before.
	// They are connected to, and watched: one that falls silent is reported Lost.
	Use(peers []int)

	// Send queues a frame and returns at once. It takes its own hold on the frame.
	// Frames for a peer that is lost are dropped.
	Send(to int, f *wire.Frame)

	// Receive waits for the next event. It returns one that is ready even if ctx has
	// ended. Only one goroutine may be in it at a time.
	Receive(ctx context.Context) (Event, error)

	// Flush waits until every frame sent has arrived, or its peer is lost.
	Flush(ctx context.Context) error
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Poll returns an event if one is ready.
func Poll(link Link) (Event, bool) {
	e, err := link.Receive(ended)
	return e, err == nil
}

// EventKind says what happened.
type EventKind int

// The kinds of event.
const (
	// Received carries a Frame, which the node must release.
	Received EventKind = iota
	// Rejected stands for a frame that could not be read. Err says why.
	Rejected
	// Lost means that the peer has been silent for the timeout. It may come back.
	Lost
	// Joined means that the peer is there, for the first time or after frames were dropped.
	Joined
)

// Event is something that came from a peer, or happened to it.
type Event struct {
	Kind  EventKind
	From  int
	Frame *wire.Frame
	Err   error
}
