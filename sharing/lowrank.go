package sharing

import (
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/sharing/internal/lowrank"
	"github.com/starling-learn/starling/sharing/internal/scratch"
)

func init() {
	register(90, Definition{Name: "lowrank", Keys: []Key{stepKey, gainKey}, Plan: planLowRank})
}

func planLowRank(s Setup) (Plan, error) {
	n := len(s.Initial)
	payload := 0
	for _, shape := range matrixShapes(s) {
		// This is typical: it depends on how training goes.
		const terms, bitsEach = 32, 2
		payload += min(shape.Rows, shape.Columns, terms) * (shape.Rows + shape.Columns) * bitsEach / 8
	}
	return Plan{
		New:               newLowRank,
		Payload:           trackedHeader + stepSize + payload,
		State:             8 * n,
		StatePerNeighbour: 4 * n,
		Scratch:           8 * n,
		NeedsFixedGraph:   true,
	}, nil
}

// matrixShapes takes each tensor as a matrix with a row for each output. A vector is one row.
func matrixShapes(s Setup) (shapes []lowrank.Shape) {
	if len(s.Tensors) == 0 { // a caller with a bare vector
		return []lowrank.Shape{{Rows: 1, Columns: len(s.Initial)}}
	}
	for _, t := range s.Tensors {
		switch {
		case t.Size == 0:
		case len(t.Shape) < 2:
			shapes = append(shapes, lowrank.Shape{Rows: 1, Columns: t.Size})
		default:
			shapes = append(shapes, lowrank.Shape{Rows: t.Shape[0], Columns: t.Size / t.Shape[0]})
		}
	}
	return shapes
}

// lowRank sends each tensor of x − x̂ as a few outer products, whose factors are rounded to a step and
// entropy-coded. What those miss stays in x − x̂, and goes out later.
//
// A change is the step, and then the code of the products.
type lowRank struct {
	*stepped
	shapes []lowrank.Shape
}

func newLowRank(s Setup) (Strategy, error) {
	l := &lowRank{shapes: matrixShapes(s)}
	l.stepped = newStepped(l, s)
	return l, nil
}

func (l *lowRank) reset(*publicCopy) {}

func (l *lowRank) encode(dst []byte, space *scratch.Space, own *publicCopy, x []float32) []byte {
	step := l.stepFor(x, own.values)
	difference := space.Vector(0, len(x))
	clear(difference)
	kernel.AddDifference(difference, x, own.values, 1)
	var change [][]lowrank.Term
	for _, shape := range l.shapes {
		size := shape.Size()
		change = append(change, lowrank.Approximate(difference[:size], space.Vector(1, size), shape, step))
		difference = difference[size:]
	}
	l.apply(own, change, step)
	return lowrank.Encode(appendStep(dst, step), change)
}

// apply adds the products to a copy. Sender and receivers all use it, so their copies have the same bits.
func (l *lowRank) apply(c *publicCopy, change [][]lowrank.Term, step float32) {
	values := c.values
	for i, shape := range l.shapes {
		for _, term := range change[i] {
			term.AddTo(values[:shape.Size()], step)
		}
		values = values[shape.Size():]
	}
}

func (l *lowRank) decode(payload []byte, _ *scratch.Space, _ int, theirs *publicCopy) (func(), error) {
	step, code, err := cutStep(payload)
	if err != nil {
		return nil, err
	}
	change, err := lowrank.Decode(code, l.shapes)
	if err != nil {
		return nil, err
	}
	return func() { l.apply(theirs, change, step) }, nil
}
