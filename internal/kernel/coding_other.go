//go:build !amd64 || purego

package kernel

// Only amd64 has assembly for ternary.go, history.go and rans.go, so nothing calls these.

const hasCodingAssembly = false

const noCodingAssembly = "kernel: this build has no assembly for coding"

func gradeSIMD(_ *uint8, _, _ *float32, _ int, _, _ uint32)    { panic(noCodingAssembly) }
func addByGradeSIMD(_ *float32, _ *uint8, _ int, _ *float32)   { panic(noCodingAssembly) }
func flipSignsSIMD(_, _, _ *uint8, _ int)                      { panic(noCodingAssembly) }
func advanceHistoriesSIMD(_, _ *uint8, _ int)                  { panic(noCodingAssembly) }
func translateSIMD(_, _ *uint8, _ int, _ *uint8)               { panic(noCodingAssembly) }
func squaredDistancesSIMD(_ *float64, _, _, _ *float32, _ int) { panic(noCodingAssembly) }

func ransEncodeSIMD(_, _ *uint8, _ int, _ *uint32, _ int, _ *uint8, _ int, _, _ *uint8) int {
	panic(noCodingAssembly)
}

func ransDecodeSIMD(_, _ *uint8, _ int, _ *uint32, _ int, _ *uint8, _ int, _, _ *uint8) int {
	panic(noCodingAssembly)
}
