package deltacode

import (
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/branchless"
)

// An entry's history is package kernel's byte: the sign of its last value that was not zero, and the age of that.

// padded rounds a size up to the multiple of eight that the kernels need.
func padded(size int) int { return (size + 7) / 8 * 8 }

// freshHistory returns the history of an entry that has just had a value: its sign, and the age 0.
func freshHistory(value int32) uint8 {
	return uint8(branchless.IsNegative(value)) * kernel.HistoryNegative
}

// signIn returns −1 if a history is marked negative, and 1 if not.
func signIn(history uint8) int32 { return branchless.Sign(int32(int8(history))) }

// contextByAge bins the ages, finely where they are young.
var contextByAge = func() (bins [kernel.HistoryOldest + 1]uint8) {
	starts := [contexts]int{0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 32, 48, 80, kernel.HistoryOldest}
	for age := range bins {
		next, _ := slices.BinarySearch(starts[:], age+1)
		bins[age] = uint8(next - 1)
	}
	return bins
}()
