package coverage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/starling-learn/starling/graph"
)

// blockSize bounds the open logs. Nodes are taken two blocks at a time, with the edges between those.
const blockSize = 16

// finished is the round of a cursor at the end of its log. It comes after every real one.
const finished = math.MaxInt

// cursor is an open log at one of its rounds.
type cursor struct {
	stream
	round int
	sent  []int64    // by part
	sets  [][]uint64 // by part, a bit for each index
}

// setBit puts an index, counted from its part's start, in a bit set.
func setBit(set []uint64, index int32) { set[index>>6] |= 1 << (index & 63) }

// advance moves a cursor to its log's next round.
func (l *Logs) advance(c *cursor) error {
	round, indices, err := c.Next()
	if errors.Is(err, io.EOF) {
		c.round = finished
		return nil
	}
	if err != nil {
		return err
	}
	c.round = round
	offset := int32(0)
	l.split(indices, func(part int, indices []int32) {
		set := c.sets[part]
		clear(set)
		for _, index := range indices {
			setBit(set, index-offset)
		}
		c.sent[part] = int64(len(indices))
		offset += int32(l.Parts[part].Size())
	})
	return nil
}

// compareNeighbours returns, by node and part, the overlap with what the node's neighbours sent in the same round.
func (l *Logs) compareNeighbours(ctx context.Context, g *graph.Graph) (map[int][]overlap, error) {
	if g == nil {
		return nil, nil
	}
	overlaps := map[int][]overlap{}
	blocks := map[[2]int][][2]int{} // the edges between each pair of blocks
	for _, id := range l.IDs() {
		if id >= g.Nodes() {
			return nil, fmt.Errorf("node %d has a log, but the graph has only %d nodes", id, g.Nodes())
		}
		overlaps[id] = make([]overlap, len(l.Parts))
	}
	for _, e := range g.Edges() {
		if l.open[e[0]] != nil && l.open[e[1]] != nil {
			pair := [2]int{e[0] / blockSize, e[1] / blockSize}
			blocks[pair] = append(blocks[pair], e)
		}
	}
	inOrder := func(a, b [2]int) int { return cmp.Or(a[0]-b[0], a[1]-b[1]) }
	for _, pair := range slices.SortedFunc(maps.Keys(blocks), inOrder) {
		if err := l.compare(ctx, blocks[pair], overlaps); err != nil {
			return nil, err
		}
	}
	return overlaps, nil
}

// compare reads the logs at the ends of some edges side by side. As in a merge, only the
// cursors at the lowest round move on, so two logs that have a round are both at it at some step.
func (l *Logs) compare(ctx context.Context, edges [][2]int, overlaps map[int][]overlap) error {
	cursors := map[int]*cursor{}
	for _, e := range edges {
		for _, id := range e {
			if cursors[id] != nil {
				continue
			}
			s, err := l.open[id]()
			if err != nil {
				return err
			}
			defer func() { _ = s.Close() }()
			cursors[id] = &cursor{stream: s, sent: make([]int64, len(l.Parts))}
			for _, p := range l.Parts {
				cursors[id].sets = append(cursors[id].sets, make([]uint64, (p.Size()+63)/64))
			}
		}
	}
	round := 0
	for ctx.Err() == nil {
		next := finished
		for _, c := range cursors {
			if c.round == round {
				if err := l.advance(c); err != nil {
					return err
				}
			}
			next = min(next, c.round)
		}
		round = next
		if round == finished {
			break
		}
		for _, e := range edges {
			if a, b := cursors[e[0]], cursors[e[1]]; a.round == round && b.round == round {
				tally(a, b, overlaps[e[0]], overlaps[e[1]])
			}
		}
	}
	return context.Cause(ctx)
}

// tally adds what two neighbours both sent in a round to the overlaps of each.
func tally(a, b *cursor, ofA, ofB []overlap) {
	for part, set := range a.sets {
		common := 0
		for i, word := range b.sets[part] {
			common += bits.OnesCount64(word & set[i])
		}
		ofA[part].add(overlap{int64(common), a.sent[part]})
		ofB[part].add(overlap{int64(common), b.sent[part]})
	}
}
