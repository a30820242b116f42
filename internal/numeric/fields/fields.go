// Package fields writes and reads lists of fixed-size values, and slices of them, in little-endian order.
package fields

import (
	"encoding/binary"
	"encoding/json"
	"io"

	"github.com/starling-learn/starling/internal/numeric/rawfloat"
)

// Write writes each field in turn.
func Write(w io.Writer, fields ...any) (err error) {
	for _, field := range fields {
		if floats, ok := field.([]float32); ok {
			_, err = w.Write(rawfloat.Bytes(floats))
		} else {
			err = binary.Write(w, binary.LittleEndian, field)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Read reads what Write wrote, into pointers and into slices of the same lengths.
func Read(r io.Reader, fields ...any) error {
	for _, field := range fields {
		if err := binary.Read(r, binary.LittleEndian, field); err != nil {
			return err
		}
	}
	return nil
}

// maxJSON bounds what ReadJSON takes.
const maxJSON = 64 << 20

// WriteJSON writes v as JSON, after its length.
func WriteJSON(w io.Writer, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return Write(w, uint32(len(text)), text)
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON(r io.Reader, v any) error {
	var length uint32
	if err := Read(r, &length); err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(r, min(int64(length), maxJSON)))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, v)
}
