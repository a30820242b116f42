package datasets

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

// skew holds the share of a node's commonest class, its classes of 5% or more, and the spread of the nodes' sizes.
type skew [3]float64

// meanSkew averages over seeds the skew of 3,200 samples of 10 classes on 16 nodes.
func meanSkew(t *testing.T, o PartitionOptions, seeds int) (mean skew) {
	s := labelledSet(3200, 10)
	o.Nodes = 16
	for seed := range seeds {
		o.Seed = int64(seed)
		parts, err := s.Partition(o)
		if err != nil {
			t.Fatal(err)
		}
		var sizes []float64
		for _, part := range parts {
			counts := make([]int, 10)
			for _, i := range part {
				counts[s.Label(i)]++
			}
			mean[0] += float64(slices.Max(counts)) / float64(len(part)*o.Nodes*seeds)
			common := slices.DeleteFunc(counts, func(count int) bool { return 20*count < len(part) })
			mean[1] += float64(len(common)) / float64(o.Nodes*seeds)
			sizes = append(sizes, float64(len(part)))
		}
		size, deviation := stat.PopMeanStdDev(sizes, nil)
		mean[2] += deviation / size / float64(seeds)
	}
	return mean
}

// The means and deviations are those of 300 seeds of the original code, from bench/torch/golden_partitions.py.
func TestSplitsAreAsSkewedAsTheirOriginals(t *testing.T) {
	const seeds = 50
	for _, c := range []struct {
		PartitionOptions
		mean, deviation skew
	}{
		{PartitionOptions{Kind: "kshard", Shards: 2}, skew{0.5063, 2.9698, 0}, skew{0.0283, 0.1756, 0}},
		{PartitionOptions{Kind: "dirichlet", Alpha: 0.1, Balance: true}, skew{0.6983, 2.485, 0.5123}, skew{0.0496, 0.2512, 0.0842}},
		{PartitionOptions{Kind: "dirichlet", Alpha: 1, Balance: true}, skew{0.306, 6.0321, 0.1941}, skew{0.0229, 0.3117, 0.0419}},
		{PartitionOptions{Kind: "dirichlet-equal", Alpha: 0.01}, skew{0.743, 2.0235, 0}, skew{0.0623, 0.2065, 0}},
		{PartitionOptions{Kind: "dirichlet-equal", Alpha: 0.1}, skew{0.5557, 3.1867, 0}, skew{0.0409, 0.2411, 0}},
	} {
		matches := func(got skew) bool {
			for i := range got {
				standardError := c.deviation[i] * math.Sqrt(1.0/seeds+1.0/300)
				if math.Abs(got[i]-c.mean[i]) > 3.5*standardError {
					return false
				}
			}
			return true
		}
		if got := meanSkew(t, c.PartitionOptions, seeds); !matches(got) {
			t.Errorf("%+v: the skew is %.4f, want %v", c.PartitionOptions, got, c.mean)
		}
		plain := PartitionOptions{Kind: "dirichlet", Alpha: c.Alpha}
		if c.Kind == "kshard" {
			plain = PartitionOptions{Kind: "shards", Shards: c.Shards}
		}
		if matches(meanSkew(t, plain, seeds)) {
			t.Errorf("these statistics cannot tell %+v from %+v", c.PartitionOptions, plain)
		}
	}
}

// With few classes and a tiny α no draw passes, and the original code never ends.
func TestRedrawnSplitsEndAndCoverEverySample(t *testing.T) {
	for _, c := range []struct{ samples, classes, nodes int }{{1003, 2, 11}, {7, 7, 7}, {50, 1, 1}, {64, 40, 21}} {
		s := labelledSet(c.samples, c.classes)
		for _, o := range []PartitionOptions{
			{Kind: "dirichlet", Balance: true, Alpha: 1e-6}, {Kind: "dirichlet", Balance: true, Alpha: 1e6},
			{Kind: "dirichlet-equal", Alpha: 1e-6}, {Kind: "dirichlet-equal", Alpha: 1e6},
		} {
			o.Nodes = c.nodes
			parts, err := s.Partition(o)
			dealt := slices.Sorted(slices.Values(slices.Concat(parts...)))
			if err != nil || len(parts) != c.nodes || !slices.Equal(dealt, flat.Indices(c.samples)) {
				t.Fatalf("%+v of %+v: %v, %v", o, c, parts, err)
			}
			for _, part := range parts {
				if len(part) == 0 || o.Kind == "dirichlet-equal" && len(part) < c.samples/c.nodes {
					t.Errorf("%+v of %+v: a node has %d samples", o, c, len(part))
				}
			}
		}
	}
}
