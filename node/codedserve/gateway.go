package codedserve

import (
	"context"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/codedserve/internal/inference"
)

// gateway is the client's role in a server: other goroutines hand it the queries.
type gateway struct {
	clientRole
	serve func(context.Context, *gateway) error

	mu      sync.Mutex
	waiting map[int]func(inference.Answer) // by query, what takes its answer
	queries int                            // sent so far, and so the number of the next
}

// newGateway returns a role that calls serve, and ends the run when that returns. The
// context given to serve ends if the run fails.
func newGateway(n *role.Node, o *options, serve func(context.Context, *gateway) error) role.Role {
	return &gateway{clientRole: clientRole{Node: n, options: o}, serve: serve, waiting: map[int]func(inference.Answer){}}
}

// Run implements role.Role.
func (g *gateway) Run(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	var receiver sync.WaitGroup
	receiver.Go(func() { end(g.deliver(ctx)) })
	err := g.serve(ctx, g)
	end(nil)
	receiver.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.Totals.Rounds = g.queries
	g.Tell(wire.Stop, g.queries, g.frontEnd())
	return err
}

// deliver hands each answer to the request that waits for it, until ctx ends or the front end is lost.
func (g *gateway) deliver(ctx context.Context) error {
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
func (g *gateway) Infer(ctx context.Context, inputs [][]float32) ([]inference.Answer, error) {
	answers := make([]inference.Answer, len(inputs))
	arrived := make(chan struct{}, len(inputs)) // has room for all, so a request that has left blocks nobody
	g.mu.Lock()
	if len(g.waiting)+len(inputs) > maxOutstanding {
		g.mu.Unlock()
		return nil, inference.ErrOverloaded
	}
	for i, input := range inputs {
		g.waiting[g.queries] = func(a inference.Answer) {
			answers[i] = a
			arrived <- struct{}{}
		}
		f := pack(wire.Job, g.queries, 0, input)
		g.Link.Send(g.frontEnd(), f)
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

// Conclude implements role.Role.
func (*gateway) Conclude(context.Context, *runlog.NodeSummary, *runlog.ModeResults) error { return nil }
