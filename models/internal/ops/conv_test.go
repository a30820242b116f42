package ops

import (
	"math"
	"math/rand/v2"
	"testing"
)

func randomFloats(r *rand.Rand, dst []float32) []float32 {
	for i := range dst {
		dst[i] = r.Float32() - 0.5
	}
	return dst
}

// naiveConv is a convolution and its gradients, written from the definition.
type naiveConv struct {
	in, out Shape
	window  Window
	rows    int
}

// each visits the indices of every term y += x·w.
func (n naiveConv) each(visit func(x, w, y int)) {
	size := n.window.Size
	for y := range n.rows * n.out.Size() {
		o := y % n.out.C
		col := y / n.out.C % n.out.W
		line := y / n.out.C / n.out.W % n.out.H
		row := y / n.out.Size()
		for k := range n.in.C * size * size {
			c := k / (size * size)
			h := line*n.window.Stride + k/size%size - n.window.Padding
			w := col*n.window.Stride + k%size - n.window.Padding
			if h >= 0 && h < n.in.H && w >= 0 && w < n.in.W {
				visit(((row*n.in.H+h)*n.in.W+w)*n.in.C+c, o*n.in.C*size*size+k, y)
			}
		}
	}
}

func (n naiveConv) forward(x, w []float32) []float32 {
	y := make([]float32, n.rows*n.out.Size())
	n.each(func(xi, wi, yi int) { y[yi] += x[xi] * w[wi] })
	return y
}

func (n naiveConv) backward(dw, x, w, dy []float32) []float32 {
	dx := make([]float32, len(x))
	n.each(func(xi, wi, yi int) {
		dx[xi] += dy[yi] * w[wi]
		dw[wi] += dy[yi] * x[xi]
	})
	return dx
}

// Two layers are stacked, so that the first one's weight gradient checks the second one's input gradient.
func TestConvolutionsOfAnyGeometry(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		rows := 1 + r.IntN(10)
		shape := Shape{1 + r.IntN(12), 1 + r.IntN(9), 1 + r.IntN(9)}
		if seed%25 == 0 { // enough pixels for partial sums
			shape = Shape{1 + r.IntN(2), 24, 24}
			rows = 5
		}
		size := 0
		var layers [2]naiveConv
		var params [2]Param
		for i := range layers {
			w := Window{Size: 1 + r.IntN(5), Stride: 1 + r.IntN(2)}
			w.Padding = r.IntN(w.Size/2 + 1)
			if min(shape.H, shape.W)+2*w.Padding < w.Size {
				w.Padding = w.Size / 2
			}
			layers[i] = naiveConv{shape, w.Output(shape, 1+r.IntN(20)), w, rows}
			params[i] = Param{size, shape.C * layers[i].out.C * w.Size * w.Size}
			shape = layers[i].out
			size += params[i].Size
		}
		p, err := Build(layers[0].in, rows+r.IntN(3), Training, func(g *Graph, x Tensor) []Tensor {
			for i, l := range layers {
				x = g.Conv(x, params[i], Param{}, l.out.C, l.window)
			}
			return []Tensor{x}
		})
		if err != nil {
			t.Fatal(err)
		}
		w := randomFloats(r, make([]float32, size))
		gradient := make([]float32, size)
		for range 2 { // the second pass finds used buffers
			x := randomFloats(r, p.Input(rows))
			p.Forward(w)
			dy := randomFloats(r, p.OutputGradient(0))
			p.Backward(func(offset int, part []float32) { copy(gradient[offset:], part) })

			want := make([]float32, size)
			hidden := layers[0].forward(x, params[0].of(w))
			dHidden := layers[1].backward(params[1].of(want), hidden, params[1].of(w), dy)
			layers[0].backward(params[0].of(want), x, params[0].of(w), dHidden)
			if !near(p.Output(0), layers[1].forward(hidden, params[1].of(w))) || !near(gradient, want) {
				t.Fatalf("seed %d: wrong result for %+v", seed, layers)
			}
		}
	}
}

func near(got, want []float32) bool {
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) < 1e-3) {
			return false
		}
	}
	return len(got) == len(want)
}
