package ops

import (
	"errors"
	"fmt"
	"hash"
	"hash/fnv"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// symbolicSize is the length of every node as gorgonia sees it. Real shapes stay
// with the layers, because the number of rows changes from step to step.
const symbolicSize = 2

// op presents one of our computations to gorgonia.
type op struct {
	id       int    // without it, gorgonia would merge ops that have the same inputs
	variable []bool // per input
	run      compute
	grad     derive
}

func (o *op) Arity() int            { return len(o.variable) }
func (o *op) DiffWRT(int) []bool    { return o.variable }
func (o *op) ReturnsPtr() bool      { return false }
func (o *op) CallsExtern() bool     { return false }
func (o *op) OverwritesInput() int  { return -1 }
func (o *op) String() string        { return fmt.Sprint("op", o.id) }
func (o *op) WriteHash(h hash.Hash) { _, _ = h.Write([]byte(o.String())) }

func (o *op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

// Type says that the inputs and the result all have one type.
func (o *op) Type() hm.Type {
	types := make([]hm.Type, o.Arity()+1)
	for i := range types {
		types[i] = hm.TypeVariable('a')
	}
	return hm.NewFnType(types...)
}

func (o *op) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return tensor.Shape{symbolicSize}, nil
}

func (o *op) SymDiff(_ gorgonia.Nodes, y, dy *gorgonia.Node) (gorgonia.Nodes, error) {
	return o.grad(y, dy), nil
}

// Do is for gorgonia's machines. We do not use them: they change threads twice a
// step, and keep every intermediate buffer alive.
func (o *op) Do(...gorgonia.Value) (gorgonia.Value, error) {
	return nil, errors.New("ops: only a Program can run this op")
}
