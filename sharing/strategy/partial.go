package strategy

import (
	"io"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/store/fields"
	"github.com/starling-learn/starling/sharing"
	"github.com/starling-learn/starling/sharing/internal/wavelet"
)

// partial is topk, lowerbound, wavelet and jwins: a transform, a selector and an averaging rule.
type partial struct {
	Options
	observed
	node      int
	seed      int64
	transform *wavelet.Transform

	// The transform is linear, so T(x − p) is T(x) − previous, which saves transforming twice.
	previous []float32 // the coefficients after the last merge
	residual []float32 // change that has not been shared yet
	counts   []int32   // how often each index was shared; kept only for the lower bound
}

func newPartial(o Options, s sharing.Setup, transform *wavelet.Transform) *partial {
	n := transform.Len()
	p := &partial{Options: o, node: s.Node, seed: s.Seed, transform: transform, previous: make([]float32, n), residual: make([]float32, n)}
	if o.LowerBound > 0 {
		p.counts = make([]int32, n)
	}
	w := borrow()
	defer w.release()
	copy(p.previous, p.coefficients(w, s.Initial))
	return p
}

// coefficients returns T(x), in scratch vector 0 or in x itself.
func (p *partial) coefficients(w *workspace, x []float32) []float32 {
	if p.Level == 0 {
		return x
	}
	c := w.vector(0, p.transform.Len())
	p.transform.Forward(c, x, w.vector(2, p.transform.ScratchLen()))
	return c
}

func (p *partial) Share(dst []byte, round int, x []float32) ([]byte, error) {
	w := borrow()
	defer w.release()
	c := p.coefficients(w, x)
	score := p.residual
	if p.Accumulate != "training" {
		score = w.vector(1, len(c))
		copy(score, p.residual)
	}
	kernel.AddDifference(score, c, p.previous, 1)
	if p.Select == "magnitude" {
		score = c
	}

	selected := p.choose(w, round, score)
	p.observe(selected, score)
	for _, index := range selected {
		p.residual[index] = 0
	}
	if p.counts != nil {
		for _, index := range selected {
			p.counts[index]++
		}
	}
	return sparse.Append(dst, c, selected), nil
}

func (p *partial) choose(w *workspace, round int, score []float32) []int32 {
	n, alpha := len(score), p.Alphas[rng.New(p.seed, "alpha", p.node, round).IntN(len(p.Alphas))]
	if alpha >= p.FullAbove {
		return sparse.All(w.list(0, n), n)
	}
	selected := w.selector.TopK(w.list(0, n), score, portion(alpha, n))
	if p.LowerBound > 0 && float64(round) > 1/p.LowerBound {
		selected = p.addStarved(w, selected, round, int(math.RoundToEven(p.LowerBound*alpha*float64(n))))
	}
	return selected
}

// addStarved adds to the selection up to budget random indices that were shared less than the bound asks.
func (p *partial) addStarved(w *workspace, selected []int32, round, budget int) []int32 {
	// Branch-free, as about half of the indices qualify. The selected are first made to fail.
	const taken = 1 << 30
	for _, index := range selected {
		p.counts[index] += taken
	}
	starved, n, bound := w.list(1, len(p.counts))[:len(p.counts)], 0, int32(math.Ceil(float64(round)*p.LowerBound))
	for index, count := range p.counts {
		starved[n] = int32(index)
		n += int(uint32(count-bound) >> 31)
	}
	for _, index := range selected {
		p.counts[index] -= taken
	}

	r, budget := rng.New(p.seed, "lower bound", p.node, round), min(budget, n)
	for i := range budget {
		j := i + r.IntN(n-i)
		starved[i], starved[j] = starved[j], starved[i]
	}
	slices.Sort(starved[:budget])
	return union(selected, starved[:budget])
}

// union merges rising lists that share no index, in a's memory.
func union(a, b []int32) []int32 {
	i, merged := len(a)-1, append(a, b...)
	for j := len(b) - 1; j >= 0; j-- {
		for ; i >= 0 && merged[i] > b[j]; i-- {
			merged[i+j+1] = merged[i]
		}
		merged[i+j+1] = b[j]
	}
	return merged
}

func (p *partial) Merge(_ int, x []float32, received []sharing.Message) error {
	w := borrow()
	defer w.release()
	n, entries := p.transform.Len(), w.received(len(received))
	for j, m := range received {
		if err := entries[j].Decode(m.Payload, n); err != nil {
			return &sharing.MessageError{From: m.From, Err: err}
		}
	}
	merged, c := w.vector(1, n), p.coefficients(w, x)
	averageSparse(merged, c, w.vector(2, n), entries, received, p.Averaging)
	p.transform.Inverse(x, merged, w.vector(2, p.transform.ScratchLen()))

	c = p.coefficients(w, x) // not quite merged: there are more coefficients than parameters
	if p.Accumulate == "all" {
		kernel.AddDifference(p.residual, c, p.previous, 1)
	}
	copy(p.previous, c)
	return nil
}

func (p *partial) Save(w io.Writer) error    { return fields.Write(w, p.previous, p.residual, p.counts) }
func (p *partial) Restore(r io.Reader) error { return fields.Read(r, p.previous, p.residual, p.counts) }
