package strategy

import (
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing"
)

// choco sends the top k entries of x − x̂. Public copies start at zero.
type choco struct {
	*tracked
	observed
	k int
}

func newChoco(o Options, s sharing.Setup) *choco {
	c := &choco{k: portion(o.Alpha, len(s.Initial))}
	c.tracked = newTracked(c, o.Gamma, nil, len(s.Initial))
	return c
}

func (c *choco) reset(*publicCopy) {}

func (c *choco) encode(dst []byte, w *workspace, own *publicCopy, x []float32) []byte {
	difference := w.vector(0, len(x))
	clear(difference)
	kernel.AddDifference(difference, x, own.values, 1)
	selected := w.selector.TopK(w.list(0, len(x)), difference, c.k)
	c.observe(selected, difference)
	for _, index := range selected {
		own.values[index] += difference[index]
	}
	return sparse.Append(dst, difference, selected)
}

func (c *choco) decode(payload []byte, w *workspace, slot int, theirs *publicCopy) (func(), error) {
	change := &w.received(slot + 1)[slot]
	err := change.Decode(payload, c.size)
	return func() {
		for i, index := range change.Indices {
			theirs.values[index] += change.Values[i]
		}
	}, err
}
