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
		return nil, fmt.Errorf("%d training samples cannot be divided among %d nodes: each needs at least one", s.Len(), o.Nodes)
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

// cut divides a list into runs of near-equal length.
func cut(list []int, parts int) [][]int {
	runs := make([][]int, parts)
	for i := range runs {
		runs[i] = slices.Clip(list[i*len(list)/parts : (i+1)*len(list)/parts])
	}
	return runs
}

func (s *Set) shards(r *rand.Rand, o PartitionOptions) ([][]int, error) {
	if most := s.Len() / o.Nodes; o.Shards < 1 || o.Shards > most {
		return nil, fmt.Errorf("%d training samples cannot make %d shards for each of %d nodes: set data.shards from 1 to %d",
			s.Len(), o.Shards, o.Nodes, most)
	}
	sorted := flat.Indices(s.Len())
	slices.SortStableFunc(sorted, func(a, b int) int { return cmp.Compare(s.labels[a], s.labels[b]) })
	runs, parts := cut(sorted, o.Nodes*o.Shards), make([][]int, o.Nodes)
	for i, run := range r.Perm(len(runs)) {
		parts[i/o.Shards] = append(parts[i/o.Shards], runs[run]...)
	}
	return parts, nil
}

// natural deals whole users at random, as near the same number to each node as can be.
func (s *Set) natural(r *rand.Rand, nodes int) ([][]int, error) {
	if s.users == nil {
		return nil, errors.New("the natural partition needs user ids, and this data has none; set data.user to a table's column of them, or use LEAF JSON")
	}
	users := int(slices.Max(s.users)) + 1
	if users < nodes {
		return nil, fmt.Errorf("the training samples have %d users, too few for %d nodes; set nodes to %[1]d or fewer", users, nodes)
	}
	turn, parts := r.Perm(users), make([][]int, nodes)
	for i, user := range s.users {
		parts[turn[user]%nodes] = append(parts[turn[user]%nodes], i)
	}
	return parts, nil
}

func (s *Set) dirichlet(r *rand.Rand, o PartitionOptions) ([][]int, error) {
	if !(o.Alpha >= 1e-100 && o.Alpha <= 1e100) {
		return nil, fmt.Errorf("a Dirichlet alpha of %v is out of range: it must be above 0; 0.1 is very uneven and 100 is nearly iid", o.Alpha)
	}
	classes := make([][]int, slices.Max(s.labels)+1)
	for _, i := range r.Perm(s.Len()) {
		classes[s.labels[i]] = append(classes[s.labels[i]], i)
	}
	parts, logs := make([][]int, o.Nodes), make([]float64, o.Nodes)
	for _, members := range classes {
		// Gamma(α) is Gamma(α+1)·U^(1/α). In logarithms, a tiny α does not underflow to all zeros.
		for i := range logs {
			logs[i] = math.Log(distuv.Gamma{Alpha: o.Alpha + 1, Beta: 1, Src: r}.Rand()) + math.Log1p(-r.Float64())/o.Alpha
		}
		floats.AddConst(-floats.Max(logs), logs)
		total, share, dealt := floats.LogSumExp(logs), 0.0, 0
		for i := range parts {
			share += math.Exp(logs[i] - total)
			upTo := min(len(members), int(math.Round(share*float64(len(members)))))
			parts[i], dealt = append(parts[i], members[dealt:upTo]...), upTo
		}
	}
	topUp(parts, max(1, min(o.MinSize, s.Len()/o.Nodes)))
	return parts, nil
}

// topUp moves samples from the largest parts to those below size. There are enough for all.
func topUp(parts [][]int, size int) {
	for i := range parts {
		for len(parts[i]) < size {
			largest := 0
			for j := range parts {
				if len(parts[j]) > len(parts[largest]) {
					largest = j
				}
			}
			keep := max(size, len(parts[largest])-(size-len(parts[i])))
			parts[i], parts[largest] = append(parts[i], parts[largest][keep:]...), parts[largest][:keep]
		}
	}
}
