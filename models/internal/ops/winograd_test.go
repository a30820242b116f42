package ops

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
)

// convResults runs one convolution forward and backward on seeded values, and returns y, dx and the parameters' gradient.
// A layer before it makes dx needed, and catches it.
func convResults(t *testing.T, shapes geometry, rows, maxRows int, pick func(*Program) algorithm) [][]float32 {
	t.Helper()
	w := Param{0, shapes.filters().size()}
	bias := Param{w.Size, shapes.out.C}
	dx := make([]float32, rows*shapes.in.Size())
	p, err := Build(shapes.in, maxRows, Training, func(g *Graph, x Tensor) []Tensor {
		x = g.catch(x, dx)
		return []Tensor{g.convolution(pick(g.program), x, w, bias, shapes.out)}
	})
	if err != nil {
		t.Fatal(err)
	}
	r := rand.New(rand.NewPCG(1, 2))
	params := randomFloats(r, make([]float32, w.Size+bias.Size))
	gradient := make([]float32, len(params))
	for range 2 { // the second pass finds used buffers
		randomFloats(r, p.Input(rows))
		p.Forward(params)
		randomFloats(r, p.OutputGradient(0))
		p.Backward(func(offset int, part []float32) { copy(gradient[offset:], part) })
	}
	return [][]float32{p.Output(0), dx, gradient}
}

// catch adds a layer that changes nothing, and that copies its gradient to dst as if that were a parameter's.
func (g *Graph) catch(x Tensor, dst []float32) Tensor {
	forward := func(_ int, y []float32, in [][]float32) { copy(y, in[0]) }
	backward := func(_ int, _ []float32, in [][]float32) { copy(dst, in[0]) }
	return g.layer(x.Shape, forward, func(_, dy *gorgonia.Node) gorgonia.Nodes {
		return gorgonia.Nodes{nil, g.apply(&value{home: inSink}, backward, nil, gorgonia.Nodes{dy})}
	}, x.node, g.weights(Param{}))
}

// Tiny blocks, bands and chunks let small layers take every path that large ones do.
func TestWinogradAgreesWithTheDefinition(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		window := Window{Size: 3 + r.IntN(3), Stride: 1}
		window.Padding = r.IntN(window.Size)
		side := func() int { return max(1, window.Size-2*window.Padding) + r.IntN(6) }
		channels := []int{1 + r.IntN(12), 1 + r.IntN(70)}
		in := Shape{channels[seed%2], side(), side()}
		shapes := geometry{in, window.Output(in, channels[1-seed%2]), window}
		rows := 1 + r.IntN(4)
		b := blocking{keptFilters: r.IntN(2) << 20, blockTiles: 1 + r.IntN(8), bandTiles: 1 + r.IntN(12), chunkPanels: 1 + r.IntN(2)}
		byWinograd := func(p *Program) algorithm { return winograd{shapes, b, p} }

		got := convResults(t, shapes, rows, rows, byWinograd)
		want := convResults(t, shapes, rows, rows, func(p *Program) algorithm { return direct{shapes, p} })
		if !slices.EqualFunc(got, want, near) {
			t.Fatalf("seed %d: wrong result for %+v, %+v", seed, shapes, b)
		}
		// A trainer keeps the largest program that it has needed, and which trainer a node gets is chance.
		if seed%3 == 0 && !slices.EqualFunc(got, convResults(t, shapes, rows, rows+9, byWinograd), slices.Equal) {
			t.Fatalf("seed %d: spare room changes the bits of %+v, %+v", seed, shapes, b)
		}
	}
}
