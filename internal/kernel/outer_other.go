//go:build !amd64 || purego

package kernel

// No term is skipped here. That takes a load for each multiply-add, and NEON has too few of those to gain by it.

func (*Outer) pack([]float32)                  {}
func (*Outer) mulSkipping([]float32, int, int) { panic("kernel: this build skips no terms") }

// SGD is Mul followed by [SGD] on some rows, where that can be done in one pass. It reports whether it was.
func (*Outer) SGD(_ []float32, _ int, _, _ float32) bool { return false }
