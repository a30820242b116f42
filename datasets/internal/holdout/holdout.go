// Package holdout chooses the rows of a test set. Each function marks at least one of two or more rows, and not all.
//
// A stratum is a class, or a range of a regression's targets. Strata and users are numbered from 0.
// A stored run is resumed and scored on the rows that it had, so what these functions draw must never change.
package holdout

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// size returns how many of the rows a test set should have.
func size(rows int, fraction float64) int {
	return min(max(1, int(math.Round(fraction*float64(rows)))), rows-1)
}

// AtRandom marks a share of the rows, whatever their labels.
func AtRandom(r *rand.Rand, rows int, fraction float64) []bool {
	held := make([]bool, rows)
	for _, row := range r.Perm(rows)[:size(rows, fraction)] {
		held[row] = true
	}
	return held
}

// Stratified marks the same share of every stratum, to within a row. A stratum always keeps a row for training.
func Stratified(r *rand.Rand, strata []int32, fraction float64) []bool {
	left := quotas(r, count(strata), fraction, size(len(strata), fraction))
	if slices.Max(left) == 0 { // every row is alone in its stratum
		return AtRandom(r, len(strata), fraction)
	}
	held := make([]bool, len(strata))
	for _, row := range r.Perm(len(strata)) {
		if left[strata[row]] > 0 {
			left[strata[row]]--
			held[row] = true
		}
	}
	return held
}

// quotas divides a test set's rows among strata of the given sizes, by largest remainders.
// A rare stratum gets one row although its share is less, unless there are more strata than test rows.
func quotas(r *rand.Rand, sizes []int, fraction float64, total int) []int {
	least := 0
	if len(sizes) <= total {
		least = 1
	}
	quota := make([]int, len(sizes))
	owed := make([]float64, len(sizes))
	for s, size := range sizes {
		exact := float64(fraction * float64(size)) // the conversion keeps it from being fused with the subtraction
		quota[s] = max(0, min(max(least, int(exact)), size-1))
		owed[s] = exact - float64(quota[s])
		total -= quota[s]
	}
	order := r.Perm(len(sizes)) // which decides ties
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(owed[b], owed[a]) })
	for _, s := range order {
		if total > 0 && owed[s] > 0 && quota[s] < sizes[s]-1 {
			quota[s]++
			total--
		}
	}
	return quota
}

// count returns how often each number occurs.
func count(numbers []int32) []int {
	counts := make([]int, slices.Max(numbers)+1)
	for _, n := range numbers {
		counts[n]++
	}
	return counts
}
