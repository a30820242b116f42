// Package memory links nodes that share a process, by handing frames over without a copy.
// No peer is ever lost. Queues are bounded by the modes, which all wait for replies.
package memory

import (
	"context"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// New returns the links of nodes 0 to n−1.
func New(n int) []transport.Link {
	links := make([]transport.Link, n)
	mailboxes := make([]*transport.Mailbox, n)
	for id := range links {
		mailboxes[id] = transport.NewMailbox()
		links[id] = &link{mailboxes[id], id, mailboxes}
	}
	return links
}

// link puts a frame straight into its receiver's mailbox, so there is nothing to connect or to flush.
type link struct {
	*transport.Mailbox
	id    int
	peers []*transport.Mailbox
}

func (*link) Use([]int) {}

func (l *link) Send(to int, f *wire.Frame) {
	l.peers[to].Put(transport.Event{From: l.id, Frame: f.Hold()})
}

func (*link) Flush(context.Context) error { return nil }
