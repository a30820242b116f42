package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// PartitionOptions says how to divide a set among nodes.
type PartitionOptions struct {
	// Kind is iid, contiguous, shards, dirichlet or natural, which keeps each user's samples together.
	Kind  string
	Nodes int
	// Shards is how many runs of the label-sorted samples each node gets, under shards.
	Shards int
	// Alpha is the concentration under dirichlet. The smaller it is, the fewer nodes share a class.
	Alpha float64
	// MinSize is what dirichlet tops small nodes up to, as far as the samples go.
	MinSize int
	Seed    int64
}

// Partition returns the indices of each node's samples. Every sample goes to exactly
// one node, and no node is left empty.
func (s *Set) Partition(o PartitionOptions) ([][]int, error) {
	if o.Nodes < 1 || o.Nodes > s.Len() {
		return nil, fmt.Errorf("%d training samples cannot be divided among %d nodes: each needs at least one",
			s.Len(), o.Nodes)
	}
	r := rng.New(o.Seed, "partition")
	switch o.Kind {
	case "contiguous":
		return cut(flat.Indices(s.Len()), o.Nodes), nil
	case "iid":
		return cut(r.Perm(s.Len()), o.Nodes), nil
	case "shards":
		return s.shards(r, o)
	case "dirichlet":
		return s.dirichlet(r, o)
	case "natural":
		return s.natural(r, o.Nodes)
	}
	return nil, suggest.Unknown("partition", o.Kind, []string{"iid", "contiguous", "shards", "dirichlet", "natural"})
}

// Partition is Set.Partition for samples that are held elsewhere, given a label for each. Labels are numbered
// from 0 without gaps. The natural partition takes them for users.
func Partition(labels []int32, o PartitionOptions) ([][]int, error) {
	if i := slices.IndexFunc(labels, func(label int32) bool { return label < 0 || int(label) >= len(labels) }); i >= 0 {
		return nil, fmt.Errorf("sample %d has the label %d; number the labels from 0, without gaps", i, labels[i])
	}
	return (&Set{labels: labels, users: labels}).Partition(o)
}

// cut divides a list into runs of near-equal length.
func cut(list []int, parts int) [][]int {
	runs := make([][]int, parts)
	for i := range runs {
		runs[i] = slices.Clip(list[i*len(list)/parts : (i+1)*len(list)/parts])
	}
	return runs
}

// shards sorts the samples by label, cuts them into runs, and deals the runs at random, as in the FedAvg paper.
// A run holds few classes, so a node sees few.
func (s *Set) shards(r *rand.Rand, o PartitionOptions) ([][]int, error) {
	if most := s.Len() / o.Nodes; o.Shards < 1 || o.Shards > most {
		return nil, fmt.Errorf("%d training samples cannot make %d shards for each of %d nodes: "+
			"set data.shards from 1 to %d",
			s.Len(), o.Shards, o.Nodes, most)
	}
	sorted := flat.Indices(s.Len())
	slices.SortStableFunc(sorted, func(a, b int) int { return cmp.Compare(s.labels[a], s.labels[b]) })
	runs := cut(sorted, o.Nodes*o.Shards)
	parts := make([][]int, o.Nodes)
	for i, run := range r.Perm(len(runs)) {
		node := i / o.Shards
		parts[node] = append(parts[node], runs[run]...)
	}
	return parts, nil
}

// natural deals whole users at random, as near the same number to each node as can be.
func (s *Set) natural(r *rand.Rand, nodes int) ([][]int, error) {
	if s.users == nil {
		return nil, errors.New("the natural partition needs user ids, and this data has none; " +
			"set data.user to a table's column of them, or use LEAF JSON")
	}
	users := int(slices.Max(s.users)) + 1
	if users < nodes {
		return nil, fmt.Errorf("the training samples have %d users, too few for %d nodes; set nodes to %[1]d or fewer",
			users, nodes)
	}
	turn := r.Perm(users)
	parts := make([][]int, nodes)
	for i, user := range s.users {
		node := turn[user] % nodes
		parts[node] = append(parts[node], i)
	}
	return parts, nil
}

// dirichlet divides each class among the nodes by shares that are drawn from a symmetric Dirichlet distribution.
func (s *Set) dirichlet(r *rand.Rand, o PartitionOptions) ([][]int, error) {
	if !(o.Alpha >= 1e-100 && o.Alpha <= 1e100) {
		return nil, fmt.Errorf("a Dirichlet alpha of %v is out of range: it must be above 0; "+
			"0.1 is very uneven and 100 is nearly iid", o.Alpha)
	}
	classes := make([][]int, slices.Max(s.labels)+1)
	for _, i := range r.Perm(s.Len()) {
		classes[s.labels[i]] = append(classes[s.labels[i]], i)
	}
	parts := make([][]int, o.Nodes)
	shares := make([]float64, o.Nodes)
	for _, members := range classes {
		drawShares(shares, r, o.Alpha)
		// The running total is rounded, and not each share, so that the counts add up to the class.
		total := 0.0
		dealt := 0
		for node, share := range shares {
			total += share
			upTo := min(len(members), int(math.Round(total*float64(len(members)))))
			parts[node] = append(parts[node], members[dealt:upTo]...)
			dealt = upTo
		}
	}
	topUp(parts, max(1, min(o.MinSize, s.Len()/o.Nodes)))
	return parts, nil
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
