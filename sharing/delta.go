package sharing

import (
	"math"
	"sort"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/branchless"
	"github.com/starling-learn/starling/sharing/internal/deltacode"
	"github.com/starling-learn/starling/sharing/internal/scratch"
)

var (
	// deadZoneKey widens the band that rounds to zero, and is in steps.
	deadZoneKey = Key{Name: "dead_zone", Default: 0.0, Range: "[0,1]"}
	// shrinkKey moves each decoded value towards zero, and is in steps.
	shrinkKey = Key{Name: "shrink", Default: 0.0, Range: "[0,1)"}
)

func init() {
	register(80, Definition{Name: "delta", Keys: []Key{stepKey, deadZoneKey, shrinkKey, gainKey}, Plan: planDelta})
}

func planDelta(s Setup) (Plan, error) {
	n := len(s.Initial)
	bitsEach := max(0.25, 1-s.number(deadZoneKey)) // typical: it depends on how training goes
	memo := deltacode.NewMemo()
	return Plan{
		New:               func(s Setup) (Strategy, error) { return newDelta(s, memo), nil },
		Payload:           int(float64(n) / 8 * bitsEach),
		State:             11 * n, // with its two vectors in the memo
		StatePerNeighbour: 5 * n,
		Scratch:           24 * n,
		NeedsFixedGraph:   true,
	}, nil
}

// delta sends x − x̂ rounded to multiples of a step, and entropy-coded. What rounding loses stays in
// x − x̂, and goes out later.
//
// A change is the step, and then the code of the multiples.
type delta struct {
	*stepped
	node        int
	memo        *deltacode.Memo // the same for all nodes of a plan
	deadZone    float64
	shrink      float32
	tensorSizes []int
	// current is set from a Share until the next Mix. Otherwise the own public copy is rounds behind x.
	current bool
}

func newDelta(s Setup, memo *deltacode.Memo) *delta {
	d := &delta{
		node:     s.Node,
		memo:     memo,
		deadZone: s.number(deadZoneKey),
		shrink:   float32(s.number(shrinkKey)),
	}
	for _, t := range s.Tensors {
		d.tensorSizes = append(d.tensorSizes, t.Size)
	}
	if len(s.Tensors) == 0 { // a caller with a bare vector
		d.tensorSizes = []int{len(s.Initial)}
	}
	d.stepped = newStepped(d, s)
	return d
}

func (d *delta) Share(dst []byte, round int, x []float32) ([]byte, error) {
	d.current = true
	return d.stepped.Share(dst, round, x)
}

// Decode implements Decoder. The vector is the neighbour's public copy, which is within about a step of its model.
func (d *delta) Decode(from int, payload []byte) ([]float32, error) {
	space := scratch.Get()
	defer scratch.Put(space)
	theirs := d.copyOf(from)
	apply, err := d.tracked.decode(payload, space, 0, theirs)
	if err != nil {
		return nil, err
	}
	apply()
	d.theirs[from] = theirs
	return theirs.values, nil
}

// Mix implements Decoder. It goes by the public copy, as Merge does: compared with x itself, the neighbours' copies
// would pull it back from every update that is too small to have been sent yet.
func (d *delta) Mix(x []float32, average func(own []float32)) {
	space := scratch.Get()
	defer scratch.Put(space)
	own := x
	if d.current {
		own = d.own.values
	}
	moved := space.Vector(0, len(x))
	copy(moved, own)
	average(moved)
	kernel.AddDifference(x, moved, own, d.gain)
	copy(d.previous, x)
	d.current = false
}

func (d *delta) reset(c *publicCopy) { c.context = deltacode.NewContext(d.tensorSizes) }

func (d *delta) encode(dst []byte, space *scratch.Space, own *publicCopy, x []float32) []byte {
	step := d.stepFor(x, own.values)
	change := space.Change(0)
	d.quantise(change, x, own.values, step)
	dst = appendStep(dst, step)
	dst = d.memo.Encode(d.node, own.context, dst, change, &space.Coding)
	d.apply(own, change, step)
	return dst
}

// quantise sets change to q = sign(d)·floor(|d|/step + 0.5 − dead zone), where d = x − public. Nearly all
// of q is 0 or ±1, which two thresholds on |d| tell without a division.
func (d *delta) quantise(change *deltacode.Vector, x, public []float32, step float32) {
	unit := branchless.Magnitude(step * float32(0.5+d.deadZone))
	large := unit + uint32(sort.Search(math.MaxInt32-int(unit), func(above int) bool {
		return d.multiples(math.Float32frombits(unit+uint32(above)), step) > 1
	}))
	change.Resize(len(x))
	kernel.Grade(change.Grades, x, public, unit, large)
	change.ListLarge(func(i int) int32 {
		difference := x[i] - public[i]
		return d.multiples(difference, step) * branchless.FloatSign(difference)
	})
}

// multiples returns |q| for a difference. It never falls as the difference grows, and is greatest for NaN.
func (d *delta) multiples(difference, step float32) int32 {
	rounded := math.Abs(float64(difference/step)) + 0.5 - d.deadZone
	if rounded < deltacode.MaxMagnitude {
		return int32(rounded)
	}
	return deltacode.MaxMagnitude
}

// apply computes x̂ += (q − shrink·sign(q))·step. Sender and receivers all use it, so their copies have the same bits.
func (d *delta) apply(c *publicCopy, change *deltacode.Vector, step float32) {
	// The outer conversion keeps any processor from fusing the product with the sum.
	amount := func(q int32) float32 { return float32((float32(q) - d.shrink*float32(branchless.Sign(q))) * step) }
	nothing := float32(math.Copysign(0, -1)) // adding +0 would change a −0
	kernel.AddByGrade(c.values, change.Grades, &[4]float32{
		kernel.GradeZero: nothing, kernel.GradeLarge: nothing, kernel.GradePlus: amount(1), kernel.GradeMinus: amount(-1),
	})
	for _, e := range change.Large {
		c.values[e.Index] += amount(e.Value)
	}
	c.context.Advance(change)
}

func (d *delta) decode(payload []byte, space *scratch.Space, slot int, theirs *publicCopy) (func(), error) {
	step, code, err := cutStep(payload)
	if err != nil {
		return nil, err
	}
	change := space.Change(slot)
	if err := d.memo.Decode(theirs.owner, d.node, theirs.context, change, code, &space.Coding); err != nil {
		return nil, err
	}
	return func() { d.apply(theirs, change, step) }, nil
}
