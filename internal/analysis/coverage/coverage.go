package coverage

import (
	"context"
	"math"
	"slices"

	"github.com/starling-learn/starling/graph"
)

// Measures describes a run of indices, at one node or summed over all. Shares and overlaps are
// from 0 to 1. docs/shared-indices.md defines each. A pointer is nil where there is nothing to measure.
type Measures struct {
	Size             int      `json:"size"`
	Sent             int64    `json:"sent"`
	Share            float64  `json:"share"`
	NeverShared      int      `json:"never_shared"`
	LongestGap       int      `json:"longest_gap"`
	RoundOverlap     *float64 `json:"round_overlap"`
	NeighbourOverlap *float64 `json:"neighbour_overlap"`
	BelowBound       int      `json:"below_bound"`
	BoundMet         *bool    `json:"lower_bound_met"`

	chances            int64 // indices times rounds
	rounds, neighbours overlap
}

// overlap counts the indices that were sent, and those of them that the other side sent too.
type overlap struct{ common, sent int64 }

func (o *overlap) add(other overlap) {
	o.common += other.common
	o.sent += other.sent
}

func (o overlap) share() *float64 {
	if o.sent == 0 {
		return nil
	}
	return new(float64(o.common) / float64(o.sent))
}

// add sums in everything but the size, and works out the ratios again.
func (m *Measures) add(other Measures, bound float64) {
	m.Sent += other.Sent
	m.chances += other.chances
	m.LongestGap = max(m.LongestGap, other.LongestGap)
	m.NeverShared += other.NeverShared
	m.BelowBound += other.BelowBound
	m.rounds.add(other.rounds)
	m.neighbours.add(other.neighbours)
	m.Share = float64(m.Sent) / float64(max(1, m.chances))
	m.RoundOverlap = m.rounds.share()
	m.NeighbourOverlap = m.neighbours.share()
	if bound > 0 {
		m.BoundMet = new(m.BelowBound == 0)
	}
}

// Part is the measures of a tensor or a wavelet band.
type Part struct {
	Name   string `json:"name"`
	Shape  []int  `json:"shape"`
	Offset int    `json:"offset"`
	Measures
}

// Table is the measures of the whole vector, and of its parts.
type Table struct {
	Rounds int `json:"rounds"` // that were logged; over several nodes, the most
	Measures
	Parts []Part `json:"parts"`
}

// Node is what one node shared.
type Node struct {
	ID int `json:"id"`
	Table
	Counts []int32 `json:"counts"`
}

// Summary is all nodes together. Its counts are sums over the nodes.
type Summary struct {
	Nodes      int     `json:"nodes"`
	LowerBound float64 `json:"lower_bound"`
	// NeverSharedByAny counts the indices that no node ever sent.
	NeverSharedByAny int `json:"never_shared_by_any"`
	Table
}

func (l *Logs) newTable() Table {
	t := Table{Measures: Measures{Size: l.Length}}
	offset := 0
	for _, p := range l.Parts {
		t.Parts = append(t.Parts, Part{p.Name, p.Shape, offset, Measures{Size: p.Size()}})
		offset += p.Size()
	}
	return t
}

func (t *Table) addPart(part int, m Measures, bound float64) {
	t.add(m, bound)
	t.Parts[part].add(m, bound)
}

// Analyse calls visit with each node in id order, and sums them up.
// Without a graph there is no overlap between neighbours.
func (l *Logs) Analyse(ctx context.Context, g *graph.Graph, visit func(*Node) error) (*Summary, error) {
	neighbours, err := l.compareNeighbours(ctx, g)
	if err != nil {
		return nil, err
	}
	s := &Summary{Nodes: len(l.open), LowerBound: l.LowerBound, NeverSharedByAny: l.Length, Table: l.newTable()}
	seen := make([]bool, l.Length)
	for _, id := range l.IDs() {
		node, err := l.tally(ctx, id, neighbours[id])
		if err != nil {
			return nil, err
		}
		s.Rounds = max(s.Rounds, node.Rounds)
		for part, p := range node.Parts {
			s.addPart(part, p.Measures, l.LowerBound)
		}
		for index, count := range node.Counts {
			if count > 0 && !seen[index] {
				seen[index] = true
				s.NeverSharedByAny--
			}
		}
		if err := visit(node); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// tally measures one node in a single pass. For each index it keeps only a count, and the last round that held it.
// That gives the gap when the index comes again, and a gap of 0 means that the round before held it too.
func (l *Logs) tally(ctx context.Context, id int, neighbours []overlap) (*Node, error) {
	node := &Node{ID: id, Table: l.newTable(), Counts: make([]int32, l.Length)}
	parts := make([]Measures, len(l.Parts))
	last := make([]int32, l.Length) // counted in logged rounds, from 1
	previous := -1                  // the number of the round before, as a node that was away skips some
	err := l.EachRound(id, func(round int, indices []int32) error {
		node.Rounds++
		l.split(indices, func(part int, indices []int32) {
			m := &parts[part]
			again := overlap{sent: int64(len(indices))}
			for _, index := range indices {
				gap := node.Rounds - 1 - int(last[index])
				m.LongestGap = max(m.LongestGap, gap)
				if gap == 0 {
					again.common++
				}
				node.Counts[index]++
				last[index] = int32(node.Rounds)
			}
			m.Sent += again.sent
			if round == previous+1 {
				m.rounds.add(again)
			}
		})
		previous = round
		return context.Cause(ctx)
	})
	if err != nil {
		return nil, err
	}
	// The lower bound asks for each index so many times. The addend keeps rounding from losing one.
	due := int32(math.Floor(l.LowerBound*float64(node.Rounds) + 1e-9))
	for part, p := range node.Parts {
		m := parts[part]
		m.chances = int64(p.Size) * int64(node.Rounds)
		// A gap may still be open at the end of the log.
		m.LongestGap = max(m.LongestGap, node.Rounds-int(slices.Min(last[p.Offset:][:p.Size])))
		for _, count := range node.Counts[p.Offset:][:p.Size] {
			if count == 0 {
				m.NeverShared++
			}
			if count < due {
				m.BelowBound++
			}
		}
		if neighbours != nil {
			m.neighbours = neighbours[part]
		}
		node.addPart(part, m, l.LowerBound)
	}
	return node, nil
}
