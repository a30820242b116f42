package sharing

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/sharing/internal/scratch"
)

// A sender that knows which of its changes a neighbour has missed need not start every copy afresh with a keyframe.
// It sends that neighbour alone the missing changes, or if those have grown too many, the public copy that they lead to.
// Package gossip keeps the payloads, and finds these two methods by their names.

// Join appends one payload that has the effect of several that Share has made in a row.
func (t *tracked) Join(dst []byte, payloads [][]byte) []byte {
	dst = appendHeader(dst, kindSeveral, 0)
	for _, payload := range payloads {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(payload)))
		dst = append(dst, payload...)
	}
	return dst
}

// Snapshot appends a payload that has the effect of all that Share has made so far.
func (t *tracked) Snapshot(dst []byte) []byte {
	payload := bytes.NewBuffer(appendHeader(dst, kindSnapshot, 0))
	_ = fields.Write(payload, t.own.state()...) // a Buffer takes every write
	return payload.Bytes()
}

// decodeSeveral applies the changes to a new copy, as each can be checked only after the one before it.
func (t *tracked) decodeSeveral(body []byte, space *scratch.Space, slot int, c *publicCopy) (func(), error) {
	next := t.newCopy()
	next.owner = c.owner
	next.checksum = c.checksum
	copy(next.values, c.values)
	if c.context != nil {
		copy(next.context.State(), c.context.State())
	}
	for len(body) > 0 {
		const lengthSize = 4
		if len(body) < lengthSize || int64(binary.LittleEndian.Uint32(body)) > int64(len(body)-lengthSize) {
			return nil, errCutShort
		}
		end := lengthSize + int(binary.LittleEndian.Uint32(body))
		payload := slices.Clone(body[lengthSize:end]) // the copy is aligned for floats
		apply, err := t.decodeOne(payload, space, slot, next)
		if err != nil {
			return nil, err
		}
		apply()
		body = body[end:]
	}
	return func() { *c = *next }, nil
}

func (t *tracked) decodeSnapshot(body []byte, c *publicCopy) (func(), error) {
	next := t.newCopy()
	r := bytes.NewReader(body)
	if fields.Read(r, next.state()...) != nil || r.Len() > 0 {
		return nil, errors.New("its public copy is of another size")
	}
	if !kernel.Finite(next.values) {
		return nil, errors.New("its public copy holds NaN or infinity")
	}
	return func() { *c = *next }, nil
}
