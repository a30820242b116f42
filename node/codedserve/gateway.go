package codedserve

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/store/runlog"
)

// ErrOverloaded reports that the queue has no room for a request.
var ErrOverloaded = errors.New("the queue is full")

// Gateway is the client's role in a server: other goroutines hand it the queries.
type Gateway struct {
	caller
	serve func(context.Context, *Gateway) error

	mu      sync.Mutex
	waiting map[int]func(Answer)
	queries int
}

// NewGateway returns a role that calls serve, and ends the run when that returns. The
// context given to serve ends if the run fails.
func NewGateway(n *node.Node, o *Options, serve func(context.Context, *Gateway) error) node.Role {
	return &Gateway{caller: caller{Node: n, Options: o}, serve: serve, waiting: map[int]func(Answer){}}
}

// Run implements node.Role.
func (g *Gateway) Run(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	var receiver sync.WaitGroup
	receiver.Go(func() { end(g.deliver(ctx)) })
	err := g.serve(ctx, g)
	end(nil)
	receiver.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.Totals.Rounds = g.queries
	g.Tell(wire.Stop, g.queries, g.FrontEnd())
	return err
}

func (g *Gateway) deliver(ctx context.Context) error {
	for {
		number, a, err := g.receive(ctx, time.Time{})
		if err != nil {
			return err
		}
		g.mu.Lock()
		done := g.waiting[number]
		delete(g.waiting, number)
		g.mu.Unlock()
		if done != nil {
			done(a)
		}
	}
}

// Infer answers each input, which is scaled and channels-last. It takes all of them or none.
func (g *Gateway) Infer(ctx context.Context, inputs [][]float32) ([]Answer, error) {
	answers, arrived := make([]Answer, len(inputs)), make(chan struct{}, len(inputs))
	g.mu.Lock()
	if len(g.waiting)+len(inputs) > maxOutstanding {
		g.mu.Unlock()
		return nil, ErrOverloaded
	}
	for i, input := range inputs {
		g.waiting[g.queries] = func(a Answer) {
			answers[i] = a
			arrived <- struct{}{}
		}
		f := pack(wire.Job, g.queries, 0, input)
		g.Link.Send(g.FrontEnd(), f)
		f.Release()
		g.queries++
	}
	g.mu.Unlock()
	for range inputs {
		select {
		case <-arrived:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return answers, nil
}

// Conclude implements node.Role.
func (*Gateway) Conclude(context.Context, *runlog.NodeSummary, *runlog.ModeResults) error { return nil }
