//go:build !purego

package kernel

// addGaussianAssembly does AddGaussian's work, and reports that it has.
func addGaussianAssembly(dst []float32, random []byte, deviation float32) bool {
	const most = 1024 // the routine has room for these on its stack
	for at := 0; at < len(dst); at += most {
		addGaussianSIMD(&dst[at], &random[4*at], min(most, len(dst)-at), deviation)
	}
	return true
}
