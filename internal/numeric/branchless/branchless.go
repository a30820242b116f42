// Package branchless has comparisons that return a number and take no branch. They are for loops over a
// whole model in which the outcome is close to random, so that a branch would often be mispredicted.
//
// Their main use is to filter a list. Every candidate is written, and the end moves past those that pass:
//
//	kept[n] = candidate
//	n += branchless.Less(key, limit)
package branchless

import "math"

// Less returns 1 if a < b, and 0 if not. Both must be below 2³¹, so that the top bit of a − b is its borrow.
func Less(a, b uint32) int { return int((a - b) >> 31) }

// AtLeast returns 1 if a ≥ b, and 0 if not. Both must be below 2³¹.
func AtLeast(a, b uint32) int { return int((b - 1 - a) >> 31) }

// Equal returns 1 if a = b, and 0 if not. Both must be below 2³¹.
func Equal(a, b uint32) int { return Less(a^b, 1) }

// IsNegative returns 1 if v < 0, and 0 if not.
func IsNegative(v int32) int32 { return int32(uint32(v) >> 31) }

// Sign returns −1 if v < 0, and 1 if not.
func Sign(v int32) int32 { return v>>31 | 1 }

// FloatSign returns −1 if the sign bit of v is set, and 1 if not.
func FloatSign(v float32) int32 { return Sign(int32(math.Float32bits(v))) }

// Magnitude returns the bits of |v|. They are below 2³¹, and are ordered as the magnitudes are.
func Magnitude(v float32) uint32 { return math.Float32bits(v) &^ (1 << 31) }
