package strategy

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/store/fields"
	"github.com/starling-learn/starling/sharing"
	"github.com/starling-learn/starling/sharing/internal/deltacode"
)

// tracked is what choco and delta have in common. Every node has a public copy x̂ that
// its neighbours track, and each message is a change to it. Then
//
//	x += gain · Σ_j w_ij·(x̂_j − x̂_i)
//
// A payload starts with two 32-bit words: its kind, and a checksum of the messages that
// it builds on. A receiver whose checksum differs has missed one, and rejects it. The
// sender hears of that, and next sends a keyframe: the whole vector, which builds on nothing.
type tracked struct {
	codec     codec
	gain      float32
	start     []float32 // every public copy at first; nil for zeros
	size      int
	own       *publicCopy
	theirs    map[int]*publicCopy
	keyframes bool // whether the next message must be one
}

const (
	trackedHeader = 8
	kindChange    = 0
	kindKeyframe  = 1
)

// codec is the part that differs: how changes to a public copy are chosen and encoded.
type codec interface {
	// encode appends a change that brings the copy closer to x, and applies it.
	encode(dst []byte, w *workspace, own *publicCopy, x []float32) []byte
	// decode checks a change, and returns the function that applies it.
	// Each message of a round has its own slot in the workspace.
	decode(payload []byte, w *workspace, slot int, theirs *publicCopy) (apply func(), err error)
	// reset readies a copy's context for a start, or for what follows a keyframe.
	reset(c *publicCopy)
}

type publicCopy struct {
	checksum uint32
	values   []float32
	context  *deltacode.Context // delta's only
}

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

func (t *tracked) rebase(c *publicCopy, values []float32) {
	c.checksum = 0
	copy(c.values, values)
	t.codec.reset(c)
}

// Missed implements sharing.Resynchroniser.
func (t *tracked) Missed(int) { t.keyframes = true }

func (t *tracked) Share(dst []byte, _ int, x []float32) ([]byte, error) {
	start := len(dst)
	if t.keyframes {
		t.keyframes = false
		t.rebase(t.own, x)
		dst = append(binary.LittleEndian.AppendUint64(dst, kindKeyframe), rawfloat.Bytes(x)...)
	} else {
		w := borrow()
		defer w.release()
		dst = t.codec.encode(binary.LittleEndian.AppendUint64(dst, uint64(t.own.checksum)<<32|kindChange), w, t.own, x)
	}
	t.own.checksum = crc32.Checksum(dst[start:], castagnoli)
	return dst, nil
}

func (t *tracked) decode(payload []byte, w *workspace, slot int, c *publicCopy) (apply func(), err error) {
	if len(payload) < trackedHeader {
		return nil, errCutShort
	}
	switch kind, base := binary.LittleEndian.Uint32(payload), binary.LittleEndian.Uint32(payload[4:]); {
	case kind == kindKeyframe:
		values, err := sparse.Values(payload[trackedHeader:], t.size)
		return func() { t.rebase(c, values) }, err
	case kind != kindChange:
		return nil, errors.New("the payload is of an unknown kind")
	case base != c.checksum:
		return nil, errors.New("it builds on a message that was missed")
	}
	return t.codec.decode(payload[trackedHeader:], w, slot, c)
}

func (t *tracked) Merge(_ int, x []float32, received []sharing.Message) (err error) {
	w := borrow()
	defer w.release()
	changes, copies := make([]func(), len(received)), make([]*publicCopy, len(received))
	for j, m := range received {
		if copies[j] = t.theirs[m.From]; copies[j] == nil {
			copies[j] = t.newCopy()
		}
		if changes[j], err = t.decode(m.Payload, w, j, copies[j]); err != nil {
			return &sharing.MessageError{From: m.From, Err: err}
		}
	}
	for j, m := range received {
		changes[j]()
		t.theirs[m.From], copies[j].checksum = copies[j], crc32.Checksum(m.Payload, castagnoli)
		kernel.AddDifference(x, copies[j].values, t.own.values, t.gain*float32(m.Weight))
	}
	return nil
}

func (t *tracked) Save(w io.Writer) error {
	all := append([]any{t.keyframes, uint32(len(t.theirs))}, t.own.state()...)
	for _, id := range slices.Sorted(maps.Keys(t.theirs)) {
		all = append(append(all, uint32(id)), t.theirs[id].state()...)
	}
	return fields.Write(w, all...)
}

func (t *tracked) Restore(r io.Reader) error {
	var count, id uint32
	if err := fields.Read(r, append([]any{&t.keyframes, &count}, t.own.state()...)...); err != nil {
		return err
	}
	for range count {
		c := t.newCopy()
		if err := fields.Read(r, append([]any{&id}, c.state()...)...); err != nil {
			return err
		}
		t.theirs[int(id)] = c
	}
	return nil
}
