package strategy

import (
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing/internal/deltacode"
)

// workspace is scratch memory for one call. It is pooled, so that it grows with the
// cores at work and not with the nodes.
type workspace struct {
	floats   [3][]float32
	indices  [2][]int32
	vectors  []sparse.Vector
	changes  []*deltacode.Vector
	selector sparse.Selector
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func borrow() *workspace { return workspaces.Get().(*workspace) }

func (w *workspace) release() { workspaces.Put(w) }

// vector returns scratch vector i, with n values left from earlier use.
func (w *workspace) vector(i, n int) []float32 {
	w.floats[i] = slices.Grow(w.floats[i][:0], n)[:n]
	return w.floats[i]
}

// list returns empty scratch list i, with room for n indices.
func (w *workspace) list(i, n int) []int32 {
	w.indices[i] = slices.Grow(w.indices[i][:0], n)
	return w.indices[i]
}

// received returns room to decode n messages into.
func (w *workspace) received(n int) []sparse.Vector {
	for len(w.vectors) < n {
		w.vectors = append(w.vectors, sparse.Vector{})
	}
	return w.vectors[:n]
}

// change returns room for delta's message in a slot.
func (w *workspace) change(slot int) *deltacode.Vector {
	for len(w.changes) <= slot {
		w.changes = append(w.changes, new(deltacode.Vector))
	}
	return w.changes[slot]
}
