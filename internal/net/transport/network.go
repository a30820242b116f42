package transport

import (
	"context"
	"errors"
)

// Network is one machine's end of a run: its nodes' links, and the mesh between machines.
type Network interface {
	Mesh

	// Link returns the link of a node on this machine.
	Link(id int) Link
	// Start lets the nodes dial and accept links. The mesh works without it.
	Start()
	// Connected waits until every link that is in use is up, apart from those to machines that are judged Gone.
	Connected(ctx context.Context) error
	// Watch starts to report silent peers as lost. Until then they may be still starting.
	Watch()
	// Close ends all links at once.
	Close() error
}

// Mesh carries the machines' own questions and answers, which never queue behind the nodes' frames.
type Mesh interface {
	// Ask sends a request to a machine and returns its reply, connecting first if need be. It tries
	// once. It fails when ctx ends or when nothing has moved for a while, but never because a large
	// message is slow. After a failure, the request may or may not have been answered.
	// Calls for one machine take turns.
	Ask(ctx context.Context, machine int, request []byte) (reply []byte, err error)

	// Answer sets the function that replies to the other machines. It may be called by several
	// goroutines at once. Until it is set, their questions fail.
	Answer(reply func(machine int, request []byte) []byte)

	// Heard returns a count that rises whenever bytes come from a machine, on the mesh or on any link.
	Heard(machine int) int64

	// Moved returns a count that rises while the nodes' frames arrive, from anywhere. Heartbeats and
	// the mesh do not count.
	Moved() int64
}

var (
	// ErrRefused matches a failure to connect which shows that the machine is there, and that nothing listens on it.
	ErrRefused = errors.New("the port is closed")
	// ErrIncompatible matches a failure that no retry can mend: the other machine has another
	// secret or protocol version. The error's text says which, and follows the machine's name.
	ErrIncompatible = errors.New("it cannot be part of this run")
)

// Verdict is what the machine as a whole makes of another machine. It decides when a link's peer
// there is reported Lost. A link asks for it at every heartbeat, and when it comes into use.
type Verdict int

// The verdicts.
const (
	// Present leaves it to the link: the peer is lost after the timeout of silence.
	Present Verdict = iota
	// Awaited keeps the peer and the frames queued for it, however long it is silent. The link goes
	// on redialling, and its timeout counts from the end of this verdict.
	Awaited
	// Gone loses the peer at once if the link is not connected. The link goes on redialling.
	Gone
)
