package noise_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/noise"
)

func draw(secret noise.Secret, purpose string, round, count int) (values []float64) {
	stream := secret.Stream(purpose, round)
	for size := 1; len(values) < count; size = 3*size + 1 { // whole chunks, whole blocks and ragged ends
		x := make([]float32, min(size, count-len(values)))
		stream.Add(x, 2)
		for _, v := range x {
			values = append(values, float64(v))
		}
	}
	return values
}

func TestNoiseIsNormalAndUnrelated(t *testing.T) {
	const count = 100_000
	limit := 4 / math.Sqrt(count)
	values := draw(noise.Secret{1}, "a", 0, count)
	for name, other := range map[string][]float64{
		"another secret":  draw(noise.Secret{2}, "a", 0, count),
		"another purpose": draw(noise.Secret{1}, "b", 0, count),
		"another round":   draw(noise.Secret{1}, "a", 1, count),
		"the next value":  slices.Concat(values[1:], values[:1]),
		"its pair":        slices.Concat(values[32:], values[:32]),
	} {
		if r := stat.Correlation(values, other, nil); math.Abs(r) > limit {
			t.Errorf("the correlation with %s is %v", name, r)
		}
	}
	slices.Sort(values)
	for i, v := range values { // Kolmogorov's test
		if gap := (distuv.Normal{Sigma: 2}).CDF(v) - float64(i)/count; math.Abs(gap) > limit/2 {
			t.Fatalf("at %v the distribution is off by %v", v, gap)
		}
	}
}

func TestSamplingTakesEachItemIndependently(t *testing.T) {
	const items, chance, draws = 20, 0.2, 20_000
	stream := new(noise.Secret).Stream("", 0)
	taken := make([]float64, items)
	var sizes []float64
	for range draws {
		sample := stream.Sample(nil, flat.Indices(items), chance)
		sizes = append(sizes, float64(len(sample)))
		for _, i := range sample {
			taken[i]++
		}
	}
	for i, count := range taken {
		if math.Abs(count/draws-chance) > 0.012 {
			t.Errorf("item %d was taken %v times", i, count)
		}
	}
	if variance := stat.Variance(sizes, nil); math.Abs(variance/(items*chance*(1-chance))-1) > 0.04 {
		t.Errorf("the sizes have the variance %v, which is not the binomial's", variance)
	}
}
