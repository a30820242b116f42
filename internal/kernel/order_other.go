//go:build !amd64 || purego

package kernel

// orderAssembly leaves the work to the twin, as only amd64 has assembly for it.
func orderAssembly(_, _ []float32) bool { return false }
