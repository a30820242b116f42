package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
)

var robustNames = []string{"filter", "clip", "median", "trimmed", "krum"}

// The twins below follow docs/robust.md word for word, in float64, and share no code with the rules.

func twinDistance(a, b []float64) float64 {
	sum := 0.0
	for i := range a {
		sum += (a[i] - b[i]) * (a[i] - b[i])
	}
	return math.Sqrt(sum)
}

func twinTrimmed(all [][]float64, drop int) (result []float64) {
	for i := range all[0] {
		var values []float64
		for _, vector := range all {
			values = append(values, vector[i])
		}
		sort.Float64s(values)
		sum := 0.0
		for _, v := range values[drop : len(values)-drop] {
			sum += v
		}
		result = append(result, sum/float64(len(values)-2*drop))
	}
	return result
}

func twinKrum(all [][]float64, liars int) []float64 {
	score := func(vector []float64) (sum float64) {
		var distances []float64
		for _, other := range all {
			distances = append(distances, twinDistance(vector, other))
		}
		sort.Float64s(distances)
		for _, d := range distances[1 : len(all)-liars-1] { // the first is to itself
			sum += d * d
		}
		return sum
	}
	scores := map[*float64]float64{}
	for _, vector := range all {
		scores[&vector[0]] = score(vector)
	}
	ranked := slices.Clone(all)
	sort.SliceStable(ranked, func(i, j int) bool { return scores[&ranked[i][0]] < scores[&ranked[j][0]] })
	return twinTrimmed(ranked[:len(all)-liars], 0)
}

// twin is Around, or Among if own is nil.
func twin(r Robust, own []float64, theirs [][]float64, weights []float32) []float64 {
	all := theirs
	if own != nil {
		all = append([][]float64{own}, theirs...)
	}
	median := twinTrimmed(all, (len(all)-1)/2)
	switch r.Name {
	case "median":
		return median
	case "trimmed":
		return twinTrimmed(all, r.Liars)
	case "krum":
		return twinKrum(all, r.Liars)
	}
	if own == nil {
		own = median
	}
	var sorted []float64
	for _, vector := range theirs {
		sorted = append(sorted, twinDistance(own, vector))
	}
	sort.Float64s(sorted)
	result := slices.Clone(own)
	for j, vector := range theirs {
		d, factor := twinDistance(own, vector), 1.0
		if r.Name == "filter" && d > r.Tolerance*sorted[(len(sorted)-1)/2] {
			factor = 0
		}
		if radius := sorted[len(sorted)-1-r.Liars]; r.Name == "clip" && d > radius {
			factor = radius / d
		}
		for i := range result {
			result[i] += float64(weights[j]) * factor * (vector[i] - own[i])
		}
	}
	return result
}

// scattered returns vectors at unequal distances from zero, in both precisions.
func scattered(r *rand.Rand, count, length int) (narrow [][]float32, wide [][]float64) {
	for range count {
		spread := math.Exp(r.NormFloat64())
		short, long := make([]float32, length), make([]float64, length)
		for i := range short {
			short[i] = float32(spread * r.NormFloat64())
			long[i] = float64(short[i])
		}
		narrow = append(narrow, short)
		wide = append(wide, long)
	}
	return narrow, wide
}

func TestRobustRulesMatchTheirTwins(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 1))
		rule := Robust{Name: robustNames[seed%5], Liars: 1 + r.IntN(3), Tolerance: 1 + r.Float64()}
		count := rule.NeedsAmong() + 1 + r.IntN(14)
		narrow, wide := scattered(r, count, []int{3, 70, 70, 70, 600, size}[r.IntN(6)])
		weights := make([]float32, count-1)
		for j := range weights {
			weights[j] = r.Float32() / float32(count)
		}
		around, among := slices.Clone(narrow[0]), slices.Clone(narrow[0])
		rule.Around(around, narrow[1:], weights)
		rule.Among(among, narrow[1:], weights)
		wantAround, wantAmong := twin(rule, wide[0], wide[1:], weights), twin(rule, nil, wide[1:], weights)
		for i := range around {
			if !(math.Abs(float64(around[i])-wantAround[i]) < 2e-5 && math.Abs(float64(among[i])-wantAmong[i]) < 2e-5) {
				t.Fatalf("seed %d, %v, entry %d: %v and %v, want %v and %v", seed, rule, i, around[i], among[i], wantAround[i], wantAmong[i])
			}
		}
	}
}

func TestTheLargestLiesMoveNoRuleFar(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 2))
		rule := Robust{Name: robustNames[seed%5], Liars: 2, Tolerance: 1.5}
		vectors, wide := scattered(r, 8, 20)
		liars := r.Perm(7)[:2]
		for _, j := range liars {
			for i := range vectors[1+j] {
				vectors[1+j][i] = []float32{math.MaxFloat32, -math.MaxFloat32, 1e18}[r.IntN(3)] / float32(1+seed%2*1e9)
			}
		}
		farthest := 0.0
		for _, honest := range wide {
			farthest = max(farthest, twinDistance(honest, make([]float64, 20)))
		}
		for _, apply := range []func([]float32, [][]float32, []float32) []float32{rule.Around, rule.Among} {
			result := slices.Clone(vectors[0])
			trust := apply(result, vectors[1:], slices.Repeat([]float32{0.125}, 7))
			moved := Distances(make([]float32, 20), [][]float32{result})[0]
			if !(moved <= 3*farthest) || trust[liars[0]] > 1e-6 || trust[liars[1]] > 1e-6 {
				t.Fatalf("seed %d, %v: the result is %v long, with the trust %v", seed, rule, moved, trust)
			}
		}
	}
}

func TestTooFewVectorsAreNotTrusted(t *testing.T) {
	for _, name := range robustNames {
		rule := Robust{Name: name, Liars: 2, Tolerance: 1.5}
		theirs := slices.Repeat([][]float32{{5}}, 9)
		own := []float32{1}
		trust := rule.Around(own, theirs[:rule.NeedsAround()-1], []float32{0.1, 0.1, 0.1})
		trust = append(trust, rule.Among(own, theirs[:rule.NeedsAmong()-1], []float32{0.1, 0.1, 0.1, 0.1})...)
		if own[0] != 1 || slices.Max(trust) > 0 {
			t.Errorf("%s moved to %v, with the trust %v", name, own, trust)
		}
	}
}

func TestTheSortingNetworkSorts(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 3))
	for n := range 130 {
		values := r.Perm(n)
		for _, pair := range sortingNetwork(n) {
			a, b := values[pair[0]], values[pair[1]]
			values[pair[0]], values[pair[1]] = min(a, b), max(a, b)
		}
		if !slices.IsSorted(values) {
			t.Fatalf("%d values end as %v", n, values)
		}
	}
}
