package codedserve

import (
	"encoding/binary"
	"slices"

	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
)

// maxPayload returns the largest payload that a node sends.
func (o *options) maxPayload() int {
	return max(4+4*o.inputSize(), 4+4*o.outputs(), o.Background)
}

// A job or a result is a 32-bit tag and then floats, and its Round is the query's or the task's number.
// In a job for a worker, the tag is 1 + the worker to send filler to, or 0. In a result for the client
// it is one of these, and there are no floats if no worker could answer.
const (
	tagExact    = 0
	tagEstimate = 1
)

// pack returns a job or a result.
func pack(kind wire.Kind, number, tag int, values []float32) *wire.Frame {
	f := wire.New(wire.Header{Kind: kind, Round: number}, 4+4*len(values))
	f.Payload = binary.LittleEndian.AppendUint32(f.Payload, uint32(tag))
	f.Payload = append(f.Payload, rawfloat.Bytes(values)...)
	return f
}

// unpack returns a frame's tag and a copy of its values, which must be count finite numbers.
func unpack(f *wire.Frame, count int) (tag int, values []float32, err error) {
	values, err = sparse.Values(f.Payload[min(4, len(f.Payload)):], count)
	if err != nil {
		return 0, nil, err
	}
	return int(binary.LittleEndian.Uint32(f.Payload)), slices.Clone(values), nil
}
