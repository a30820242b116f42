// Package scratch holds the memory that a strategy needs for the length of one call. It is pooled, so
// that it grows with the cores at work and not with the nodes.
package scratch

import (
	"slices"
	"sync"

	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing/internal/deltacode"
)

// Space is a set of numbered buffers. They hold whatever an earlier call left in them, perhaps one of
// another node, so a result must never depend on a value that the present call has not written.
type Space struct {
	Selector sparse.Selector
	Coding   deltacode.Room

	vectors [3][]float32
	lists   [2][]int32
	entries []sparse.Vector
	changes []*deltacode.Vector
}

var pool = sync.Pool{New: func() any { return new(Space) }}

// Get takes a Space from the pool.
func Get() *Space { return pool.Get().(*Space) }

// Put returns a Space to the pool. None of its buffers may be used afterwards.
func Put(s *Space) { pool.Put(s) }

// Vector returns vector i, from 0 to 2, with n values.
func (s *Space) Vector(i, n int) []float32 {
	s.vectors[i] = slices.Grow(s.vectors[i][:0], n)[:n]
	return s.vectors[i]
}

// List returns list i, which is 0 or 1, with n indices.
func (s *Space) List(i, n int) []int32 {
	s.lists[i] = slices.Grow(s.lists[i][:0], n)[:n]
	return s.lists[i]
}

// Entries returns room to decode n sparse messages into.
func (s *Space) Entries(n int) []sparse.Vector {
	for len(s.entries) < n {
		s.entries = append(s.entries, sparse.Vector{})
	}
	return s.entries[:n]
}

// Change returns room for the i-th vector of whole numbers.
func (s *Space) Change(i int) *deltacode.Vector {
	for len(s.changes) <= i {
		s.changes = append(s.changes, new(deltacode.Vector))
	}
	return s.changes[i]
}
