package federated

import (
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
)

// update gathers a round's changes, and gives their mean.
// An entry that a sparse change leaves out counts as zero. It does no I/O.
type update interface {
	// add takes one client's change, in its level's layout.
	add(level int, change *sparse.Vector, weight float64)
	// mean starts a new round. It returns the last one's mean change in the global layout, which the caller may use
	// until the next, and the spans that some client has trained. At least one change must have been added.
	mean() (change []float32, trained []flat.Span)
}

func newUpdate(o *options) update {
	size := o.Model.Layout().Size
	if !o.ScaleFL {
		return &wholeUpdate{aggregator: aggregate.NewMean(size), change: make([]float32, size)}
	}
	u := &nestedUpdate{
		levels: o.Levels, sum: make([]float64, size), weight: make([]float64, size), change: make([]float32, size),
	}
	for _, l := range o.Levels {
		u.means = append(u.means, aggregate.NewMean(l.Layout().Size))
	}
	return u
}

// wholeUpdate is FedAvg's, where every client trains the whole model. Any aggregator can combine their changes.
type wholeUpdate struct {
	aggregator aggregate.Aggregator
	change     []float32
}

func (u *wholeUpdate) add(_ int, change *sparse.Vector, weight float64) {
	u.aggregator.Add(change, weight)
}

func (u *wholeUpdate) mean() ([]float32, []flat.Span) {
	clear(u.change) // the coordinator has none of its own
	u.aggregator.Apply(u.change)
	return u.change, []flat.Span{{To: len(u.change)}}
}

// nestedUpdate is ScaleFL's. Each value has the mean change of the clients whose sub-models have it.
type nestedUpdate struct {
	levels []*level
	means  []*aggregate.Mean // by level, in its own layout

	// These are in the global layout.
	sum, weight []float64
	change      []float32
}

func (u *nestedUpdate) add(level int, change *sparse.Vector, weight float64) {
	u.means[level].Add(change, weight)
}

func (u *nestedUpdate) mean() (change []float32, trained []flat.Span) {
	for level, mean := range u.means {
		sums := mean.Sums
		for _, s := range u.levels[level].spans {
			for i, v := range sums[:s.To-s.From] {
				u.sum[s.From+i] += v
				u.weight[s.From+i] += mean.Weight
			}
			sums = sums[s.To-s.From:]
		}
		mean.Clear()
	}
	for i, weight := range u.weight {
		if weight > 0 {
			u.change[i] = float32(u.sum[i] / weight)
			trained = flat.Extend(trained, flat.Span{From: i, To: i + 1})
		}
	}
	clear(u.sum)
	clear(u.weight)
	return u.change, trained
}
