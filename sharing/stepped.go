package sharing

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/fields"
)

var (
	// stepKey is the step, as a multiple of the RMS of a round's training update.
	stepKey = Key{Name: "step", Default: 4.0, Range: "[0,1e6]"}
	// gainKey scales the move towards the neighbours.
	gainKey = Key{Name: "gain", Default: 1.0, Range: "(0,2)"}
)

// stepped is what delta and lowrank have in common: public copies that start at the initial model, and
// changes that are rounded to a step, which follows the pace of training.
type stepped struct {
	*tracked
	step     float64
	previous []float32 // x after the last merge
}

const (
	stepSize = 4 // bytes
	minStep  = 1e-30
	maxStep  = 1e30 // keeps every multiple finite
)

func newStepped(c codec, s Setup) *stepped {
	return &stepped{
		tracked:  newTracked(c, s.number(gainKey), s.Initial, len(s.Initial)),
		step:     s.number(stepKey),
		previous: slices.Clone(s.Initial),
	}
}

// stepFor is large enough that most of a round's training rounds to zero, and that the backlog x − x̂
// cannot flood the link. The floors are for a model that stands still.
//
// It is defined by sums that are taken in order, which is slow. Any order gives nearly the same sums, and
// the step never falls as they grow. So where the least and the greatest that they could be give one step, it is that.
func (s *stepped) stepFor(x, public []float32) float32 {
	step := func(update, backlog, size float64) float32 {
		rms := func(sum float64) float64 { return math.Sqrt(sum / float64(len(x))) }
		return float32(min(max(s.step*rms(update), rms(backlog), 1e-6*rms(size), minStep), maxStep))
	}
	update, backlog, size := kernel.SquaredDistances(x, s.previous, public)
	// No term is negative, so each addition is off by at most 2⁻⁵³ of the whole sum, in either order.
	margin := float64(len(x)+8) * 0x1p-52
	least := step(update*(1-margin), backlog*(1-margin), size*(1-margin))
	if least == step(update*(1+margin), backlog*(1+margin), size*(1+margin)) {
		return least
	}
	return step(squaredDistancesInOrder(x, s.previous, public))
}

// squaredDistancesInOrder is kernel.SquaredDistances, with the terms added one after another.
func squaredDistancesInOrder(x, a, b []float32) (fromA, fromB, fromZero float64) {
	// The square of a float32 is exact in float64, so fusing it with the sum changes no bit.
	square := func(v float32) float64 { return float64(v) * float64(v) }
	for i, v := range x {
		fromA += square(v - a[i])
		fromB += square(v - b[i])
		fromZero += square(v)
	}
	return fromA, fromB, fromZero
}

func appendStep(dst []byte, step float32) []byte {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(step))
}

// cutStep returns the step that a change starts with, and the rest of it.
func cutStep(change []byte) (step float32, rest []byte, err error) {
	if len(change) < stepSize {
		return 0, nil, errCutShort
	}
	step = math.Float32frombits(binary.LittleEndian.Uint32(change))
	inRange := step >= minStep && step <= maxStep // false for NaN
	if !inRange {
		return 0, nil, errors.New("its step is out of range")
	}
	return step, change[stepSize:], nil
}

func (s *stepped) Merge(round int, x []float32, received []Message) error {
	if err := s.tracked.Merge(round, x, received); err != nil {
		return err
	}
	copy(s.previous, x)
	return nil
}

func (s *stepped) Save(w io.Writer) error {
	if err := fields.Write(w, s.previous); err != nil {
		return err
	}
	return s.tracked.Save(w)
}

func (s *stepped) Restore(r io.Reader) error {
	if err := fields.Read(r, s.previous); err != nil {
		return err
	}
	return s.tracked.Restore(r)
}
