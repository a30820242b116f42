package ops

import "github.com/starling-learn/starling/internal/kernel"

// maxGroups bounds the partial sums that are kept, and with them the cores that a layer of few channels can use.
const maxGroups = 16

// partialSums holds a weight gradient as packed filters, once for each group of a batch. A core then sums over the
// images that it has in its cache. The groups decide the rounding, so they go by the shapes and never by the cores.
type partialSums struct {
	filters
	split  *splitter
	groups func(rows int) int // which never falls as the rows rise
	sums   *buffer
	add    job
}

func newPartialSums(p *Program, f filters, groups func(rows int) int) *partialSums {
	s := &partialSums{filters: f, split: p.split, groups: groups}
	s.sums = p.reserve(firstScratch, groups(p.maxRows)*f.columns.count()*f.packedSize(f.terms))
	s.add = s.addPanel
	return s
}

// countGroups returns the largest power of two up to the limit and maxGroups, as most numbers of cores divide that.
func countGroups(limit int) int {
	groups := 1
	for 2*groups <= min(limit, maxGroups) {
		groups *= 2
	}
	return groups
}

// of returns one group's sum for a panel.
func (s *partialSums) of(group, panel int) []float32 {
	size := s.packedSize(s.terms)
	return s.sums.data[(group*s.columns.count()+panel)*size:][:size]
}

// total adds the groups' sums in order, and unpacks the result into the output.
func (s *partialSums) total(o operands) {
	s.split.run(s.add, o, s.columns.count(), floatCost*s.groups(o.rows)*s.size())
}

func (s *partialSums) addPanel(p piece) {
	total := s.of(0, p.index)
	for group := 1; group < s.groups(p.rows); group++ {
		kernel.Add(total, total, s.of(group, p.index))
	}
	s.unpack(p.out, total, p.index, upTo(s.terms))
}
