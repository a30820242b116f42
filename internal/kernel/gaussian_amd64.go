//go:build !purego

package kernel

// addGaussianAssembly does AddGaussian's work, and reports that it has.
func addGaussianAssembly(dst []float32, random []byte, deviation float32) bool {
	addGaussianSIMD(&dst[0], &random[0], len(dst), deviation)
	return true
}
