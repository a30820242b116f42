package kernel

// Order puts the smaller of low[i] and high[i] in low, and the larger in high. Neither may hold NaN.
func Order(low, high []float32) {
	high = high[:len(low)]
	done := vectorized(len(low))
	if done == 0 || !orderAssembly(low[:done], high) {
		done = 0
	}
	for i := done; i < len(low); i++ {
		if high[i] < low[i] {
			low[i], high[i] = high[i], low[i]
		}
	}
}
