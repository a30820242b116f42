//go:build !(amd64 || arm64) || purego

package kernel

// Only the portable path can be active in this build, so nothing calls these.

const noAssembly = "kernel: this build has no assembly"

func splitSIMD(_, _, _, _, _ *float32, _, _ int) { panic(noAssembly) }
func joinSIMD(_, _, _, _, _ *float32, _, _ int)  { panic(noAssembly) }

func addSIMD(_, _, _ *float32, _ int)                                   { panic(noAssembly) }
func splitPairsSIMD(_, _, _ *float32, _ int, _ float32)                 { panic(noAssembly) }
func joinPairsSIMD(_, _, _ *float32, _ int, _ float32)                  { panic(noAssembly) }
func gateSIMD(_, _, _ *float32, _ int)                                  { panic(noAssembly) }
func addDifferenceSIMD(_, _, _ *float32, _ int, _ float32)              { panic(noAssembly) }
func nonFiniteLanesSIMD(_ *float32, _ int) uint32                       { panic(noAssembly) }
func sgdSIMD(_, _ *float32, _ int, _, _ float32)                        { panic(noAssembly) }
func momentumSIMD(_, _, _ *float32, _ int, _, _, _ float32)             { panic(noAssembly) }
func adamSIMD(_, _, _, _ *float32, _ int, _, _, _, _, _, _ float32)     { panic(noAssembly) }
func columnSumSIMD(_, _ *float32, _, _ int, _ bool)                     { panic(noAssembly) }
func columnDotSIMD(_, _, _, _, _ *float32, _, _ int, _ bool)            { panic(noAssembly) }
func affineSIMD(_, _, _, _ *float32, _, _ int, _ bool)                  { panic(noAssembly) }
func affine2SIMD(_, _, _, _, _, _ *float32, _, _ int, _ bool)           { panic(noAssembly) }
func poolSIMD(_, _, _ *float32, _, _ int, _ float32, _ bool)            { panic(noAssembly) }
func unpoolSIMD(_, _, _, _, _, _ *float32, _, _ int, _ float32, _ bool) { panic(noAssembly) }
func transposeSIMD(_, _ *float32, _, _, _ int)                          { panic(noAssembly) }

func evaluateSIMD(_, _ *Lines, _, _ *int32, _ *float32, _, _, _, _ int, _ bool) { panic(noAssembly) }
func combineSIMD(_, _ *Lines, _, _ *int32, _ *float32, _, _, _, _ int, _ bool)  { panic(noAssembly) }
func spreadSIMD(_, _ *Lines, _, _ *int32, _ *float32, _, _, _ int, _ bool)      { panic(noAssembly) }

func spinSIMD(_ int, _ bool) { panic(noAssembly) }
