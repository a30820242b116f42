package graph

import (
	"fmt"
	"slices"
)

// This file builds the Base-(k+1) graph of Takezawa, Sato, Bao, Niwa and Yamada, "Beyond Exponential Graph:
// Communication-Efficient Topologies for Decentralized Learning via Finite-time Convergence" (2023).
// It has the paper's three layers: the hyper-hypercube, the simple base graph, and the base graph.

// span is a set of nodes whose ids are evenly spaced.
type span struct{ first, count, stride int }

func (s span) node(i int) int { return s.first + i*s.stride }

// part returns count of the nodes, from the one at an index on.
func (s span) part(from, count int) span { return span{s.node(from), count, s.stride} }

// baseBuilder collects the edges of each round.
type baseBuilder struct {
	radix  int // k + 1: the most nodes that can average with each other in a round
	rounds []weightedEdges
	edges  int // in all rounds; once it is over the limit, no more are added
}

// base writes n as a product p·q, in which p has all the prime factors up to k + 1. Blocks of q nodes find their
// means first, and then the p blocks average, which is quick. It uses one block of n if that takes fewer rounds.
func base(n, k int) ([]*Graph, error) {
	b := &baseBuilder{radix: k + 1}
	ofBlocks, q := b.factor(n)
	p := n / q
	if p == 1 || q == 1 || b.simpleLength(n) < b.simpleLength(q)+len(ofBlocks) {
		b.rounds = make([]weightedEdges, b.simpleLength(n))
		b.simple(span{0, n, 1})
	} else {
		first := b.simpleLength(q)
		b.rounds = make([]weightedEdges, first+len(ofBlocks))
		for block := range p {
			b.simple(span{block * q, q, 1})
		}
		for place := range q {
			b.hypercube(span{place, p, q}, first, len(b.rounds))
		}
	}
	if b.full() {
		return nil, fmt.Errorf("a base graph of degree %d on %d nodes is over the limit of %d edges in a cycle; "+
			"lower the degree", k, n, maxEdges)
	}
	graphs := make([]*Graph, len(b.rounds))
	for t := range graphs {
		graphs[t] = b.rounds[t].graph(n)
	}
	return graphs, nil
}

// factor divides n by numbers up to the radix, as large as they come. It returns them in rising order, and the rest.
func (b *baseBuilder) factor(n int) (factors []int, rest int) {
	for divisor := min(b.radix, n); divisor > 1; divisor-- {
		for n%divisor == 0 {
			factors = append(factors, divisor)
			n /= divisor
		}
	}
	slices.Reverse(factors)
	return factors, n
}

// hypercube has some nodes average from the round first up to end. Their number must have no rest in factor.
//
// It numbers them with one digit for each factor. In each round, those that differ only in that round's digit
// take their plain mean. So once every digit has had its turn, all have the mean, and the turns start again.
func (b *baseBuilder) hypercube(nodes span, first, end int) {
	factors, _ := b.factor(nodes.count)
	for t := first; t < end && len(factors) > 0; t++ {
		digit := (t - first) % len(factors)
		place := 1
		for _, factor := range factors[:digit] {
			place *= factor
		}
		for i := range nodes.count {
			if i/place%factors[digit] == 0 {
				b.clique(t, listed(span{nodes.node(i), factors[digit], place * nodes.stride}))
			}
		}
	}
}

// term is one digit of a number of nodes, written in the radix. It stands for parts × size nodes.
type term struct {
	parts int // the digit, from 1 to k
	size  int // the radix to the power of the digit's place
	place int
}

// terms returns the digits of n that are not zero, the highest first.
func (b *baseBuilder) terms(n int) []term {
	var terms []term
	size := 1
	for place := 0; size <= n; place++ {
		if digit := n / size % b.radix; digit > 0 {
			terms = append(terms, term{digit, size, place})
		}
		size *= b.radix
	}
	slices.Reverse(terms)
	return terms
}

// simpleLength returns how many rounds simple takes for n nodes. A lone node has one, without edges.
func (b *baseBuilder) simpleLength(n int) int {
	if factors, rest := b.factor(n); rest == 1 {
		return max(1, len(factors))
	}
	highest := b.terms(n)[0]
	factors, _ := b.factor(highest.parts * highest.size)
	return len(factors) + 1 + highest.place
}

// simple has any number of nodes find their mean, from round 0 on.
//
// It splits them into a group for each term of their number, and every group first finds its own mean. Then, a
// round each and the largest first, a group trades with all the smaller ones, by just so much that each of its
// parts has the mean of all nodes on average. From then on each part averages by itself.
func (b *baseBuilder) simple(nodes span) {
	end := b.simpleLength(nodes.count)
	if _, rest := b.factor(nodes.count); rest == 1 {
		b.hypercube(nodes, 0, end)
		return
	}
	terms := b.terms(nodes.count)
	firstTrade := end - 1 - terms[0].place
	for i, term := range terms {
		group := nodes.part(0, term.parts*term.size)
		smaller := nodes.part(group.count, nodes.count-group.count)
		b.hypercube(group, 0, firstTrade)
		free := firstTrade + i // the first round in which no larger group needs it
		if smaller.count > 0 {
			b.trade(free, group, term, smaller, terms[i+1:])
			free++
		}
		if term.size == 1 { // its parts are single nodes, so it averages as a whole
			b.hypercube(group, free, end)
		}
		for part := range term.parts {
			b.hypercube(group.part(part*term.size, term.size), free, end)
		}
		nodes = smaller
	}
}

// trade links each node of the smaller groups to one node in each part of a group, in round t. A part always has
// enough nodes, as the lower digits of a number add up to less than one unit of a higher one.
func (b *baseBuilder) trade(t int, group span, own term, smaller span, theirs []term) {
	weight := float64(own.size) / float64(group.count+smaller.count)
	unlinked := own.size // in each part; partners are taken from its end, for the smallest group first
	end := smaller.count
	for _, term := range slices.Backward(theirs) {
		count := term.parts * term.size
		end -= count
		for _, node := range listed(smaller.part(end, count)) {
			unlinked--
			for part := range own.parts {
				b.link(t, node, group.node(part*own.size+unlinked), weight)
			}
		}
	}
	// The mean does not need these edges. The paper adds them since the nodes train, and so drift apart, meanwhile.
	var idle []int
	for part := range own.parts {
		idle = append(idle, listed(group.part(part*own.size, unlinked))...)
	}
	for nodes := range slices.Chunk(idle, b.radix) {
		b.clique(t, nodes)
	}
}

func listed(s span) []int {
	nodes := make([]int, s.count)
	for i := range nodes {
		nodes[i] = s.node(i)
	}
	return nodes
}

// clique has some nodes take their plain mean in round t.
func (b *baseBuilder) clique(t int, nodes []int) {
	for i := 0; i < len(nodes) && !b.full(); i++ {
		for _, other := range nodes[:i] {
			b.link(t, nodes[i], other, 1/float64(len(nodes)))
		}
	}
}

func (b *baseBuilder) link(t, i, j int, weight float64) {
	if b.full() {
		return
	}
	b.edges++
	round := &b.rounds[t]
	round.edges = append(round.edges, [2]int{i, j})
	round.weights = append(round.weights, weight)
}

func (b *baseBuilder) full() bool { return b.edges > maxEdges }
