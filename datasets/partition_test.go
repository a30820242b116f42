package datasets

import (
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

func labelledSet(samples, classes int) *Set {
	s := new(Set)
	for i := range samples {
		s.labels = append(s.labels, int32(i%classes))
	}
	return s
}

func TestPartitionsCoverEverySampleOnce(t *testing.T) {
	for _, size := range [][2]int{{200, 100}, {7, 7}, {1003, 16}, {50, 1}} {
		s := labelledSet(size[0], 10)
		for _, o := range []PartitionOptions{
			{Kind: "iid"}, {Kind: "contiguous"}, {Kind: "shards", Shards: min(3, size[0]/size[1])},
			{Kind: "dirichlet", Alpha: 1e-6}, {Kind: "dirichlet", Alpha: 0.01},
			{Kind: "dirichlet", Alpha: 0.5}, {Kind: "dirichlet", Alpha: 1e6},
			{Kind: "kshard", Shards: min(3, size[0]/size[1])},
		} {
			for o.Seed = 0; o.Seed < 20; o.Seed++ {
				o.Nodes, o.MinSize = size[1], 16
				parts, err := s.Partition(o)
				dealt := slices.Sorted(slices.Values(slices.Concat(parts...)))
				if err != nil || len(parts) != o.Nodes || !slices.Equal(dealt, flat.Indices(s.Len())) {
					t.Fatalf("%+v of %d samples: %v, %v", o, s.Len(), parts, err)
				}
				for _, part := range parts {
					if len(part) < min(16, s.Len()/o.Nodes) {
						t.Fatalf("%+v of %d samples: a node has %d", o, s.Len(), len(part))
					}
				}
			}
		}
	}
}

func TestSkew(t *testing.T) {
	s := labelledSet(8000, 10)
	for _, c := range []struct {
		PartitionOptions
		least, most float64 // the mean share of a node's commonest class
	}{
		{PartitionOptions{Kind: "iid"}, 0.1, 0.15},
		{PartitionOptions{Kind: "shards", Shards: 1}, 1, 1},
		{PartitionOptions{Kind: "shards", Shards: 2}, 0.5, 0.7},
		{PartitionOptions{Kind: "dirichlet", Alpha: 1e6}, 0.1, 0.105},
		{PartitionOptions{Kind: "dirichlet", Alpha: 0.1}, 0.45, 0.85},
	} {
		c.Nodes = 20
		parts, err := s.Partition(c.PartitionOptions)
		share := 0.0
		for _, part := range parts {
			counts := make([]int, 10)
			for _, i := range part {
				counts[s.Label(i)]++
			}
			share += float64(slices.Max(counts)) / float64(len(part))
		}
		share /= 20
		if err != nil || share < c.least-1e-9 || share > c.most {
			t.Errorf("%+v: share %v, error %v", c, share, err)
		}
	}
}

func TestImpossiblePartitionsAreRefused(t *testing.T) {
	for want, o := range map[string]PartitionOptions{
		"among 201 nodes":         {Kind: "iid", Nodes: 201},
		"data.shards from 1 to 2": {Kind: "shards", Nodes: 100, Shards: 3},
		"must be above 0":         {Kind: "dirichlet", Nodes: 4},
	} {
		if _, err := labelledSet(200, 10).Partition(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: error %v, want %q", o, err, want)
		}
	}
}

func TestLabelsAloneCanBePartitioned(t *testing.T) {
	labels := []int32{1, 0, 2, 1, 0, 2}
	parts, err := Partition(labels, PartitionOptions{Kind: "natural", Nodes: 3})
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if len(part) != 2 || labels[part[0]] != labels[part[1]] {
			t.Errorf("the users are divided as %v", parts)
		}
	}
	if _, err := Partition([]int32{0, -1}, PartitionOptions{Kind: "dirichlet", Nodes: 1, Alpha: 1}); err == nil {
		t.Error("a negative label was accepted")
	}
}
