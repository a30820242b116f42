package sharing

import (
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing/internal/scratch"
)

func init() {
	register(60, Definition{Name: "random", Keys: []Key{averagingKey, alphaKey}, Plan: planRandom})
}

func planRandom(s Setup) (Plan, error) {
	n := len(s.Initial)
	return Plan{
		New:            newRandom,
		Payload:        int(4 * s.number(alphaKey) * float64(n)),
		Scratch:        12 * n,
		ChoosesIndices: true,
		IgnoresWeights: takesPlainMean(s),
	}, nil
}

// random sends each entry with probability alpha. The draw depends only on the seed, the sender and the
// round, so receivers repeat it, and only values travel.
type random struct {
	Stateless
	setup     Setup
	alpha     float64
	plainMean bool
}

func newRandom(s Setup) (Strategy, error) {
	return &random{setup: s, alpha: s.number(alphaKey), plainMean: takesPlainMean(s)}, nil
}

// draw returns the indices that a node sends in a round, in room, which is as long as the vector.
// Each half of a 64-bit draw decides on one index.
func (r *random) draw(room []int32, node, round int) []int32 {
	source := rng.New(r.setup.Seed, "random sharing", node, round)
	limit := uint64(r.alpha * (1 << 32))
	count := 0
	var bits uint64
	for index := range room {
		bits >>= 32
		if index%2 == 0 {
			bits = source.Uint64()
		}
		room[count] = int32(index)
		count += isBelow(uint32(bits), limit)
	}
	return room[:count]
}

// isBelow returns 1 if draw < limit, and 0 if not, for a limit of up to 2³². It takes the borrow of the
// difference, because a branch on a random draw cannot be predicted.
func isBelow(draw uint32, limit uint64) int { return int((uint64(draw) - limit) >> 63) }

func (r *random) Share(dst []byte, round int, x []float32) ([]byte, error) {
	space := scratch.Get()
	defer scratch.Put(space)
	selected := r.draw(space.List(0, len(x)), r.setup.Node, round)
	r.setup.Observe(selected, nil)
	return sparse.AppendValues(dst, x, selected), nil
}

func (r *random) Merge(round int, x []float32, received []Message) error {
	space := scratch.Get()
	defer scratch.Put(space)
	entries := space.Entries(len(received))
	for j, m := range received {
		indices := r.draw(space.List(0, len(x)), m.From, round)
		values, err := sparse.Values(m.Payload, len(indices))
		if err != nil {
			return &MessageError{From: m.From, Err: err}
		}
		entries[j].Indices = append(entries[j].Indices[:0], indices...)
		entries[j].Values = values
	}
	own := space.Vector(0, len(x))
	copy(own, x)
	if r.plainMean {
		meanOfEntries(x, own, space.Vector(1, len(x)), entries)
	} else {
		weighEntries(x, own, entries, received)
	}
	return nil
}
