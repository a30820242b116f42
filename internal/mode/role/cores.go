package role

import (
	"context"
	"sync/atomic"
)

// Cores limits how many nodes compute at once. All heavy work takes a core first, so that however
// many nodes there are, the goroutines that serve the network still get their turn.
type Cores struct {
	busy     chan struct{}
	activity atomic.Int64
}

// NewCores returns a limit of so many.
func NewCores(count int) *Cores { return &Cores{busy: make(chan struct{}, count)} }

// Do waits for a core, and runs work on it.
func (c *Cores) Do(ctx context.Context, work func() error) error {
	select {
	case c.busy <- struct{}{}:
		defer func() { <-c.busy }()
		c.activity.Add(1)
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Activity returns a count that rises from call to call if any work was done between them.
func (c *Cores) Activity() int64 {
	if len(c.busy) > 0 {
		return c.activity.Add(1)
	}
	return c.activity.Load()
}
