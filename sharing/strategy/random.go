package strategy

import (
	"slices"

	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing"
)

// random sends each entry with probability alpha. Receivers repeat the draw, so only values travel.
type random struct {
	sharing.Stateless
	Options
	observed
	node int
	seed int64
}

func (s *random) draw(dst []int32, node, round, n int) []int32 {
	r, limit := rng.New(s.seed, "random sharing", node, round), uint64(s.Alpha*(1<<32))
	dst, count := slices.Grow(dst[:0], n)[:n], 0
	var bits uint64
	for index := range n {
		if bits >>= 32; index%2 == 0 {
			bits = r.Uint64()
		}
		dst[count] = int32(index)
		count += int((bits&(1<<32-1) - limit) >> 63)
	}
	return dst[:count]
}

func (s *random) Share(dst []byte, round int, x []float32) ([]byte, error) {
	w := borrow()
	defer w.release()
	selected := s.draw(w.list(0, len(x)), s.node, round, len(x))
	s.observe(selected, nil)
	return sparse.AppendValues(dst, x, selected), nil
}

func (s *random) Merge(round int, x []float32, received []sharing.Message) (err error) {
	w := borrow()
	defer w.release()
	entries := w.received(len(received))
	for j, m := range received {
		entries[j].Indices = append(entries[j].Indices[:0], s.draw(w.list(0, len(x)), m.From, round, len(x))...)
		if entries[j].Values, err = sparse.Values(m.Payload, len(entries[j].Indices)); err != nil {
			return &sharing.MessageError{From: m.From, Err: err}
		}
	}
	own := w.vector(0, len(x))
	copy(own, x)
	averageSparse(x, own, w.vector(1, len(x)), entries, received, s.Averaging)
	return nil
}
