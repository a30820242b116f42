package gossip

import (
	"context"
	"fmt"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/runlog"
)

// record logs round t, with an evaluation if one is due.
func (p *peer) record(ctx context.Context, t int, line runlog.Metrics) error {
	if err := p.Foresee(ctx, t); err != nil {
		return err
	}
	if p.EvalDue(t) {
		if err := p.evaluate(ctx, t, &line); err != nil {
			return err
		}
	}
	return p.Record(t, line)
}

// evaluate adds to a line all the scores that the config asks for, of the model as it is after averaging.
func (p *peer) evaluate(ctx context.Context, t int, line *runlog.Metrics) error {
	if err := p.outlive(p.scoreOwn(ctx, t, line)); err != nil || p.Averager == nil {
		return err
	}
	return p.scoreAverage(ctx, t, line)
}

func (p *peer) scoreOwn(ctx context.Context, t int, line *runlog.Metrics) error {
	evaluation, err := p.Evaluate(ctx, p.learner, t, p.params)
	if err != nil {
		return err
	}
	evaluation.AddTo(line)
	line.Projection = project(p.Seed, p.params, p.Model.Layout().Trainable)
	if !p.ScoresShard {
		return nil
	}
	return p.scoreShard(ctx, t, line)
}

func (p *peer) scoreShard(ctx context.Context, t int, line *runlog.Metrics) error {
	outcome, err := p.EvaluatePart(ctx, p.learner, t, learning.ShardPart, p.params)
	if outcome != nil {
		learning.Score{{Name: learning.ShardLoss, Value: outcome.Values()[learning.Loss]}}.AddTo(line)
	}
	return err
}

// sharedLogger returns the observer that logs the indices that this peer's strategy shares.
func (p *peer) sharedLogger() observer {
	var record []byte
	return func(indices []int32, scores []float32) {
		t := p.Totals.Rounds
		if err := checkObserved(indices, scores, p.SharedLog.Length); err != nil {
			p.logError = fmt.Errorf("the strategy of node %d failed in round %d: %w", p.ID, t+1, err)
			return
		}
		record = record[:0]
		if p.Log.Size(runlog.SharedFile) == 0 {
			record = p.SharedLog.AppendStart(record)
		}
		if p.LogScores && scores != nil && p.EvalDue(t) {
			record = p.SharedLog.AppendScores(record, t+1, scores)
		}
		record = p.SharedLog.AppendIndices(record, t+1, indices)
		p.logError = p.Log.Append(runlog.SharedFile, record)
	}
}

// checkObserved refuses what the log cannot hold, as it may come from a user's strategy.
func checkObserved(indices []int32, scores []float32, length int) error {
	previous := int32(-1)
	for _, index := range indices {
		if index <= previous || int(index) >= length {
			return fmt.Errorf("it gave Observe the index %d, but indices must rise from 0 to at most %d", index, length-1)
		}
		previous = index
	}
	if scores != nil && len(scores) != length {
		return fmt.Errorf("it gave Observe %d scores for %d indices; give one for each, or nil", len(scores), length)
	}
	return nil
}

// projectionSize gives squared distances a relative error of about 18% for one pair of
// models, which averages out over the nodes.
const projectionSize = 64

// project returns a count sketch of the parameters: each is added, with a random sign, to a
// random entry. All nodes use one draw, so distances between sketches estimate those between models.
func project(seed int64, params []float32, spans []flat.Span) []float32 {
	var sums [projectionSize]float64
	r := rng.New(seed, "projection")
	// A parameter takes 7 random bits, one for its sign and six for its entry. So one draw serves nine.
	const bitsEach = 7
	var bits uint64
	left := 0
	for _, s := range spans {
		for _, v := range params[s.From:s.To] {
			if left == 0 {
				bits = r.Uint64()
				left = 64 / bitsEach
			}
			sign := float64(bits&1)*2 - 1
			entry := (bits >> 1) % projectionSize
			sums[entry] += sign * float64(v)
			bits >>= bitsEach
			left--
		}
	}
	sketch := make([]float32, projectionSize)
	for i, sum := range sums {
		sketch[i] = float32(sum)
	}
	return sketch
}
