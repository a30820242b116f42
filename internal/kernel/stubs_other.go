//go:build !amd64 || purego

package kernel

// No AVX path can be active in this build, so nothing calls these.

const noAssembly = "kernel: this build lacks that assembly"

func addAVX2(_, _, _ *float32, _ int)                                  { panic(noAssembly) }
func splitPairsAVX2(_, _, _ *float32, _ int, _ float32)                { panic(noAssembly) }
func joinPairsAVX2(_, _, _ *float32, _ int, _ float32)                 { panic(noAssembly) }
func gateAVX2(_, _, _ *float32, _ int)                                 { panic(noAssembly) }
func addDifferenceAVX2(_, _, _ *float32, _ int, _ float32)             { panic(noAssembly) }
func nonFiniteLanesAVX2(_ *float32, _ int) uint32                      { panic(noAssembly) }
func sgdAVX2(_, _ *float32, _ int, _, _ float32)                       { panic(noAssembly) }
func momentumAVX2(_, _, _ *float32, _ int, _, _, _ float32)            { panic(noAssembly) }
func adamAVX2(_, _, _, _ *float32, _ int, _, _, _, _, _, _ float32)    { panic(noAssembly) }
func columnSumAVX(_, _ *float32, _, _ int, _ bool)                     { panic(noAssembly) }
func columnDotAVX(_, _, _, _, _ *float32, _, _ int, _ bool)            { panic(noAssembly) }
func affineAVX(_, _, _, _ *float32, _, _ int, _ bool)                  { panic(noAssembly) }
func affine2AVX(_, _, _, _, _, _ *float32, _, _ int, _ bool)           { panic(noAssembly) }
func poolAVX(_, _, _ *float32, _, _ int, _ float32, _ bool)            { panic(noAssembly) }
func unpoolAVX(_, _, _, _, _, _ *float32, _, _ int, _ float32, _ bool) { panic(noAssembly) }
func transposeAVX2(_, _ *float32, _, _ int)                            { panic(noAssembly) }
