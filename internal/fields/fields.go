// Package fields writes and reads lists of fixed-size values, and slices of them, in little-endian order.
package fields

import (
	"encoding/binary"
	"io"

	"github.com/starling-learn/starling/internal/rawfloat"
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
