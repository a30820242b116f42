package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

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

var headerBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// header returns the encoded header, in a buffer that is to be put back in headerBuffers.
func (f *Frame) header() *bytes.Buffer {
	buffer := headerBuffers.Get().(*bytes.Buffer)
	buffer.Reset()
	buffer.WriteByte(0) // the place of the length
	e := msgpack.GetEncoder()
	defer msgpack.PutEncoder(e)
	e.Reset(buffer)
	_ = e.EncodeArrayLen(headerFields) // a Buffer takes every write
	for _, field := range [headerFields]int{int(f.Kind), f.Round, f.Degree, len(f.Payload)} {
		_ = e.EncodeInt(int64(field))
	}
	buffer.Bytes()[0] = byte(buffer.Len() - 1)
	return buffer
}

// Size returns the bytes that the frame takes on the wire.
func (f *Frame) Size() int {
	header := f.header()
	defer headerBuffers.Put(header)
	return header.Len() + len(f.Payload)
}

// Write encodes a frame.
func Write(w io.Writer, f *Frame) error {
	header := f.header()
	defer headerBuffers.Put(header)
	if _, err := w.Write(header.Bytes()); err != nil || len(f.Payload) == 0 {
		return err
	}
	_, err := w.Write(f.Payload)
	return err
}

// Decoder reads frames from a source that may break off. It keeps the part of a payload that came
// before the break, so that the sender need not start again. The zero value is ready for use.
type Decoder struct {
	frame   *Frame // whose payload is being read; nil between frames
	guessed bool   // the frame is the caller's, so bytes are compared with its payload and not stored
	got     int
}

// Partial returns how many bytes of a payload came before the last Read failed.
// Unless that is 0, the next Read must be given the rest of the payload, with no header.
func (d *Decoder) Partial() int { return d.got }

// Reset drops a partial frame.
func (d *Decoder) Reset() {
	if d.frame != nil {
		d.frame.Release()
	}
	*d = Decoder{}
}

// Read decodes a frame. It takes no memory for a payload of more than limit bytes.
//
// The caller may have the frame already. Given the header and the payload's size, guess returns
// a held frame that has both, or nil. If its bytes are the ones that arrive, it is the result.
func (d *Decoder) Read(r io.Reader, limit int, guess func(h Header, size int) *Frame) (*Frame, error) {
	if d.got == 0 {
		d.Reset()
		h, size, err := readHeader(r, limit)
		if err != nil {
			return nil, err
		}
		d.frame = guess(h, size)
		d.guessed = d.frame != nil
		if !d.guessed {
			d.frame = blank(h, size)
		}
	}
	if d.guessed {
		if err := d.compare(r); err != nil {
			return nil, err
		}
	}
	n, err := io.ReadFull(r, d.frame.Payload[d.got:]) // nothing is left of a guess that was right
	d.got += n
	if err != nil {
		return nil, err
	}
	f := d.frame
	*d = Decoder{}
	return f, nil
}

// compare reads for as long as the payload is the guessed frame's. At a difference it takes a frame of its own.
func (d *Decoder) compare(r io.Reader) error {
	const chunkSize = 64 << 10
	buffer := blank(Header{}, chunkSize)
	defer buffer.Release()
	known := d.frame
	for d.guessed && d.got < len(known.Payload) {
		rest := known.Payload[d.got:]
		n, err := io.ReadFull(r, buffer.Payload[:min(chunkSize, len(rest))])
		chunk := buffer.Payload[:n]
		if !bytes.HasPrefix(rest, chunk) {
			d.frame = blank(known.Header, len(known.Payload))
			d.guessed = false
			copy(d.frame.Payload, known.Payload[:d.got])
			copy(d.frame.Payload[d.got:], chunk)
			known.Release()
		}
		d.got += n
		if err != nil {
			return err
		}
	}
	return nil
}

// blank returns a frame whose payload is to be overwritten.
func blank(h Header, size int) *Frame {
	f := New(h, size)
	f.Payload = f.Payload[:size]
	return f
}

// readHeader also skips a payload that is over the limit.
func readHeader(r io.Reader, limit int) (h Header, size int, err error) {
	var raw [1 + maxHeader]byte
	if _, err := io.ReadFull(r, raw[:1]); err != nil {
		return h, 0, err
	}
	if raw[0] > maxHeader {
		return h, 0, ErrGarbled
	}
	encoded := raw[1 : 1+raw[0]]
	if _, err := io.ReadFull(r, encoded); err != nil {
		return h, 0, err
	}
	h, size, err = decodeHeader(encoded)
	if err != nil || size <= limit {
		return h, size, err
	}
	if size/4 > limit { // not worth reading past
		return h, 0, fmt.Errorf("%w: it claims %d bytes, and the limit is %d", ErrGarbled, size, limit)
	}
	if _, err := io.CopyN(io.Discard, r, int64(size)); err != nil {
		return h, 0, err
	}
	return h, 0, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrOversized, size, limit)
}

// decodeHeader goes field by field: decoding into a value would let a few bytes claim gigabytes.
func decodeHeader(encoded []byte) (h Header, size int, err error) {
	source := bytes.NewReader(encoded)
	d := msgpack.GetDecoder()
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
