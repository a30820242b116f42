package sharing

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/branchless"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/sharing/internal/deltacode"
	"github.com/starling-learn/starling/sharing/internal/scratch"
)

var (
	// stepKey is the step, as a multiple of the RMS of a round's training update.
	stepKey = Key{Name: "step", Default: 4.0, Range: "[0,1e6]"}
	// deadZoneKey widens the band that rounds to zero, and is in steps.
	deadZoneKey = Key{Name: "dead_zone", Default: 0.0, Range: "[0,1]"}
	// shrinkKey moves each decoded value towards zero, and is in steps.
	shrinkKey = Key{Name: "shrink", Default: 0.0, Range: "[0,1)"}
	// gainKey scales the move towards the neighbours.
	gainKey = Key{Name: "gain", Default: 1.0, Range: "(0,2)"}
)

func init() {
	register(80, Definition{Name: "delta", Keys: []Key{stepKey, deadZoneKey, shrinkKey, gainKey}, Plan: planDelta})
}

func planDelta(s Setup) (Plan, error) {
	n := len(s.Initial)
	bitsEach := max(0.25, 1-s.number(deadZoneKey)) // typical: it depends on how training goes
	return Plan{
		New:               newDelta,
		Payload:           int(float64(n) / 8 * bitsEach),
		State:             9 * n,
		StatePerNeighbour: 5 * n,
		Scratch:           24 * n,
		NeedsFixedGraph:   true,
	}, nil
}

// delta sends x − x̂ rounded to multiples of a step, and entropy-coded. What rounding loses stays in
// x − x̂, and goes out later. Public copies start at the initial model.
//
// A change is the step as a float32, and then the code of the multiples.
type delta struct {
	*tracked
	step, deadZone float64
	shrink         float32
	tensorSizes    []int
	previous       []float32 // x after the last merge
}

const (
	minStep = 1e-30
	maxStep = 1e30 // keeps every multiple finite
)

func newDelta(s Setup) (Strategy, error) {
	d := &delta{
		step:     s.number(stepKey),
		deadZone: s.number(deadZoneKey),
		shrink:   float32(s.number(shrinkKey)),
		previous: slices.Clone(s.Initial),
	}
	for _, t := range s.Tensors {
		d.tensorSizes = append(d.tensorSizes, t.Size)
	}
	if len(s.Tensors) == 0 { // a caller with a bare vector
		d.tensorSizes = []int{len(s.Initial)}
	}
	d.tracked = newTracked(d, s.number(gainKey), s.Initial, len(s.Initial))
	return d, nil
}

func (d *delta) reset(c *publicCopy) { c.context = deltacode.NewContext(d.tensorSizes) }

func (d *delta) encode(dst []byte, space *scratch.Space, own *publicCopy, x []float32) []byte {
	step := d.stepFor(x, own.values)
	change := space.Change(0)
	d.quantise(change, space.List(0, len(x)), x, own.values, step)
	dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(step))
	dst = own.context.Encode(dst, change)
	d.apply(own, change, step)
	return dst
}

// stepFor is large enough that most of a round's training rounds to zero, and that the backlog x − x̂
// cannot flood the link. The floors are for a model that stands still.
func (d *delta) stepFor(x, public []float32) float32 {
	var update, backlog, size float64
	for i, v := range x {
		u := float64(v - d.previous[i])
		b := float64(v - public[i])
		// A product of two float32 values is exact in float64, so fusing it changes no bit.
		update += u * u
		backlog += b * b
		size += float64(v) * float64(v)
	}
	rms := func(sum float64) float64 { return math.Sqrt(sum / float64(len(x))) }
	step := max(d.step*rms(update), rms(backlog), 1e-6*rms(size), minStep)
	return float32(min(step, maxStep))
}

// quantise sets change to q = sign(d)·floor(|d|/step + 0.5 − dead zone), where d = x − public. Most of q
// is zero, so one cheap pass first lists the rest in room, which is as long as x.
func (d *delta) quantise(change *deltacode.Vector, room []int32, x, public []float32, step float32) {
	threshold := math.Float32bits(step * float32(0.5+d.deadZone))
	n := 0
	for i, v := range x {
		room[n] = int32(i)
		n += branchless.AtLeast(branchless.Magnitude(v-public[i]), threshold)
	}
	change.Indices = append(change.Indices[:0], room[:n]...)
	change.Values = change.Values[:0]
	for _, i := range change.Indices {
		steps := (x[i] - public[i]) / step
		rounded := math.Abs(float64(steps)) + 0.5 - d.deadZone
		magnitude := int32(deltacode.MaxMagnitude)
		if rounded < deltacode.MaxMagnitude {
			magnitude = max(1, int32(rounded)) // at the threshold itself, the division may round down
		}
		change.Values = append(change.Values, magnitude*branchless.FloatSign(steps))
	}
}

// apply computes x̂ += (q − shrink·sign(q))·step. Sender and receivers all use it, so their copies have
// the same bits. The outer conversion keeps any processor from fusing the product with the sum.
func (d *delta) apply(c *publicCopy, change *deltacode.Vector, step float32) {
	for k, i := range change.Indices {
		q := change.Values[k]
		c.values[i] += float32((float32(q) - d.shrink*float32(branchless.Sign(q))) * step)
	}
	c.context.Advance(change)
}

func (d *delta) decode(payload []byte, space *scratch.Space, slot int, theirs *publicCopy) (func(), error) {
	if len(payload) < 4 {
		return nil, errCutShort
	}
	step := math.Float32frombits(binary.LittleEndian.Uint32(payload))
	inRange := step >= minStep && step <= maxStep // false for NaN
	if !inRange {
		return nil, errors.New("its step is out of range")
	}
	change := space.Change(slot)
	if err := theirs.context.Decode(change, payload[4:]); err != nil {
		return nil, err
	}
	return func() { d.apply(theirs, change, step) }, nil
}

func (d *delta) Merge(round int, x []float32, received []Message) error {
	if err := d.tracked.Merge(round, x, received); err != nil {
		return err
	}
	copy(d.previous, x)
	return nil
}

func (d *delta) Save(w io.Writer) error {
	if err := fields.Write(w, d.previous); err != nil {
		return err
	}
	return d.tracked.Save(w)
}

func (d *delta) Restore(r io.Reader) error {
	if err := fields.Read(r, d.previous); err != nil {
		return err
	}
	return d.tracked.Restore(r)
}
