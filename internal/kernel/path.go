// Package kernel holds the float32 arithmetic that training spends its time in.
//
// Every kernel has a portable Go twin, which is its definition, and assembly versions
// for amd64 and arm64, chosen at run time.
//
// The twins round after every operation, with explicit conversions that stop the
// compiler fusing, so they give the same bits on every processor. The assembly gives
// those bits too, except in [Product.Mul], where it uses fused multiply-adds.
//
// The assembly checks no bounds. So each kernel first reslices its operands, or reads the last
// element that it needs of each, as in _ = x[n-1], and a slice that is too short panics in Go.
package kernel

import (
	"fmt"
	"slices"
	"strings"
)

//go:generate go run -tags tools ./asmgen -out kernel_amd64.s -stubs stubs.go -pkg kernel

// Path names a set of kernels.
type Path string

// The kernel paths.
const (
	Portable Path = "portable"
	AVX2     Path = "avx2"
	AVX512   Path = "avx512"
	NEON     Path = "neon"
)

// active is read without a lock, so it changes only while no kernel runs.
var active = Paths()[0]

// Active returns the path in use: the fastest, unless Use chose another.
func Active() Path { return active }

// Use selects a path for the whole process. No kernel may be running.
func Use(p Path) error {
	paths := Paths()
	if !slices.Contains(paths, p) {
		names := make([]string, len(paths))
		for i, known := range paths {
			names[i] = string(known)
		}
		return fmt.Errorf("kernel path %q is not available here; choose from %s", p, strings.Join(names, ", "))
	}
	active = p
	return nil
}

// SameBits reports whether two paths give identical results. All but the portable
// one do, because they add each element's terms in one order, with fused multiply-adds.
func SameBits(a, b Path) bool { return (a == Portable) == (b == Portable) }

// lanes is the number of floats in an AVX2 register, or in a pair of NEON's.
const lanes = 8

// vectorized returns how many leading elements of n the assembly takes. The twin does the rest.
func vectorized(n int) int {
	if active == Portable {
		return 0
	}
	return n &^ (lanes - 1) // n − n%lanes, as lanes is a power of two
}

// useZMM reports whether rows of this width go sixteen columns at a time.
func useZMM(columns int) bool { return active == AVX512 && columns >= 2*lanes }

// wide reports whether rows of this width go to the assembly, which covers a
// ragged end by doing the last eight columns again.
func wide(columns int) bool { return vectorized(columns) > 0 }
