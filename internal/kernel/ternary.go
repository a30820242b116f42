package kernel

import "math"

// The grades of a number that is rounded to a multiple of a step, and is mostly within one step of zero.
// Only the two units have bit 1 set, and bit 0 then is the sign.
const (
	GradeZero  = 0
	GradeLarge = 1
	GradePlus  = 2
	GradeMinus = 3
)

// byteLanes is the number of bytes in an AVX2 register.
const byteLanes = 4 * lanes

// inCodingAssembly returns how many leading elements of n go to the assembly of this file, history.go
// or rans.go, which takes a block at a time. Only amd64 has it, and AVX-512 processors use the AVX2 routines.
func inCodingAssembly(n, block int) int {
	if !hasCodingAssembly || active == Portable {
		return 0
	}
	return n - n%block
}

// Grade sets dst[i] to the grade of d = a[i] − b[i]. That is large if the bits of |d| reach large, otherwise a unit
// with d's sign if they reach unit, and otherwise zero. It needs 0 < unit ≤ large < 2³¹.
func Grade(dst []uint8, a, b []float32, unit, large uint32) {
	a = a[:len(dst)]
	b = b[:len(dst)]
	n := inCodingAssembly(len(dst), byteLanes)
	if n > 0 {
		gradeSIMD(&dst[0], &a[0], &b[0], n, unit-1, large-1)
	}
	for i := n; i < len(dst); i++ {
		bits := math.Float32bits(a[i] - b[i])
		magnitude := bits &^ (1 << 31)
		isZero := int32(magnitude-unit) >> 31 // all ones or none, as a branch would often be mispredicted
		dst[i] = uint8(GradePlus|bits>>31) &^ uint8(isZero)
		if magnitude >= large {
			dst[i] = GradeLarge
		}
	}
}

// AddByGrade computes dst[i] += amounts[grades[i] % 4].
func AddByGrade(dst []float32, grades []uint8, amounts *[4]float32) {
	grades = grades[:len(dst)]
	n := inCodingAssembly(len(dst), lanes)
	if n > 0 {
		addByGradeSIMD(&dst[0], &grades[0], n, &amounts[0])
	}
	for i := n; i < len(dst); i++ {
		dst[i] += amounts[grades[i]%4]
	}
}

// Translate sets dst[i] = table[src[i] % 128].
func Translate(dst, src []uint8, table *[128]uint8) {
	src = src[:len(dst)]
	n := inCodingAssembly(len(dst), byteLanes)
	if n > 0 {
		translateSIMD(&dst[0], &src[0], n, &table[0])
	}
	for i := n; i < len(dst); i++ {
		dst[i] = table[src[i]%128]
	}
}

// SquaredDistances returns the sums of (x[i] − a[i])², of (x[i] − b[i])² and of x[i]². The differences are in
// float32. Each sum is made of eight in float64, of which the k-th has the terms with i % 8 = k.
func SquaredDistances(x, a, b []float32) (fromA, fromB, fromZero float64) {
	a = a[:len(x)]
	b = b[:len(x)]
	var sums [3][lanes]float64
	n := inCodingAssembly(len(x), lanes)
	if n > 0 {
		squaredDistancesSIMD(&sums[0][0], &x[0], &a[0], &b[0], n)
	}
	// The square of a float32 is exact in float64, so fusing it with the sum changes no bit.
	square := func(v float32) float64 { return float64(v) * float64(v) }
	for i := uint(n); i < uint(len(x)); i++ {
		sums[0][i%lanes] += square(x[i] - a[i])
		sums[1][i%lanes] += square(x[i] - b[i])
		sums[2][i%lanes] += square(x[i])
	}
	for k := range lanes {
		fromA += sums[0][k]
		fromB += sums[1][k]
		fromZero += sums[2][k]
	}
	return fromA, fromB, fromZero
}
