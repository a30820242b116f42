package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/vmihailenco/msgpack/v5"
)

const (
	headerFields = 4
	maxHeader    = 1 + 9*headerFields
)

var (
	// ErrGarbled reports a header that makes no sense. What follows it cannot be read.
	ErrGarbled = errors.New("its header is garbled")
	// ErrOversized reports a payload that was over the limit, and was skipped.
	ErrOversized = errors.New("it is oversized")
)

func (f *Frame) header() []byte {
	buffer, e := bytes.NewBuffer(make([]byte, 1, 1+maxHeader)), msgpack.GetEncoder()
	defer msgpack.PutEncoder(e)
	e.Reset(buffer)
	_ = e.EncodeArrayLen(headerFields) // a Buffer takes every write
	for _, field := range [headerFields]int{int(f.Kind), f.Round, f.Degree, len(f.Payload)} {
		_ = e.EncodeInt(int64(field))
	}
	buffer.Bytes()[0] = byte(buffer.Len() - 1)
	return buffer.Bytes()
}

// Size returns the bytes that the frame takes on the wire.
func (f *Frame) Size() int { return len(f.header()) + len(f.Payload) }

// Write encodes a frame.
func Write(w io.Writer, f *Frame) error {
	if _, err := w.Write(f.header()); err != nil || len(f.Payload) == 0 {
		return err
	}
	_, err := w.Write(f.Payload)
	return err
}

// Read decodes a frame. It takes no memory for a payload of more than limit bytes.
//
// The caller may have the frame already. Given the header and the payload's size, guess returns
// a held frame that has both, or nil. If its bytes are the ones that arrive, it is the result.
func Read(r io.Reader, limit int, guess func(h Header, size int) *Frame) (*Frame, error) {
	var raw [1 + maxHeader]byte
	if _, err := io.ReadFull(r, raw[:1]); err != nil {
		return nil, err
	}
	if raw[0] > maxHeader {
		return nil, ErrGarbled
	}
	encoded := raw[1 : 1+raw[0]]
	if _, err := io.ReadFull(r, encoded); err != nil {
		return nil, err
	}
	h, size, err := decodeHeader(encoded)
	if err != nil {
		return nil, err
	}
	if size > limit {
		if size/4 > limit { // not worth reading past
			return nil, fmt.Errorf("%w: it claims %d bytes, and the limit is %d", ErrGarbled, size, limit)
		}
		if _, err := io.CopyN(io.Discard, r, int64(size)); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrOversized, size, limit)
	}
	if known := guess(h, size); known != nil {
		return readLike(r, known)
	}
	return readPayload(r, h, size)
}

func readPayload(r io.Reader, h Header, size int) (*Frame, error) {
	f := New(h, size)
	f.Payload = f.Payload[:size]
	if _, err := io.ReadFull(r, f.Payload); err != nil {
		f.Release()
		return nil, err
	}
	return f, nil
}

// readLike compares a payload with known's as it comes, and takes memory only at a difference.
func readLike(r io.Reader, known *Frame) (*Frame, error) {
	const chunkSize = 64 << 10
	defer known.Release()
	buffer := New(Header{}, chunkSize)
	defer buffer.Release()
	for at, size := 0, len(known.Payload); at < size; at += chunkSize {
		chunk := buffer.Payload[:min(chunkSize, size-at)]
		if _, err := io.ReadFull(r, chunk); err != nil {
			return nil, err
		}
		if !bytes.HasPrefix(known.Payload[at:], chunk) {
			return readPayload(io.MultiReader(bytes.NewReader(known.Payload[:at]), bytes.NewReader(chunk), r), known.Header, size)
		}
	}
	return known.Hold(), nil
}

// decodeHeader goes field by field: decoding into a value would let a few bytes claim gigabytes.
func decodeHeader(encoded []byte) (h Header, size int, err error) {
	source, d := bytes.NewReader(encoded), msgpack.GetDecoder()
	defer msgpack.PutDecoder(d)
	d.Reset(source)
	if n, err := d.DecodeArrayLen(); err != nil || n != headerFields {
		return h, 0, ErrGarbled
	}
	var fields [headerFields]int
	for i := range fields {
		v, err := d.DecodeInt64()
		if err != nil || v < 0 || v > math.MaxInt/2 {
			return h, 0, ErrGarbled
		}
		fields[i] = int(v)
	}
	if fields[0] >= int(kinds) || source.Len() > 0 {
		return h, 0, ErrGarbled
	}
	return Header{Kind(fields[0]), fields[1], fields[2]}, fields[3], nil
}
