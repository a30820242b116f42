//go:build !amd64 || purego

package kernel

// Paths lists the paths that this build and processor can run, fastest first.
func Paths() []Path { return []Path{Portable} }

// Only the portable path can be active in this build, so nothing calls the routines below.

const noAssembly = "kernel: this build has no assembly"

func (*Product) tiled(_, _, _, _ []float32, _ start)                { panic(noAssembly) }
func addAVX2(_, _, _ *float32, _ int)                               { panic(noAssembly) }
func splitPairsAVX2(_, _, _ *float32, _ int, _ float32)             { panic(noAssembly) }
func joinPairsAVX2(_, _, _ *float32, _ int, _ float32)              { panic(noAssembly) }
func gateAVX2(_, _, _ *float32, _ int)                              { panic(noAssembly) }
func addDifferenceAVX2(_, _, _ *float32, _ int, _ float32)          { panic(noAssembly) }
func nonFiniteLanesAVX2(_ *float32, _ int) uint32                   { panic(noAssembly) }
func sgdAVX2(_, _ *float32, _ int, _, _ float32)                    { panic(noAssembly) }
func momentumAVX2(_, _, _ *float32, _ int, _, _, _ float32)         { panic(noAssembly) }
func adamAVX2(_, _, _, _ *float32, _ int, _, _, _, _, _, _ float32) { panic(noAssembly) }
func columnSumAVX2(_, _ *float32, _, _ int)                         { panic(noAssembly) }
func columnDotAVX2(_, _, _, _, _ *float32, _, _ int)                { panic(noAssembly) }
func affineAVX2(_, _, _, _ *float32, _, _ int)                      { panic(noAssembly) }
func affine2AVX2(_, _, _, _, _, _ *float32, _, _ int)               { panic(noAssembly) }
func poolAVX2(_, _, _ *float32, _, _ int, _ float32)                { panic(noAssembly) }
func unpoolAVX2(_, _, _, _, _, _ *float32, _, _ int, _ float32)     { panic(noAssembly) }
func transposeAVX2(_, _ *float32, _, _ int)                         { panic(noAssembly) }
