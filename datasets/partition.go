package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// PartitionOptions says how to divide a set among nodes.
type PartitionOptions struct {
	// Kind is iid, contiguous, shards, kshard, dirichlet, dirichlet-equal or natural, which keeps each user's
	// samples together.
	Kind  string
	Nodes int
	// Shards is how many runs of the label-sorted samples each node gets, under shards and kshard.
	Shards int
	// Alpha is the concentration of the Dirichlet kinds. The smaller it is, the fewer nodes share a class.
	Alpha float64
	// Balance makes dirichlet give no further class to a node that already holds an even share of the samples.
	Balance bool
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
	case "kshard":
		return s.kshard(r, o)
	case "dirichlet":
		return s.dirichlet(r, o)
	case "dirichlet-equal":
		return s.dirichletEqual(r, o)
	case "natural":
		return s.natural(r, o.Nodes)
	}
	return nil, suggest.Unknown("partition", o.Kind,
		[]string{"iid", "contiguous", "shards", "kshard", "dirichlet", "dirichlet-equal", "natural"})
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

// sortedForShards returns the samples in the order of their labels, if they are enough for every shard to have one.
func (s *Set) sortedForShards(o PartitionOptions) ([]int, error) {
	if most := s.Len() / o.Nodes; o.Shards < 1 || o.Shards > most {
		return nil, fmt.Errorf("%d training samples cannot make %d shards for each of %d nodes: "+
			"set data.shards from 1 to %d",
			s.Len(), o.Shards, o.Nodes, most)
	}
	sorted := flat.Indices(s.Len())
	slices.SortStableFunc(sorted, func(a, b int) int { return cmp.Compare(s.labels[a], s.labels[b]) })
	return sorted, nil
}

// shards sorts the samples by label, cuts them into runs, and deals the runs at random, as in the FedAvg paper.
// A run holds few classes, so a node sees few.
func (s *Set) shards(r *rand.Rand, o PartitionOptions) ([][]int, error) {
	sorted, err := s.sortedForShards(o)
	if err != nil {
		return nil, err
	}
	runs := cut(sorted, o.Nodes*o.Shards)
	parts := make([][]int, o.Nodes)
	for i, run := range r.Perm(len(runs)) {
		node := i / o.Shards
		parts[node] = append(parts[node], runs[run]...)
	}
	return parts, nil
}

// kshard is decentralizepy's form of shards. The sorted samples form a circle, and each run is cut from a random
// place in what is left of it. Later runs span the gaps of earlier ones, so their nodes see more classes.
func (s *Set) kshard(r *rand.Rand, o PartitionOptions) ([][]int, error) {
	left, err := s.sortedForShards(o)
	if err != nil {
		return nil, err
	}
	runs := o.Nodes * o.Shards
	parts := make([][]int, o.Nodes)
	for run := range runs {
		length := (run+1)*s.Len()/runs - run*s.Len()/runs
		start := r.IntN(len(left))
		end := min(start+length, len(left))
		wrapped := length - (end - start)
		node := run / o.Shards
		parts[node] = append(parts[node], left[start:end]...)
		parts[node] = append(parts[node], left[:wrapped]...)
		left = slices.Delete(left, start, end)[wrapped:]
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
