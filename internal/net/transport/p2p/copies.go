package p2p

import (
	"bytes"
	"io"
	"sync"

	"github.com/starling-learn/starling/internal/net/wire"
)

// LargeModel is the payload size from which a process keeps one copy of a gossip message, however
// many of its nodes send or receive it. Below it, comparing would cost more than the memory is worth.
const LargeModel = 4 << 20

// copies holds the latest large model from each sender, for as long as a node does.
type copies struct {
	mu     sync.Mutex
	latest map[int]*wire.Frame
}

func large(h wire.Header, size int) bool { return h.Kind == wire.Model && size >= LargeModel }

// read decodes a frame from a peer. Every byte still crosses the link.
func (c *copies) read(d *wire.Decoder, r io.Reader, from, limit int) (*wire.Frame, error) {
	f, err := d.Read(r, limit, func(h wire.Header, size int) *wire.Frame {
		if !large(h, size) {
			return nil
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if known := c.latest[from]; known != nil && known.Header == h && len(known.Payload) == size {
			return known.Hold()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.merge(from, f), nil // another link may have been reading the same
}

// merge takes over the hold on f, and returns an equal frame, held.
func (c *copies) merge(from int, f *wire.Frame) *wire.Frame {
	if !large(f.Header, len(f.Payload)) {
		return f
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.latest[from]
	if known != nil && known.Header == f.Header && bytes.Equal(known.Payload, f.Payload) {
		f.Release()
		return known.Hold()
	}
	for sender, known := range c.latest {
		if sender == from || !known.Shared() {
			known.Release()
			delete(c.latest, sender)
		}
	}
	if c.latest == nil {
		c.latest = map[int]*wire.Frame{}
	}
	c.latest[from] = f.Hold()
	return f
}
