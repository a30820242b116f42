//go:build !amd64 || purego

package kernel

// addGaussianAssembly leaves the work to the twin, as only amd64 has assembly for it.
func addGaussianAssembly([]float32, []byte, float32) bool { return false }
