package graph

import (
	"math/rand/v2"
	"runtime"
)

// edgeSet is a list of edges that can tell whether it holds one. Shuffling a large graph looks it up
// at random some hundred million times, so it is laid out to miss the processor's cache as little as it can.
type edgeSet struct {
	nodes    int
	directed bool
	list     [][2]int32
	keys     keySet
}

func newEdgeSet(nodes int, edges [][2]int, directed bool) *edgeSet {
	s := &edgeSet{nodes: nodes, directed: directed, list: make([][2]int32, len(edges))}
	s.keys = newKeySet(nodes, len(edges))
	for i, e := range edges {
		s.list[i] = [2]int32{int32(e[0]), int32(e[1])}
		s.keys.add(s.key(s.list[i][0], s.list[i][1]))
	}
	return s
}

func (s *edgeSet) edges() [][2]int {
	edges := make([][2]int, len(s.list))
	for i, e := range s.list {
		edges[i] = [2]int{int(e[0]), int(e[1])}
	}
	return edges
}

// key numbers the pair of a and b. It is below nodes², and 0 only if both are 0, which is no edge.
func (s *edgeSet) key(a, b int32) uint64 {
	if s.directed {
		return uint64(a)*uint64(s.nodes) + uint64(b)
	}
	return uint64(min(a, b))*uint64(s.nodes) + uint64(max(a, b))
}

// free reports whether an edge a–b could be added.
func (s *edgeSet) free(a, b int32) bool { return a != b && !s.keys.has(s.key(a, b)) }

// replace turns edge i into a–b, which must be free.
func (s *edgeSet) replace(i int, a, b int32) {
	s.keys.remove(s.key(s.list[i][0], s.list[i][1]))
	s.keys.add(s.key(a, b))
	s.list[i] = [2]int32{a, b}
}

// pick draws edges until one starts at a wanted node, and returns its index. There must be such an edge.
func (s *edgeSet) pick(r *rand.Rand, wanted func(node int32) bool) int {
	for {
		i := r.IntN(len(s.list))
		if wanted(s.list[i][0]) {
			return i
		}
	}
}

// swap is the exchange of an end of edge i with one of edge j. No degree changes.
type swap struct {
	i, j int
	end  int // of edge j, 0 or 1: the one that is joined to the start of edge i
}

// ends returns the edges a–b and c–d, which the swap would turn into a–c and b–d.
func (s *edgeSet) ends(w swap) (a, b, c, d int32) {
	return s.list[w.i][0], s.list[w.i][1], s.list[w.j][w.end], s.list[w.j][1-w.end]
}

// try makes a swap, if that repeats no edge.
func (s *edgeSet) try(w swap) {
	if s.directed {
		s.swapReceivers(w.i, w.j)
		return
	}
	a, b, c, d := s.ends(w)
	if s.free(a, c) && s.free(b, d) {
		s.replace(w.i, a, c)
		s.replace(w.j, b, d)
	}
}

// swapReceivers turns a→b and c→d into a→d and c→b, if that repeats no edge.
func (s *edgeSet) swapReceivers(i, j int) {
	a, b := s.list[i][0], s.list[i][1]
	c, d := s.list[j][0], s.list[j][1]
	if s.free(a, d) && s.free(c, b) {
		s.replace(i, a, d)
		s.replace(j, c, b)
	}
}

// shuffle tries random swaps. The draws do not depend on the graph, so a batch can be drawn
// ahead and its memory fetched all at once, with the same result as one swap at a time.
func (s *edgeSet) shuffle(r *rand.Rand, tries int) {
	var batch [64]swap
	for ; tries > 0; tries -= len(batch) {
		swaps := batch[:min(tries, len(batch))]
		for k := range swaps {
			swaps[k] = swap{i: r.IntN(len(s.list)), j: r.IntN(len(s.list)), end: r.IntN(2)}
		}
		s.prefetch(swaps)
		for _, w := range swaps {
			s.try(w)
		}
	}
}

// prefetch reads what the swaps will need. No read waits for another of its loop, so their cache misses overlap.
func (s *edgeSet) prefetch(swaps []swap) {
	var sum uint64
	for _, w := range swaps {
		sum += uint64(s.list[w.i][0] + s.list[w.j][0])
	}
	if table, isTable := s.keys.(hashSet); isTable { // a bitSet is small enough to stay near
		for _, w := range swaps {
			a, b, c, d := s.ends(w)
			sum += table[table.home(s.key(a, b))] + table[table.home(s.key(c, d))]
			sum += table[table.home(s.key(a, c))] + table[table.home(s.key(b, d))]
		}
	}
	runtime.KeepAlive(sum) // or the compiler drops the reads
}
