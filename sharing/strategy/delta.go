package strategy

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/store/fields"
	"github.com/starling-learn/starling/sharing"
	"github.com/starling-learn/starling/sharing/internal/deltacode"
)

// delta sends x − x̂ rounded to multiples of a step, and entropy-coded. What rounding
// loses stays in x − x̂, and goes out later. Public copies start at the initial model.
// A change is the step as a float, and then the code of the multiples.
type delta struct {
	*tracked
	step, deadZone float64
	shrink         float32
	tensors        []int     // their sizes
	previous       []float32 // x after the last merge
}

func newDelta(o Options, s sharing.Setup) *delta {
	d := &delta{step: o.Step, deadZone: o.DeadZone, shrink: float32(o.Shrink), previous: slices.Clone(s.Initial)}
	for _, t := range s.Tensors {
		d.tensors = append(d.tensors, t.Size)
	}
	d.tracked = newTracked(d, o.Gain, s.Initial, len(s.Initial))
	return d
}

func (d *delta) reset(c *publicCopy) { c.context = deltacode.NewContext(d.tensors) }

// stepFor is large enough that most of a round's training rounds to zero, and that the
// backlog x − x̂ cannot flood the link. The floors are for a model that stands still.
func (d *delta) stepFor(x, public []float32) float32 {
	var update, backlog, size float64
	for i, v := range x {
		u, b := float64(v-d.previous[i]), float64(v-public[i])
		// A product of two float32 values is exact in float64, so fusing it changes no bit.
		update, backlog, size = update+u*u, backlog+b*b, size+float64(v)*float64(v)
	}
	rms := func(sum float64) float64 { return math.Sqrt(sum / float64(len(x))) }
	return float32(min(max(d.step*rms(update), rms(backlog), 1e-6*rms(size), minStep), maxStep))
}

const (
	minStep = 1e-30
	maxStep = 1e30 // keeps every multiple finite
)

func (d *delta) encode(dst []byte, w *workspace, own *publicCopy, x []float32) []byte {
	step, change := d.stepFor(x, own.values), w.change(0)

	// q = sign(d)·floor(|d|/step + 0.5 − dead zone). Most are zero, so the rest are listed first.
	indices, n, threshold := w.list(0, len(x))[:len(x)], 0, math.Float32bits(step*float32(0.5+d.deadZone))
	for i, v := range x {
		indices[n] = int32(i)
		n += int((threshold - 1 - math.Float32bits(v-own.values[i])&^(1<<31)) >> 31)
	}
	change.Indices, change.Values = append(change.Indices[:0], indices[:n]...), change.Values[:0]
	for _, i := range change.Indices {
		steps, magnitude := float64((x[i]-own.values[i])/step), int32(deltacode.MaxMagnitude)
		if rounded := math.Abs(steps) + 0.5 - d.deadZone; rounded < deltacode.MaxMagnitude {
			magnitude = max(1, int32(rounded))
		}
		change.Values = append(change.Values, magnitude*(1-2*int32(math.Float64bits(steps)>>63)))
	}

	dst = own.context.Encode(binary.LittleEndian.AppendUint32(dst, math.Float32bits(step)), change)
	d.apply(own, change, step)
	return dst
}

func (d *delta) apply(c *publicCopy, change *deltacode.Vector, step float32) {
	for k, i := range change.Indices {
		q := change.Values[k]
		c.values[i] += float32((float32(q) - d.shrink*float32(q>>31|1)) * step)
	}
	c.context.Advance(change)
}

func (d *delta) decode(payload []byte, w *workspace, slot int, theirs *publicCopy) (func(), error) {
	if len(payload) < 4 {
		return nil, errCutShort
	}
	step, change := math.Float32frombits(binary.LittleEndian.Uint32(payload)), w.change(slot)
	if !(step >= minStep && step <= maxStep) {
		return nil, errors.New("its step is out of range")
	}
	return func() { d.apply(theirs, change, step) }, theirs.context.Decode(change, payload[4:])
}

func (d *delta) Merge(round int, x []float32, received []sharing.Message) error {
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
