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
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/softmax"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/codedserve/internal/inference"
)

// generator sends test samples at Poisson times, whether or not earlier ones have been answered.
type generator struct {
	clientRole
	test learning.Shard
	rate float64

	waiting   map[int]sent // by query
	latencies []float64    // of all answers, in milliseconds
	correct   int
	// reconstructed counts the answers that were estimates, and reconstructedCorrect the right ones among them.
	reconstructed, reconstructedCorrect int
}

// sent is a query that has not been answered yet.
type sent struct {
	due   time.Time
	label int
}

// newGenerator returns the client's role for a measurement: one query a round, at a mean rate a second.
func newGenerator(n *role.Node, o *options, test learning.Shard, rate float64) role.Role {
	return &generator{clientRole: clientRole{Node: n, options: o}, test: test, rate: rate, waiting: map[int]sent{}}
}

func (g *generator) Run(ctx context.Context) error {
	r := rng.New(g.Seed, "queries")
	due := g.Now()
	order := r.Perm(len(g.test.Indices))
	input := make([]float32, g.inputSize())
	round := func(t int) (int, error) {
		due = due.Add(time.Duration(r.ExpFloat64() / g.rate * float64(time.Second)))
		if err := g.awaitTurn(ctx, due); err != nil {
			return 0, err
		}
		i := g.test.Indices[order[t%len(order)]]
		g.test.Set.Fill(input, i)
		g.waiting[t] = sent{due, g.test.Set.Label(i)}
		g.Send(pack(wire.Job, t, 0, input), g.frontEnd())
		g.ReadClock() // for the progress, as no line is recorded until the end
		return t + 1, nil
	}
	save := func(last bool) error {
		if !last {
			return nil
		}
		return g.finish(ctx)
	}
	return g.Drive(ctx, round, save)
}

// awaitTurn takes answers until a query is due, and there is room for it.
// Latency counts from due, so holding a query back when the workers are swamped hides nothing.
func (g *generator) awaitTurn(ctx context.Context, due time.Time) error {
	if err := g.collect(ctx, due, -1); err != nil {
		return err
	}
	return g.collect(ctx, time.Time{}, maxOutstanding-1)
}

// finish waits for the last answers, and ends the run.
func (g *generator) finish(ctx context.Context) error {
	if err := g.collect(ctx, time.Time{}, 0); err != nil {
		return err
	}
	g.Tell(wire.Stop, g.Totals.Rounds, g.frontEnd())
	return g.Record(g.Totals.Rounds-1, runlog.Metrics{Accuracy: g.Accuracy})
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
		if err := g.score(number, a); err != nil {
			return err
		}
	}
	return nil
}

// score counts and logs the answer to a query.
func (g *generator) score(number int, a inference.Answer) error {
	q, known := g.waiting[number]
	if !known {
		return fmt.Errorf("query %d was answered twice", number)
	}
	delete(g.waiting, number)
	line := runlog.Query{
		Query:         number,
		LatencyMS:     math.Round(g.Now().Sub(q.due).Seconds()*1e6) / 1e3,
		Correct:       a.Logits != nil && softmax.Best(a.Logits) == q.label,
		Reconstructed: a.Reconstructed,
	}
	g.latencies = append(g.latencies, line.LatencyMS)
	if a.Logits == nil {
		g.Missed++
	}
	if line.Correct {
		g.correct++
	}
	if line.Reconstructed {
		g.reconstructed++
	}
	if line.Reconstructed && line.Correct {
		g.reconstructedCorrect++
	}
	g.Accuracy = percent(g.correct, len(g.latencies))
	return g.Log.AppendJSON(runlog.QueriesFile, line)
}

func percent(part, whole int) *float64 { return new(100 * float64(part) / float64(whole)) }

func (g *generator) Conclude(_ context.Context, _ *runlog.NodeSummary, run *runlog.ModeResults) error {
	if len(g.latencies) == 0 {
		return nil
	}
	slices.Sort(g.latencies)
	quantile := func(p float64) float64 { return stat.Quantile(p, stat.Empirical, g.latencies, nil) }
	run.LatencyMS = &runlog.Latency{
		Mean: stat.Mean(g.latencies, nil),
		P50:  quantile(0.5), P99: quantile(0.99), P995: quantile(0.995), P999: quantile(0.999),
	}
	run.Reconstructed = new(g.reconstructed)
	if g.reconstructed > 0 {
		run.ReconstructedAccuracy = percent(g.reconstructedCorrect, g.reconstructed)
	}
	return nil
}
