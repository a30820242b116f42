package codedtrain

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
)

// jobSize returns the bytes of a job: the slot and the block's first slot, every part's samples, and the model.
func (o *options) jobSize() int { return 4 * (2 + o.Code.N*o.Batch + o.size()) }

// resultSize returns the bytes of a result: the coded gradient and then the coded loss, in
// float64, as decoding amplifies rounding errors.
func (o *options) resultSize() int { return 8 * (o.size() + 1) }

// job is a slot's work. In its frame, and its result's, Round is a serial number, since a slot may be issued twice.
type job struct {
	slot    int
	first   int   // the first slot of its block
	samples []int // of all parts, one after another
	params  []float32
}

func (o *options) encode(serial int, j job) *wire.Frame {
	f := wire.New(wire.Header{Kind: wire.Job, Round: serial}, o.jobSize())
	for _, n := range append([]int{j.slot, j.first}, j.samples...) {
		f.Payload = binary.LittleEndian.AppendUint32(f.Payload, uint32(n))
	}
	f.Payload = append(f.Payload, rawfloat.Bytes(j.params)...)
	return f
}

// decode reads and checks a job. Its params may share the payload's memory.
func (o *options) decode(payload []byte) (j job, err error) {
	if len(payload) != o.jobSize() {
		return j, errors.New("it has the wrong size")
	}
	word := func(i int) int { return int(binary.LittleEndian.Uint32(payload[4*i:])) }
	j.slot = word(0)
	j.first = word(1)
	if j.first > j.slot || j.slot-j.first > o.Code.T {
		return j, errors.New("its block is out of range")
	}
	for i := range o.Code.N * o.Batch {
		sample := word(2 + i)
		if sample >= len(o.Samples.Indices) {
			return j, errors.New("it names a sample that does not exist")
		}
		j.samples = append(j.samples, sample)
	}
	j.params, err = sparse.Values(payload[4*(2+len(j.samples)):], o.size())
	return j, err
}

// valueAt returns a result's i-th number.
func valueAt(payload []byte, i int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(payload[8*i:]))
}

var errNotFinite = errors.New("it holds NaN or infinity")

func (o *options) checkResult(payload []byte) error {
	if len(payload) != o.resultSize() {
		return errors.New("it has the wrong size")
	}
	for i := range len(payload) / 8 {
		if v := valueAt(payload, i); v-v != 0 { // true of NaN and infinity alone
			return errNotFinite
		}
	}
	return nil
}
