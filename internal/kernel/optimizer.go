package kernel

import "math"

// SGD takes a step of plain gradient descent: w −= rate·(g + decay·w).
func SGD(w, g []float32, rate, decay float32) {
	g = g[:len(w)]
	n := vectorized(len(w))
	if n > 0 {
		sgdSIMD(&w[0], &g[0], n, rate, decay)
	}
	for i := n; i < len(w); i++ {
		w[i] -= float32(rate * (g[i] + float32(decay*w[i])))
	}
}

// Momentum takes a step with a velocity: v = momentum·v + (g + decay·w), then w −= rate·v.
func Momentum(w, g, v []float32, rate, decay, momentum float32) {
	g = g[:len(w)]
	v = v[:len(w)]
	n := vectorized(len(w))
	if n > 0 {
		momentumSIMD(&w[0], &g[0], &v[0], n, rate, decay, momentum)
	}
	for i := n; i < len(w); i++ {
		v[i] = float32(momentum*v[i]) + (g[i] + float32(decay*w[i]))
		w[i] -= float32(rate * v[i])
	}
}

// AdamStep holds the constants of one step of Adam.
type AdamStep struct {
	Rate         float32 // learning rate over the first moment's bias correction
	Decay        float32
	Gain1, Gain2 float32 // 1 − β₁ and 1 − β₂
	Correction   float32 // 1 over the root of the second moment's bias correction
	Epsilon      float32
}

// Adam updates the moments m and v with the gradient g + Decay·w, and then w.
func Adam(w, g, m, v []float32, s AdamStep) {
	g = g[:len(w)]
	m = m[:len(w)]
	v = v[:len(w)]
	n := vectorized(len(w))
	if n > 0 {
		adamSIMD(&w[0], &g[0], &m[0], &v[0], n, s.Rate, s.Decay, s.Gain1, s.Gain2, s.Correction, s.Epsilon)
	}
	for i := n; i < len(w); i++ {
		d := g[i] + float32(s.Decay*w[i])
		m[i] += float32(s.Gain1 * (d - m[i]))
		v[i] += float32(s.Gain2 * (float32(d*d) - v[i]))
		root := float32(math.Sqrt(float64(v[i])))
		w[i] -= float32(s.Rate*m[i]) / (float32(root*s.Correction) + s.Epsilon)
	}
}
