package role

import (
	"context"
	"sync/atomic"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/system/parallel"
	"github.com/starling-learn/starling/node"
)

// Cores limits how many nodes compute at once. All heavy work takes a core first, so that however
// many nodes there are, the goroutines that serve the network still get their turn. Cores that no
// node needs are lent to those that compute, through package parallel.
type Cores struct {
	busy         chan struct{}
	begun, ended atomic.Int64 // pieces of work
	polls        atomic.Int64 // calls of Activity that found work under way
}

// NewCores returns a limit of so many.
func NewCores(count int) *Cores { return &Cores{busy: make(chan struct{}, count)} }

// Do waits for a core, and runs work on it.
func (c *Cores) Do(ctx context.Context, work func() error) error { return c.do(ctx, c.busy, work) }

// DoFor is Do for work that calls a learner. One in another process has that as its core.
func (c *Cores) DoFor(ctx context.Context, learner node.Learner, work func() error) error {
	if remote, ok := learner.(learning.Remote); ok {
		return c.do(ctx, remote.Seat(), work)
	}
	return c.do(ctx, c.busy, work)
}

// DoThen is DoFor with more work to follow, which does not call the learner. A learner in this process keeps its core
// for that, while its model is in the cache. One in another process gives way, so that the next node's can work there.
func (c *Cores) DoThen(ctx context.Context, learner node.Learner, work, then func() error) error {
	if remote, ok := learner.(learning.Remote); ok {
		if err := c.do(ctx, remote.Seat(), work); err != nil {
			return err
		}
		return c.Do(ctx, then)
	}
	return c.Do(ctx, func() error {
		if err := work(); err != nil {
			return err
		}
		return then()
	})
}

func (c *Cores) do(ctx context.Context, seats chan struct{}, work func() error) error {
	// Work that waits counts too, or a core would look idle for a moment as it passes from node to node.
	parallel.Hold()
	defer parallel.Release()
	select {
	case seats <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-seats }()
	c.begun.Add(1)
	defer c.ended.Add(1)
	return work()
}

// Activity returns a count that rises from call to call if any work was done between them.
func (c *Cores) Activity() int64 {
	ended := c.ended.Load()
	begun := c.begun.Load()
	if begun > ended {
		return begun + c.polls.Add(1)
	}
	return begun + c.polls.Load()
}
