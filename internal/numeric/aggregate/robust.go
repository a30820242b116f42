package aggregate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/text/plural"
)

// Robust is a way to average that a minority of lying vectors cannot steer far. docs/robust.md defines each.
// All vectors must be finite. They may be as large as floats get.
type Robust struct {
	Name string // filter, clip, median, trimmed or krum
	// Liars is how many clip, trimmed and krum allow for.
	Liars int
	// Tolerance is how many times the median distance a vector may have under filter.
	Tolerance float64
}

// String words the rule as its settings.
func (r Robust) String() string {
	switch r.Name {
	case "filter":
		return fmt.Sprintf("filter with tolerance %v", r.Tolerance)
	case "median":
		return r.Name
	}
	return fmt.Sprintf("%s for %s", r.Name, plural.Count(r.Liars, "liar"))
}

// Weighs reports whether the rule goes by the weights. The others count all vectors alike.
func (r Robust) Weighs() bool { return r.Name == "filter" || r.Name == "clip" }

// NeedsAround returns the fewest vectors of others that Around can judge.
func (r Robust) NeedsAround() int {
	if r.Name == "clip" {
		return r.Liars + 1
	}
	return r.NeedsAmong() - 1
}

// NeedsAmong returns the fewest vectors that Among can judge.
func (r Robust) NeedsAmong() int {
	switch r.Name {
	case "clip", "trimmed":
		return 2*r.Liars + 1
	case "krum":
		return 2*r.Liars + 3
	}
	return 3
}

// Around is the rule for a node that can trust its own vector, as in gossip. It is a Rule, except that it returns how
// far it has trusted each of the others: 1 in full, and 0 not at all. It trusts none of too few.
func (r Robust) Around(own []float32, theirs [][]float32, weights []float32) (trust []float32) {
	switch {
	case len(theirs) < r.NeedsAround():
		return make([]float32, len(theirs))
	case r.Weighs():
		return r.reweigh(own, theirs, weights)
	}
	all := append([][]float32{slices.Clone(own)}, theirs...)
	return r.choose(own, all)[1:]
}

// Among is Around for a node that has no vector to go by, such as a coordinator. The coordinate-wise median takes
// that place. The weights add up to at most 1. With too few vectors, dst stays as it is.
func (r Robust) Among(dst []float32, theirs [][]float32, weights []float32) (trust []float32) {
	switch {
	case len(theirs) < r.NeedsAmong():
		return make([]float32, len(theirs))
	case r.Weighs():
		Median(dst, theirs)
		return r.reweigh(dst, theirs, weights)
	}
	return r.choose(dst, theirs)
}

// reweigh is filter and clip. The weight that a vector loses stays with the centre.
func (r Robust) reweigh(centre []float32, theirs [][]float32, weights []float32) (trust []float32) {
	distances := Distances(centre, theirs)
	if r.Name == "filter" {
		trust = Within(distances, r.Tolerance)
	} else {
		trust = shortened(distances, r.Liars)
	}
	var kept [][]float32
	var shares []float32
	for j, vector := range theirs {
		if share := weights[j] * trust[j]; share > 0 { // 0 times a difference that overflows would be NaN
			kept = append(kept, vector)
			shares = append(shares, share)
		}
	}
	Average(centre, kept, shares)
	return trust
}

// Within returns 1 for each distance that is finite and at most tolerance times their lower median, and 0 for the rest.
func Within(distances []float64, tolerance float64) (trust []float32) {
	limit := min(tolerance*LowerMedian(distances), math.MaxFloat64)
	trust = make([]float32, len(distances))
	for j, d := range distances {
		if d <= limit {
			trust[j] = 1
		}
	}
	return trust
}

// shortened returns the factors that bring each distance down to the largest that remains without so many.
func shortened(distances []float64, without int) (factors []float32) {
	radius := slices.Sorted(slices.Values(distances))[len(distances)-1-without]
	factors = make([]float32, len(distances))
	for j, d := range distances {
		switch {
		case math.IsInf(d, 1):
		case d <= radius:
			factors[j] = 1
		default:
			factors[j] = float32(radius / d)
		}
	}
	return factors
}

// outlying is how many times the median distance from their result a vector must have for median and trimmed to
// name it. They drop values, and not whole vectors, so this only informs the user.
const outlying = 2

// choose is the rules that count all vectors alike.
func (r Robust) choose(dst []float32, all [][]float32) (trust []float32) {
	switch r.Name {
	case "krum":
		return krum(dst, all, r.Liars)
	case "trimmed":
		trimmedMean(dst, all, r.Liars)
	default:
		Median(dst, all)
	}
	return Within(Distances(dst, all), outlying)
}

// krum is Multi-Krum. A vector's score is the sum of its squared distances to its n − liars − 2 nearest,
// and the result is the mean of the n − liars with the lowest scores. Of equal ones, the earlier is taken.
func krum(dst []float32, all [][]float32, liars int) (trust []float32) {
	n := len(all)
	squares := make([][]float64, n)
	for i := range all {
		for j := range i {
			square := squaredDistance(all[i], all[j])
			squares[i] = append(squares[i], square)
			squares[j] = append(squares[j], square)
		}
	}
	scores := make([]float64, n)
	order := make([]int, n)
	for i, own := range squares {
		order[i] = i
		slices.Sort(own)
		for _, square := range own[:n-liars-2] {
			scores[i] += square
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(scores[i], scores[j]) })

	trust = make([]float32, n)
	var chosen [][]float32
	for _, i := range order[:n-liars] {
		trust[i] = 1
		chosen = append(chosen, all[i])
	}
	copy(dst, chosen[0])
	Average(dst, chosen[1:], slices.Repeat([]float32{1 / float32(len(chosen))}, len(chosen)-1))
	return trust
}

// LowerMedian returns the middle one of some values, or the lower of the two in the middle.
func LowerMedian[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}

// mostSamples is how many times the median count of samples a node is believed to have under a robust rule.
const mostSamples = 3

// CountLimit returns what claimed counts of samples are cut to, so that no claim can outweigh the majority's.
func CountLimit(claims []float64) float64 { return mostSamples * LowerMedian(claims) }
