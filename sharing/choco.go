package sharing

import (
	"encoding/binary"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing/internal/scratch"
)

// gammaKey is the step size of CHOCO-SGD's averaging.
var gammaKey = Key{Name: "gamma", Default: 0.5, Range: "(0,1]"}

func init() {
	register(70, Definition{Name: "choco", Keys: []Key{alphaKey, gammaKey}, Plan: planChoco})
}

func planChoco(s Setup) (Plan, error) {
	n := len(s.Initial)
	return Plan{
		New:               newChoco,
		Payload:           trackedHeader + sparse.EncodedSize(portion(s.number(alphaKey), n), n),
		State:             4 * n,
		StatePerNeighbour: 4 * n,
		Scratch:           8 * n,
		NeedsFixedGraph:   true,
		ChoosesIndices:    true,
		IndexBytes:        chocoIndexBytes,
	}, nil
}

// chocoIndexBytes measures the indices of a change. A keyframe has none.
func chocoIndexBytes(payload []byte) int {
	if len(payload) < trackedHeader || binary.LittleEndian.Uint32(payload) != kindChange {
		return 0
	}
	return sparse.IndexBytes(payload[trackedHeader:])
}

// choco is the codec of CHOCO-SGD: a change is the top k entries of x − x̂. The others stay in that
// difference, so they are delayed and never lost. Public copies start at zero.
type choco struct {
	setup Setup
	k     int
}

func newChoco(s Setup) (Strategy, error) {
	n := len(s.Initial)
	c := &choco{setup: s, k: portion(s.number(alphaKey), n)}
	return newTracked(c, s.number(gammaKey), nil, n), nil
}

func (c *choco) reset(*publicCopy) {}

func (c *choco) encode(dst []byte, space *scratch.Space, own *publicCopy, x []float32) []byte {
	difference := space.Vector(0, len(x))
	clear(difference)
	kernel.AddDifference(difference, x, own.values, 1)
	selected := space.Selector.TopK(space.List(0, len(x)), difference, c.k)
	c.setup.Observe(selected, difference)
	for _, index := range selected {
		own.values[index] += difference[index]
	}
	return sparse.Append(dst, difference, selected)
}

func (c *choco) decode(payload []byte, space *scratch.Space, slot int, theirs *publicCopy) (func(), error) {
	change := &space.Entries(slot + 1)[slot]
	if err := change.Decode(payload, len(theirs.values)); err != nil {
		return nil, err
	}
	apply := func() {
		for i, index := range change.Indices {
			theirs.values[index] += change.Values[i]
		}
	}
	return apply, nil
}
