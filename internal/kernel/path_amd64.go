//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// Paths lists the paths that this build and processor can run, fastest first.
func Paths() []Path {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA:
		return []Path{Portable}
	case cpu.X86.HasAVX512F:
		return []Path{AVX512, AVX2, Portable}
	default:
		return []Path{AVX2, Portable}
	}
}
