package datasets

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

// dirichlet divides each class among the nodes by shares that are drawn from a symmetric Dirichlet distribution.
// With o.Balance it is decentralizepy's split, in which every node should have as many samples as there are classes.
func (s *Set) dirichlet(r *rand.Rand, o PartitionOptions) ([][]int, error) {
	if err := checkAlpha(o.Alpha); err != nil {
		return nil, err
	}
	classes := s.byClass(r.Perm(s.Len()))
	split := dirichletSplit{nodes: o.Nodes, alpha: o.Alpha, balance: o.Balance, tries: 1}
	if o.Balance {
		split.least = min(len(classes), s.Len()/o.Nodes)
		split.tries = triesFor(len(classes), o.Nodes)
	}
	parts := split.deal(r, classes)
	topUp(parts, max(1, min(o.MinSize, s.Len()/o.Nodes)))
	if o.Balance {
		// A node that does not shuffle its batches would otherwise meet one class after another.
		for _, part := range parts {
			r.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
		}
	}
	return parts, nil
}

// dirichletGroup is how many nodes share one draw of dirichletEqual.
const dirichletGroup = 10

// dirichletEqual is the split of the papers on quasi-global momentum and update tracking. Each group of ten nodes
// gets its share of the shuffled samples, and makes a balanced split of them in which no part has under half an even
// share. The parts are then laid end to end and cut into equal lengths, so a node may get the end of another's part.
func (s *Set) dirichletEqual(r *rand.Rand, o PartitionOptions) ([][]int, error) {
	if err := checkAlpha(o.Alpha); err != nil {
		return nil, err
	}
	shuffled := r.Perm(s.Len())
	joined := make([]int, 0, s.Len())
	for first := 0; first < o.Nodes; first += dirichletGroup {
		nodes := min(dirichletGroup, o.Nodes-first)
		samples := shuffled[first*s.Len()/o.Nodes : (first+nodes)*s.Len()/o.Nodes]
		classes := s.byClass(samples)
		split := dirichletSplit{
			nodes: nodes, alpha: o.Alpha, balance: true,
			least: len(samples) / (2 * nodes), tries: triesFor(len(classes), o.Nodes),
		}
		joined = append(joined, slices.Concat(split.deal(r, classes)...)...)
	}
	return cut(joined, o.Nodes), nil
}

func checkAlpha(alpha float64) error {
	if !(alpha >= 1e-100 && alpha <= 1e100) {
		return fmt.Errorf("a Dirichlet alpha of %v is out of range: it must be above 0; "+
			"0.1 is very uneven and 100 is nearly iid", alpha)
	}
	return nil
}

// byClass returns the samples of each class, in the order that they are given in.
func (s *Set) byClass(samples []int) [][]int {
	var classes [][]int
	for _, i := range samples {
		label := int(s.labels[i])
		for len(classes) <= label {
			classes = append(classes, nil)
		}
		classes[label] = append(classes[label], i)
	}
	return classes
}

// triesFor bounds the draws of a split, since there may be none that passes: with a tiny α, two classes cannot fill
// ten nodes. A try draws a number for each class and node, and all tries together draw a few million at most.
func triesFor(classes, nodes int) int {
	const mostTries, mostNumbers = 2000, 4_000_000
	return max(1, min(mostTries, mostNumbers/classes/nodes))
}

// dirichletSplit is a way to divide classes among nodes.
type dirichletSplit struct {
	nodes   int
	alpha   float64
	balance bool // a node that holds an even share of the samples gets no further class
	least   int  // the split is drawn again while a node has fewer samples
	tries   int  // after this many draws, the one whose smallest part is largest is taken
}

// deal returns each node's samples, one class after another.
func (d dirichletSplit) deal(r *rand.Rand, classes [][]int) [][]int {
	best, smallest := d.draw(r, classes)
	for try := 1; try < d.tries && smallest < d.least; try++ {
		if portions, size := d.draw(r, classes); size > smallest {
			best = portions
			smallest = size
		}
	}
	parts := make([][]int, d.nodes)
	for _, p := range best {
		parts[p.node] = append(parts[p.node], p.samples...)
	}
	return parts
}

// portion is what one node gets of one class.
type portion struct {
	node    int
	samples []int
}

// draw divides every class once. It also returns the fewest samples that any node got.
func (d dirichletSplit) draw(r *rand.Rand, classes [][]int) (portions []portion, smallest int) {
	samples := 0
	for _, members := range classes {
		samples += len(members)
	}
	sizes := make([]int, d.nodes)
	open := flat.Indices(d.nodes)
	shares := make([]float64, d.nodes)
	for _, members := range classes {
		// The open nodes' shares, scaled to sum to 1, are Dirichlet(α) again, so only they need drawing.
		// One is always open, since samples are left: the last class is not empty.
		shares = shares[:len(open)]
		drawShares(shares, r, d.alpha)
		// The running total is rounded, and not each share, so that the counts add up to the class.
		total := 0.0
		dealt := 0
		for i, node := range open {
			total += shares[i]
			upTo := min(len(members), int(math.Round(total*float64(len(members)))))
			if upTo > dealt {
				portions = append(portions, portion{node, members[dealt:upTo]})
			}
			sizes[node] += upTo - dealt
			dealt = upTo
		}
		if d.balance {
			open = slices.DeleteFunc(open, func(node int) bool { return sizes[node]*d.nodes >= samples })
		}
	}
	return portions, slices.Min(sizes)
}

// drawShares draws from Dirichlet(α): independent Gamma(α) draws, divided by their sum.
// Gamma(α) is Gamma(α+1)·U^(1/α). In logarithms, a tiny α does not underflow to all zeros.
func drawShares(dst []float64, r *rand.Rand, alpha float64) {
	gamma := distuv.Gamma{Alpha: alpha + 1, Beta: 1, Src: r}
	for i := range dst {
		logGamma := math.Log(gamma.Rand())
		logUniform := math.Log1p(-r.Float64())
		dst[i] = logGamma + logUniform/alpha
	}
	floats.AddConst(-floats.Max(dst), dst)
	logSum := floats.LogSumExp(dst)
	for i := range dst {
		dst[i] = math.Exp(dst[i] - logSum)
	}
}

// topUp moves samples from the largest parts to those below size. There are enough for all,
// so while one part is below size the largest is above it, and every step moves at least one.
func topUp(parts [][]int, size int) {
	for i := range parts {
		for len(parts[i]) < size {
			largest := 0
			for j := range parts {
				if len(parts[j]) > len(parts[largest]) {
					largest = j
				}
			}
			lacking := size - len(parts[i])
			keep := max(size, len(parts[largest])-lacking)
			parts[i] = append(parts[i], parts[largest][keep:]...)
			parts[largest] = parts[largest][:keep]
		}
	}
}
