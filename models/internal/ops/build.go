package ops

import (
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/starling-learn/starling/internal/kernel"
)

// building serialises graph construction, which races on gorgonia's globals.
var building sync.Mutex

// Use says what a program is built for.
type Use int

// The uses.
const (
	Evaluating Use = iota
	Training       // it also has a backward pass
	Measuring      // it can go backward more than once, and so keeps more activations
)

// Build compiles the network that define makes from its input, for batches of up to
// maxRows samples.
func Build(input Shape, maxRows int, use Use, define func(*Graph, Tensor) []Tensor) (p *Program, err error) {
	building.Lock()
	defer building.Unlock()
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case buildError:
			p = nil
			err = fmt.Errorf("building the model: %w", problem.error)
		default:
			panic(problem)
		}
	}()

	training := use != Evaluating
	p = &Program{maxRows: maxRows, input: &value{width: input.Size(), pinned: true}, split: newSplitter()}
	g := &Graph{
		expr:     gorgonia.NewGraph(),
		program:  p,
		training: training,
		values:   map[*gorgonia.Node]*value{},
		variable: map[*gorgonia.Node]bool{},
	}
	var outputs, seeds gorgonia.Nodes
	for _, out := range define(g, Tensor{input, g.leaf(p.input)}) {
		outputs = append(outputs, out.node)
		p.outputs = append(p.outputs, g.values[out.node])
		g.values[out.node].pinned = true
	}
	p.forward = g.steps()
	if training {
		p.Momentum = normMomentum
		for _, out := range p.outputs {
			seed := &value{width: out.width, pinned: true}
			p.seeds = append(p.seeds, seed)
			seeds = append(seeds, g.leaf(seed))
		}
		if _, err := gorgonia.Backpropagate(outputs, seeds, g.trained); err != nil {
			return nil, fmt.Errorf("differentiating the model: %w", err)
		}
		p.backward = g.steps()[len(p.forward):]
	}
	if use == Measuring {
		p.pinBackwardInputs()
	}
	p.assignBuffers()
	return p, nil
}

// pinBackwardInputs keeps the backward pass from overwriting the activations that it reads.
func (p *Program) pinBackwardInputs() {
	read := map[*value]bool{}
	for _, s := range p.backward {
		for _, in := range s.in {
			read[in] = true
		}
	}
	for _, s := range p.forward {
		s.out.pinned = s.out.pinned || read[s.out]
	}
}

// steps lists the graph's ops in the order they were added, in which inputs come first.
func (g *Graph) steps() []step {
	var steps []step
	for _, n := range g.expr.AllNodes() {
		if n.Op() == nil {
			continue
		}
		s := step{out: g.values[n]}
		for inputs := g.expr.From(n.ID()); inputs.Next(); {
			s.in = append(s.in, g.values[inputs.Node().(*gorgonia.Node)])
		}
		if ours, ok := n.Op().(*op); ok {
			s.run = ours.run
		} else { // gorgonia's own addition, of the gradients that meet where a tensor is used twice
			s.run = g.bySamples(func(p piece) { kernel.Add(p.of(p.out), p.of(p.in[0]), p.of(p.in[1])) })
			s.out = &value{width: s.in[0].width}
			g.values[n] = s.out
		}
		s.args = make([][]float32, len(s.in))
		steps = append(steps, s)
	}
	return steps
}

// assignBuffers gives every activation a buffer, reusing those whose last reader has run.
// A step gets its output's buffer before it frees those of its inputs, so the two never overlap.
func (p *Program) assignBuffers() {
	steps := slices.Concat(p.forward, p.backward)
	lastRead := map[*value]int{}
	for i, s := range steps {
		for _, in := range s.in {
			lastRead[in] = i
		}
	}
	free := map[int][]*buffer{} // by width; the last freed is the likeliest to be in cache
	assign := func(v *value) {
		spare := free[v.width]
		if len(spare) == 0 {
			v.buffer = p.newBuffer(v.width * p.maxRows)
			return
		}
		v.buffer = spare[len(spare)-1]
		free[v.width] = spare[:len(spare)-1]
	}
	assign(p.input)
	for _, seed := range p.seeds {
		assign(seed)
	}
	for i, s := range steps {
		if s.out.home == inBuffer {
			assign(s.out)
		}
		for _, in := range s.in {
			if in.home == inBuffer && !in.pinned && lastRead[in] == i {
				free[in.width] = append(free[in.width], in.buffer)
				lastRead[in] = -1 // a step may list an input twice
			}
		}
	}
}
