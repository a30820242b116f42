package codedserve

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/store/runlog"
)

// maxOutstanding is how many queries may be unanswered at once.
const maxOutstanding = 4096

// Answer is the reply to a query. Its logits are nil if no worker could answer.
type Answer struct {
	Logits        []float32
	Reconstructed bool
}

// caller is what the load generator and the gateway have in common.
type caller struct {
	*node.Node
	stateless
	*Options
}

func (*caller) Answer(transport.Event) {}

// receive returns the next answer and its query's number.
func (c *caller) receive(ctx context.Context, deadline time.Time) (int, Answer, error) {
	for {
		e, err := c.Receive(ctx, deadline)
		switch {
		case err != nil:
			return 0, Answer{}, err
		case e.Kind == transport.Lost:
			return 0, Answer{}, errors.New("the client lost the front end")
		case e.Kind == transport.Received:
			defer e.Frame.Release()
			estimate, logits, _ := unpack(e.Frame, c.Task.Arch.Spec.Classes)
			return e.Frame.Round, Answer{logits, estimate == 1}, nil
		}
	}
}

// generator sends test samples at Poisson times, whether or not earlier ones have been answered.
type generator struct {
	caller
	test node.Shard
	rate float64

	waiting   map[int]sent
	latencies []float64
	// answers counts by whether they were reconstructed and then whether they were right.
	answers map[[2]bool]int
}

type sent struct {
	due   time.Time
	label int
}

// NewGenerator returns the client's role for a measurement: one query a round, at a mean rate a second.
func NewGenerator(n *node.Node, o *Options, test node.Shard, rate float64) node.Role {
	return &generator{caller: caller{Node: n, Options: o}, test: test, rate: rate, waiting: map[int]sent{}, answers: map[[2]bool]int{}}
}

func (g *generator) Run(ctx context.Context) error {
	r, due := rng.New(g.Seed, "queries"), time.Now()
	order, input := r.Perm(len(g.test.Indices)), make([]float32, g.inputSize())
	return g.Drive(ctx, func(t int) (int, error) {
		due = due.Add(time.Duration(r.ExpFloat64() / g.rate * float64(time.Second)))
		// Latency counts from due, so holding a query back when the workers are swamped hides nothing.
		if err := errors.Join(g.collect(ctx, due, -1), g.collect(ctx, time.Time{}, maxOutstanding-1)); err != nil {
			return 0, err
		}
		i := g.test.Indices[order[t%len(order)]]
		g.test.Set.Fill(input, i)
		g.waiting[t] = sent{due, g.test.Set.Label(i)}
		g.Send(pack(wire.Job, t, 0, input), g.FrontEnd())
		return t + 1, nil
	}, func(last bool) error {
		if !last {
			return nil
		}
		if err := g.collect(ctx, time.Time{}, 0); err != nil {
			return err
		}
		g.Tell(wire.Stop, g.Totals.Rounds, g.FrontEnd())
		return g.Record(g.Totals.Rounds-1, runlog.Metrics{Accuracy: g.Accuracy})
	})
}

// collect takes answers until the deadline, or until no more than left are outstanding.
func (g *generator) collect(ctx context.Context, deadline time.Time, left int) error {
	for len(g.waiting) > left {
		number, a, err := g.receive(ctx, deadline)
		if errors.Is(err, node.ErrDeadline) {
			return nil
		} else if err != nil {
			return err
		}
		q, known := g.waiting[number]
		if !known {
			return fmt.Errorf("query %d was answered twice", number)
		}
		delete(g.waiting, number)
		line := runlog.Query{
			Query: number, LatencyMS: math.Round(time.Since(q.due).Seconds()*1e6) / 1e3,
			Correct: a.Logits != nil && flat.Best(a.Logits) == q.label, Reconstructed: a.Reconstructed,
		}
		if g.latencies = append(g.latencies, line.LatencyMS); a.Logits == nil {
			g.Missed++
		}
		g.answers[[2]bool{line.Reconstructed, line.Correct}]++
		g.Accuracy = new(100 * float64(g.answers[[2]bool{false, true}]+g.answers[[2]bool{true, true}]) / float64(len(g.latencies)))
		if err := g.Log.AppendJSON(runlog.QueriesFile, line); err != nil {
			return err
		}
	}
	return nil
}

func (g *generator) Conclude(_ context.Context, _ *runlog.NodeSummary, run *runlog.ModeResults) error {
	if len(g.latencies) == 0 {
		return nil
	}
	slices.Sort(g.latencies)
	quantile := func(p float64) float64 { return stat.Quantile(p, stat.Empirical, g.latencies, nil) }
	run.LatencyMS = &runlog.Latency{Mean: stat.Mean(g.latencies, nil), P50: quantile(0.5), P99: quantile(0.99), P995: quantile(0.995), P999: quantile(0.999)}
	right := g.answers[[2]bool{true, true}]
	if run.Reconstructed = new(right + g.answers[[2]bool{true, false}]); *run.Reconstructed > 0 {
		run.ReconstructedAccuracy = new(100 * float64(right) / float64(*run.Reconstructed))
	}
	return nil
}
