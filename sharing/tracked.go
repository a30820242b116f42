package sharing

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing/internal/deltacode"
	"github.com/starling-learn/starling/sharing/internal/scratch"
)

// tracked is what choco, delta and lowrank have in common. Every node has a public copy x̂ that its neighbours
// track, and each message is a change to it. Then
//
//	x += gain · Σ_j w_ij·(x̂_j − x̂_i)
//
// Both ends of a link use the same two copies and the same weight, so what one gains the other loses,
// and the nodes' mean is preserved however coarse the copies are. Under weighting by samples n, the two
// ends have the same n_i·w_ij, which preserves the sample-weighted mean likewise.
//
// A payload starts with two 32-bit words: its kind, and a checksum of the messages that it builds on.
// A receiver whose checksum differs has missed one, and rejects it. The sender hears of that, and next
// sends a keyframe: the whole vector, which builds on nothing. So does a node that starts in the middle of a run
// or skips rounds. One change would leave its copy far from its model, and pull its neighbours there.
type tracked struct {
	codec       codec
	gain        float32
	start       []float32 // every public copy at first; nil for zeros
	size        int
	own         *publicCopy
	theirs      map[int]*publicCopy // by neighbour, from its first message on
	keyframeDue bool
	next        int // the round that follows the last one shared, or anyRound
}

// anyRound stands for the round of a checkpoint, which does not record it.
const anyRound = -1

const (
	trackedHeader = 8 // bytes
	kindChange    = 0
	kindKeyframe  = 1
	// These two are repairs, for one neighbour.
	kindSeveral  = 2
	kindSnapshot = 3
)

// codec is the part that differs: how changes to a public copy are chosen and encoded.
type codec interface {
	// encode appends a change that brings the copy closer to x, and applies it.
	encode(dst []byte, space *scratch.Space, own *publicCopy, x []float32) []byte
	// decode checks a change, and returns the function that applies it. Until that is called, the copy
	// is as it was. Each message of a round has its own slot in the scratch space.
	decode(payload []byte, space *scratch.Space, slot int, theirs *publicCopy) (apply func(), err error)
	// reset readies a copy's context for a start, or for what follows a keyframe.
	reset(c *publicCopy)
}

// publicCopy is one node's x̂, as that node or a neighbour holds it.
type publicCopy struct {
	owner int // the neighbour, in what copyOf returns
	// checksum is that of the last payload. That holds the checksum before it, so this one stands for
	// every message since the last keyframe.
	checksum uint32
	values   []float32
	context  *deltacode.Context // delta's only
}

// state lists what a checkpoint holds of the copy, to write from or to read into.
func (c *publicCopy) state() []any {
	if c.context == nil {
		return []any{&c.checksum, c.values}
	}
	return []any{&c.checksum, c.values, c.context.State()}
}

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errCutShort = errors.New("the payload is cut short")
)

func newTracked(c codec, gain float64, start []float32, size int) *tracked {
	t := &tracked{codec: c, gain: float32(gain), start: start, size: size, theirs: map[int]*publicCopy{}}
	t.own = t.newCopy()
	return t
}

func (t *tracked) newCopy() *publicCopy {
	c := &publicCopy{values: make([]float32, t.size)}
	t.rebase(c, t.start)
	return c
}

// rebase makes a copy start afresh from the given values.
func (t *tracked) rebase(c *publicCopy, values []float32) {
	c.checksum = 0
	copy(c.values, values)
	t.codec.reset(c)
}

// Missed implements Resynchroniser. All neighbours get the same payload, so all get the keyframe.
func (t *tracked) Missed(int) { t.keyframeDue = true }

func appendHeader(dst []byte, kind, base uint32) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, kind)
	return binary.LittleEndian.AppendUint32(dst, base)
}

func (t *tracked) Share(dst []byte, round int, x []float32) ([]byte, error) {
	start := len(dst)
	skipped := t.next != anyRound && round > t.next
	t.next = round + 1
	if t.keyframeDue || skipped {
		t.keyframeDue = false
		t.rebase(t.own, x)
		dst = appendHeader(dst, kindKeyframe, 0)
		dst = append(dst, rawfloat.Bytes(x)...)
	} else {
		space := scratch.Get()
		defer scratch.Put(space)
		dst = appendHeader(dst, kindChange, t.own.checksum)
		dst = t.codec.encode(dst, space, t.own, x)
	}
	t.own.checksum = crc32.Checksum(dst[start:], castagnoli)
	return dst, nil
}

// copyOf returns a neighbour's public copy, or before its first message, a new one.
func (t *tracked) copyOf(neighbour int) *publicCopy {
	c := t.theirs[neighbour]
	if c == nil {
		c = t.newCopy()
	}
	c.owner = neighbour
	return c
}

// decode checks a payload of any kind, and returns the function that applies it to c.
func (t *tracked) decode(payload []byte, space *scratch.Space, slot int, c *publicCopy) (func(), error) {
	if len(payload) < trackedHeader {
		return nil, errCutShort
	}
	switch binary.LittleEndian.Uint32(payload) {
	case kindSeveral:
		return t.decodeSeveral(payload[trackedHeader:], space, slot, c)
	case kindSnapshot:
		return t.decodeSnapshot(payload[trackedHeader:], c)
	}
	return t.decodeOne(payload, space, slot, c)
}

// decodeOne is decode for a payload that Share has made.
func (t *tracked) decodeOne(payload []byte, space *scratch.Space, slot int, c *publicCopy) (func(), error) {
	change, err := t.decodeBody(payload, space, slot, c)
	if err != nil {
		return nil, err
	}
	return func() {
		change()
		c.checksum = crc32.Checksum(payload, castagnoli)
	}, nil
}

func (t *tracked) decodeBody(payload []byte, space *scratch.Space, slot int, c *publicCopy) (func(), error) {
	if len(payload) < trackedHeader {
		return nil, errCutShort
	}
	kind := binary.LittleEndian.Uint32(payload)
	base := binary.LittleEndian.Uint32(payload[4:])
	body := payload[trackedHeader:]
	switch {
	case kind == kindKeyframe:
		values, err := sparse.Values(body, t.size)
		return func() { t.rebase(c, values) }, err
	case kind != kindChange:
		return nil, errors.New("the payload is of an unknown kind")
	case base != c.checksum:
		return nil, errors.New("it builds on a message that was missed, so the sender is asked for its whole model")
	}
	return t.codec.decode(body, space, slot, c)
}

// Merge decodes every message before it applies any, so a rejection leaves all as it was.
func (t *tracked) Merge(_ int, x []float32, received []Message) error {
	space := scratch.Get()
	defer scratch.Put(space)
	copies := make([]*publicCopy, len(received))
	changes := make([]func(), len(received))
	for j, m := range received {
		copies[j] = t.copyOf(m.From)
		apply, err := t.decode(m.Payload, space, j, copies[j])
		if err != nil {
			return &MessageError{From: m.From, Err: err}
		}
		changes[j] = apply
	}
	for j, m := range received {
		changes[j]()
		t.theirs[m.From] = copies[j]
	}
	const block = 2048 // values, so that x and the own copy stay in the cache from one neighbour to the next
	for from := 0; from < len(x); from += block {
		part := x[from:min(from+block, len(x))]
		for j, m := range received {
			kernel.AddDifference(part, copies[j].values[from:], t.own.values[from:], t.gain*float32(m.Weight))
		}
	}
	return nil
}

func (t *tracked) Save(w io.Writer) error {
	all := []any{t.keyframeDue, uint32(len(t.theirs))}
	all = append(all, t.own.state()...)
	for _, id := range slices.Sorted(maps.Keys(t.theirs)) {
		all = append(all, uint32(id))
		all = append(all, t.theirs[id].state()...)
	}
	return fields.Write(w, all...)
}

func (t *tracked) Restore(r io.Reader) error {
	t.next = anyRound
	var neighbours uint32
	if err := fields.Read(r, &t.keyframeDue, &neighbours); err != nil {
		return err
	}
	if err := fields.Read(r, t.own.state()...); err != nil {
		return err
	}
	for range neighbours {
		var id uint32
		if err := fields.Read(r, &id); err != nil {
			return err
		}
		c := t.newCopy()
		if err := fields.Read(r, c.state()...); err != nil {
			return err
		}
		t.theirs[int(id)] = c
	}
	return nil
}
