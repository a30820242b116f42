package kernel

import "math"

// Gate sets dst[i] to v[i] where by[i] > 0, and to zero elsewhere.
// Gate(y, x, x) is ReLU, and Gate(dx, dy, y) is its gradient.
func Gate(dst, v, by []float32) {
	v = v[:len(dst)]
	by = by[:len(dst)]
	n := vectorized(len(dst))
	if n > 0 {
		gateSIMD(&dst[0], &v[0], &by[0], n)
	}
	for i := n; i < len(dst); i++ {
		if by[i] > 0 {
			dst[i] = v[i]
		} else {
			dst[i] = 0
		}
	}
}

// AddScaled computes dst[i] += factor·v[i].
func AddScaled(dst, v []float32, factor float32) { SGD(dst, v, -factor, 0) }

// AddDifference computes dst[i] += weight·(a[i] − b[i]).
func AddDifference(dst, a, b []float32, weight float32) {
	a = a[:len(dst)]
	b = b[:len(dst)]
	n := vectorized(len(dst))
	if n > 0 {
		addDifferenceSIMD(&dst[0], &a[0], &b[0], n, weight)
	}
	for i := n; i < len(dst); i++ {
		dst[i] += float32(weight * (a[i] - b[i]))
	}
}

// Finite reports whether x holds no NaN and no infinity.
func Finite(x []float32) bool {
	n := vectorized(len(x))
	if n > 0 && nonFiniteLanesSIMD(&x[0], n) != 0 {
		return false
	}
	for _, v := range x[n:] {
		if nonFinite(v) {
			return false
		}
	}
	return true
}

// nonFinite is math.IsNaN(v) || math.IsInf(v, 0) in one comparison: only those have every bit of the exponent set.
func nonFinite(v float32) bool {
	const exponent = 0x7f800000
	return math.Float32bits(v)&exponent == exponent
}

// Add sets dst[i] = a[i] + b[i].
func Add(dst, a, b []float32) {
	a = a[:len(dst)]
	b = b[:len(dst)]
	n := vectorized(len(dst))
	if n > 0 {
		addSIMD(&dst[0], &a[0], &b[0], n)
	}
	for i := n; i < len(dst); i++ {
		dst[i] = a[i] + b[i]
	}
}
