package ops

import "math/rand/v2"

// home says where a value's numbers live.
type home int

const (
	inBuffer home = iota // an activation, or its gradient
	inParams             // a run of the parameter vector
	inSink               // a parameter's gradient, which is handed to the Sink and not kept
)

// value is what a node of the graph holds at run time.
type value struct {
	home   home
	param  Param // if in the parameters
	width  int   // floats per row, if in a buffer
	pinned bool  // it is needed beyond one pass, as by the caller, so its buffer is never reused
	buffer *buffer
}

// buffer is memory that is taken on first use, so that a program can be built just to size it.
type buffer struct {
	size int
	data []float32
}

func (b *buffer) floats(n int) []float32 {
	if b.data == nil {
		b.data = make([]float32, b.size)
	}
	return b.data[:n]
}

// step is one op, ready to run.
type step struct {
	run  compute
	out  *value
	in   []*value
	args [][]float32 // room for the numbers of in, so that running allocates nothing
}

// All the steps of a program share its scratch buffers, so nothing in them lasts beyond a step.
const (
	firstScratch = iota
	secondScratch
	sinkScratch // holds a parameter's gradient, which may be computed with the help of the other two
	zeroScratch // is never written
	scratchBuffers
)

// Program is a compiled network with its buffers. It serves one caller at a time.
type Program struct {
	// Noise is what dropout draws from in training.
	Noise *rand.Rand
	// Momentum is the weight of a batch in batch norm's running statistics. While it is
	// 0, as it starts in a program for evaluation, those are used instead of the batch's own.
	Momentum float32

	maxRows           int
	forward, backward []step
	input             *value
	outputs, seeds    []*value // a seed is the loss's gradient at an output
	buffers           []*buffer
	scratch           [scratchBuffers]buffer
	split             *splitter

	// These belong to the current pass.
	rows       int
	params     []float32
	sink       Sink
	descent    *Descent  // nil unless the sink is plain SGD
	sharedSink bool      // whether pieces may call the sink at the same time
	norms      []float64 // nil unless it measures
}

// Sink takes the gradient of a run of parameters, which is its to use, or change, during the call only. The
// backward pass is done with those parameters, so an optimizer can update them while both are in cache.
type Sink func(offset int, gradient []float32)

func (p *Program) newBuffer(size int) *buffer {
	b := &buffer{size: size}
	p.buffers = append(p.buffers, b)
	return b
}

// reserve returns scratch buffer i, made large enough for size floats.
func (p *Program) reserve(i, size int) *buffer {
	p.scratch[i].size = max(p.scratch[i].size, size)
	return &p.scratch[i]
}

// Bytes returns the memory that the program takes once it has run.
func (p *Program) Bytes() int64 {
	var floats int64
	for _, b := range p.scratch {
		floats += int64(b.size)
	}
	for _, b := range p.buffers {
		floats += int64(b.size)
	}
	return 4*floats + p.HelperBytes()
}

// HelperBytes returns the memory that a core takes to do pieces of this program. Bytes includes that of the caller's.
func (p *Program) HelperBytes() int64 { return 4 * int64(p.split.spaceFloats) }

// MaxRows returns the largest batch that the program has room for.
func (p *Program) MaxRows() int { return p.maxRows }

// Input sets the number of rows in the next pass, and returns the input for the caller to fill.
func (p *Program) Input(rows int) []float32 {
	p.rows = rows
	return p.resolve(p.input)
}

// Forward runs the network. In training, batch norm updates its running statistics in params.
func (p *Program) Forward(params []float32) {
	p.params = params
	for i := range p.scratch {
		p.scratch[i].floats(0) // pieces share these, and so must find them taken
	}
	p.run(p.forward)
}

// Outputs returns the number of outputs.
func (p *Program) Outputs() int { return len(p.outputs) }

// Output returns output i of the last Forward.
func (p *Program) Output(i int) []float32 { return p.resolve(p.outputs[i]) }

// OutputGradient returns the loss's gradient at output i, for the caller to fill before Backward.
func (p *Program) OutputGradient(i int) []float32 { return p.resolve(p.seeds[i]) }

// Backward hands to sink, once, the gradient of every trainable parameter that the last Forward used.
func (p *Program) Backward(sink Sink) {
	p.sink = sink
	p.run(p.backward)
}

// Descent is a step of plain SGD, as [kernel.SGD] takes it.
type Descent struct{ Rate, Decay float32 }

// Descend is Backward for an optimizer's sink, which several cores may call at once for different parameters.
// If the step is not nil, the sink takes it and does nothing else, and a layer may then take it itself.
func (p *Program) Descend(sink Sink, step *Descent) {
	p.descent = step
	p.sharedSink = true
	p.Backward(sink)
	p.descent = nil
	p.sharedSink = false
}

func (p *Program) run(steps []step) {
	for _, s := range steps {
		for i, in := range s.in {
			s.args[i] = p.resolve(in)
		}
		s.run(p.rows, p.resolve(s.out), s.args)
	}
}

// resolve returns a value's numbers in the current pass.
func (p *Program) resolve(v *value) []float32 {
	switch v.home {
	case inParams:
		return v.param.of(p.params)
	case inSink:
		return nil
	default:
		return v.buffer.floats(p.rows * v.width)
	}
}
