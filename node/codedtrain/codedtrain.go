package codedtrain

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/node/internal/coding"
)

// options is what the master and the workers have in common.
type options struct {
	Model learning.Differentiable
	Code  *coding.Code
	// Samples is the whole training set, which every worker has. Batch is how many make one part of a slot.
	Samples learning.Shard
	Batch   int
	// Rates has one learning rate per model. There are more than Code.T models, so that
	// a model's gradient is decoded before its next turn.
	Rates     []float64
	Deadline  time.Duration // 0: twice the recent median reply time
	Straggler role.Straggler
}

func (o *options) size() int { return o.Model.Layout().Size }

// jobSize returns the bytes of a job: the slot and the block's first slot, every part's samples, and the model.
func (o *options) jobSize() int { return 4 * (2 + o.Code.N*o.Batch + o.size()) }

// resultSize returns the bytes of a result: the coded gradient and then the coded loss, in
// float64, as decoding amplifies rounding errors.
func (o *options) resultSize() int { return 8 * (o.size() + 1) }

// job is a slot's work. In its frame, and its result's, Round is a serial number, since a slot may be issued twice.
type job struct {
	slot, first int
	samples     []int
	params      []float32
}

func (o *options) encode(serial int, j job) *wire.Frame {
	f := wire.New(wire.Header{Kind: wire.Job, Round: serial}, o.jobSize())
	for _, n := range append([]int{j.slot, j.first}, j.samples...) {
		f.Payload = binary.LittleEndian.AppendUint32(f.Payload, uint32(n))
	}
	f.Payload = append(f.Payload, rawfloat.Bytes(j.params)...)
	return f
}

func (o *options) decode(payload []byte) (j job, err error) {
	if len(payload) != o.jobSize() {
		return j, errors.New("it has the wrong size")
	}
	word := func(i int) int { return int(binary.LittleEndian.Uint32(payload[4*i:])) }
	if j.slot, j.first = word(0), word(1); j.first > j.slot || j.slot-j.first > o.Code.T {
		return j, errors.New("its block is out of range")
	}
	for i := range o.Code.N * o.Batch {
		if j.samples = append(j.samples, word(2+i)); word(2+i) >= len(o.Samples.Indices) {
			return j, errors.New("it names a sample that does not exist")
		}
	}
	j.params, err = sparse.Values(payload[4*(2+len(j.samples)):], o.size())
	return j, err
}

func valueAt(payload []byte, i int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(payload[8*i:]))
}

var errNotFinite = errors.New("it holds NaN or infinity")

func (o *options) checkResult(payload []byte) error {
	if len(payload) != o.resultSize() {
		return errors.New("it has the wrong size")
	}
	for i := range len(payload) / 8 {
		if v := valueAt(payload, i); v-v != 0 {
			return errNotFinite
		}
	}
	return nil
}
