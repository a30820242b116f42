package p2p

import (
	"context"
	"io"
	"time"
)

// pipe is a stream of bytes between two nodes, or between two machines for the mesh. Who is at its other end is proved.
type pipe interface {
	io.ReadWriter
	SetDeadline(t time.Time) error
	// abort ends the pipe at once, and wakes whoever reads or writes it. Bytes that are under way may be lost.
	abort()
	// broken reports whether the pipe is known to have ended. One that has may still say no.
	broken() bool
}

// carrier knows who the members of a run are and how to reach them, and gives pipes. Sessions and the mesh build on it.
//
// There are two. Under a shared secret every node has a host and a port of its own. Under a roster of sites
// a gateway carries all of a site's pipes. Both hand the pipes that others open to Network.serveMesh and session.offer.
type carrier interface {
	// start binds the ports. After a failure, close must still be called.
	start() error
	// openLink and openMesh try once. The errors of openMesh are in plain words.
	openLink(ctx context.Context, from, to int) (pipe, error)
	openMesh(ctx context.Context, machine int) (pipe, error)
	// knock asks a node with a lower id to open the link.
	knock(ctx context.Context, from, to int) error
	// hangUp frees whatever is kept for a link that nobody needs.
	hangUp(from, to int)
	// acceptLinks lets other nodes' links in. Until then they are turned away.
	acceptLinks()
	// watchesPipes reports whether a pipe ends by itself when its path is dead, so that its silence means nothing.
	watchesPipes() bool
	// close ends all pipes, and frees the ports.
	close() error
}
