// Package ops builds neural networks from fused layers.
//
// gorgonia holds the expression graph and differentiates it symbolically. Each
// layer is a gorgonia op whose derivative is more ops of ours, and a [Program]
// runs them in order on package kernel. Activations are channels-last, one row
// per sample. Parameters keep PyTorch's layouts, as views of one flat vector.
package ops

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Shape is the size of one sample. A flat vector has H = W = 1.
type Shape struct{ C, H, W int }

// Size returns the number of values in a sample.
func (s Shape) Size() int { return s.C * s.H * s.W }

// Tensor is a batch of activations in a Graph.
type Tensor struct {
	Shape
	node *gorgonia.Node
}

// Param is a run of the flat parameter vector. The zero Param is absent.
type Param struct{ Offset, Size int }

func (p Param) of(vector []float32) []float32 { return vector[p.Offset : p.Offset+p.Size] }

// Graph is a network under construction. See Build.
type Graph struct {
	expr     *gorgonia.ExprGraph
	program  *Program
	training bool
	values   map[*gorgonia.Node]*value // what a node holds at run time
	variable map[*gorgonia.Node]bool   // whether a node depends on a trainable parameter
	trained  gorgonia.Nodes            // the trainable parameters
}

// compute fills out from the inputs. Activations hold exactly the live rows.
type compute func(rows int, out []float32, in [][]float32)

// derive returns the gradient of each input, given the layer's output and its gradient.
type derive func(y, dy *gorgonia.Node) gorgonia.Nodes

// buildError carries gorgonia's errors up to Build, so that layers read as straight-line code.
type buildError struct{ error }

func must(n *gorgonia.Node, err error) *gorgonia.Node {
	if err != nil {
		panic(buildError{err})
	}
	return n
}

// leaf adds a node that no op computes.
func (g *Graph) leaf(v *value) *gorgonia.Node {
	n := gorgonia.NewVector(g.expr, tensor.Float32, gorgonia.WithShape(symbolicSize),
		gorgonia.WithName(fmt.Sprint("leaf", len(g.values))))
	g.values[n] = v
	return n
}

// weights adds a trainable parameter.
func (g *Graph) weights(p Param) *gorgonia.Node {
	n := g.leaf(&value{home: inParams, param: p})
	g.variable[n] = true
	g.trained = append(g.trained, n)
	return n
}

// apply adds an op whose result is out. An op of the backward pass has no grad, as nothing differentiates it again.
func (g *Graph) apply(out *value, run compute, grad derive, inputs gorgonia.Nodes) *gorgonia.Node {
	o := &op{id: len(g.values), run: run, grad: grad}
	variable := false
	for _, in := range inputs {
		o.variable = append(o.variable, g.variable[in])
		variable = variable || g.variable[in]
	}
	n := must(gorgonia.ApplyOp(o, inputs...))
	g.values[n] = out
	g.variable[n] = variable
	return n
}

// layer adds a differentiable op.
func (g *Graph) layer(shape Shape, run compute, grad derive, inputs ...*gorgonia.Node) Tensor {
	return Tensor{shape, g.apply(&value{width: shape.Size()}, run, grad, inputs)}
}

// gradient adds the op that computes the gradient of x, unless nothing needs it.
func (g *Graph) gradient(x Tensor, run compute, inputs ...*gorgonia.Node) *gorgonia.Node {
	if !g.variable[x.node] {
		return nil
	}
	return g.apply(&value{width: x.Size()}, run, nil, inputs)
}

// paramGradient adds the op that computes the gradient of p and hands it to the Sink. As that
// may change p, a layer adds every other op that reads p first.
func (g *Graph) paramGradient(p Param, run compute, inputs ...*gorgonia.Node) *gorgonia.Node {
	return g.measuredGradient(p, run, g.rowByRow(p, run, len(inputs)), inputs...)
}

// measuredGradient is paramGradient for a gradient that has its own way to be measured.
func (g *Graph) measuredGradient(p Param, run compute, m measure, inputs ...*gorgonia.Node) *gorgonia.Node {
	program := g.program
	scratch := program.reserve(sinkScratch, p.Size)
	handOver := func(own piece) {
		part := own.whole(p.Size, cacheLine)
		program.sink(p.Offset+part.first, own.out[part.first:part.end])
	}
	return g.apply(&value{home: inSink}, func(rows int, _ []float32, in [][]float32) {
		if program.norms != nil {
			m(program.norms, in)
			return
		}
		gradient := scratch.floats(p.Size)
		run(rows, gradient, in)
		program.runSinking(handOver, operands{out: gradient}, p.Size, cacheLine, floatCost*p.Size)
	}, nil, inputs)
}
