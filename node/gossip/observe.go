package gossip

import (
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/sharing/strategy"
)

// observeSharing logs the indices that the strategy shares, if that is asked for.
func (p *peer) observeSharing() {
	observable, ok := p.strategy.(strategy.Observable)
	if !ok || p.SharedLog == nil {
		return
	}
	var record []byte
	observable.SetObserver(func(indices []int32, scores []float32) {
		t := p.Totals.Rounds
		if record = record[:0]; p.Log.Size(runlog.SharedFile) == 0 {
			record = p.SharedLog.AppendStart(record)
		}
		if p.LogScores && scores != nil && p.EvalDue(t) {
			record = p.SharedLog.AppendScores(record, t+1, scores)
		}
		record = p.SharedLog.AppendIndices(record, t+1, indices)
		p.logError = p.Log.Append(runlog.SharedFile, record)
	})
}

// projectionSize gives squared distances a relative error of about 18% for one pair of
// models, which averages out over the nodes.
const projectionSize = 64

// project returns a count sketch of the parameters: each is added, with a random sign, to a
// random entry. All nodes use one draw, so distances between sketches estimate those between models.
func project(seed int64, params []float32, spans []flat.Span) []float32 {
	var sums [projectionSize]float64
	r, bits, left := rng.New(seed, "projection"), uint64(0), 0
	for _, s := range spans {
		for _, v := range params[s.From:s.To] {
			if left == 0 {
				bits, left = r.Uint64(), 9
			}
			sums[bits>>1%projectionSize] += float64(v) * (float64(bits&1)*2 - 1)
			bits, left = bits>>7, left-1
		}
	}
	sketch := make([]float32, projectionSize)
	for i, sum := range sums {
		sketch[i] = float32(sum)
	}
	return sketch
}
