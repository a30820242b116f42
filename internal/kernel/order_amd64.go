//go:build !purego

package kernel

// orderAssembly does Order's work for whole vectors, and reports that it has.
func orderAssembly(low, high []float32) bool {
	orderSIMD(&low[0], &high[0], len(low))
	return true
}
