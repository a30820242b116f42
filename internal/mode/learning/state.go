package learning

import (
	"bytes"
	"encoding/binary"
	"io"
)

// WriteState writes a learner's state with its length in front. A checkpoint joins its parts without
// lengths, and a user's code may read ahead, as most decoders do.
func WriteState(w io.Writer, state []byte) error {
	if err := binary.Write(w, binary.LittleEndian, int64(len(state))); err != nil {
		return err
	}
	_, err := w.Write(state)
	return err
}

// ReadState reads what WriteState wrote, and no more. The buffer grows only as bytes come, so a wrong length costs no memory.
func ReadState(r io.Reader) ([]byte, error) {
	var length int64
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	var state bytes.Buffer
	_, err := io.CopyN(&state, r, length)
	return state.Bytes(), err
}
