package codedserve

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/softmax"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/node/codedserve/internal/inference"
)

// maxOutstanding is how many queries may be unanswered at once.
const maxOutstanding = 4096

// caller is what the load generator and the gateway have in common.
type caller struct {
	*role.Node
	stateless
	*options
}

func (*caller) Answer(transport.Event) {}

// receive returns the next answer and its query's number.
func (c *caller) receive(ctx context.Context, deadline time.Time) (int, inference.Answer, error) {
	for {
		e, err := c.Receive(ctx, deadline)
		switch {
		case err != nil:
			return 0, inference.Answer{}, err
		case e.Kind == transport.Lost:
			return 0, inference.Answer{}, errors.New("the client lost the front end")
		case e.Kind == transport.Received:
			defer e.Frame.Release()
			estimate, logits, _ := unpack(e.Frame, c.classes())
			return e.Frame.Round, inference.Answer{Logits: logits, Reconstructed: estimate == 1}, nil
		}
	}
}

// generator sends test samples at Poisson times, whether or not earlier ones have been answered.
type generator struct {
	caller
	test learning.Shard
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

// newGenerator returns the client's role for a measurement: one query a round, at a mean rate a second.
func newGenerator(n *role.Node, o *options, test learning.Shard, rate float64) role.Role {
	return &generator{caller: caller{Node: n, options: o}, test: test, rate: rate, waiting: map[int]sent{}, answers: map[[2]bool]int{}}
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
		g.Send(pack(wire.Job, t, 0, input), g.frontEnd())
		return t + 1, nil
	}, func(last bool) error {
		if !last {
			return nil
		}
		if err := g.collect(ctx, time.Time{}, 0); err != nil {
			return err
		}
		g.Tell(wire.Stop, g.Totals.Rounds, g.frontEnd())
		return g.Record(g.Totals.Rounds-1, runlog.Metrics{Accuracy: g.Accuracy})
	})
}

// collect takes answers until the deadline, or until no more than left are outstanding.
func (g *generator) collect(ctx context.Context, deadline time.Time, left int) error {
	for len(g.waiting) > left {
		number, a, err := g.receive(ctx, deadline)
		if errors.Is(err, role.ErrDeadline) {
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
			Correct: a.Logits != nil && softmax.Best(a.Logits) == q.label, Reconstructed: a.Reconstructed,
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
