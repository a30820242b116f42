package p2p

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const maxMessage = 1 << 30

// A message on the mesh is a varint, which stands for one of these, and then its bytes.
const (
	stillHere = iota
	notReady
	emptyMessage // and each number above it, one byte more
)

var errNotReady = errors.New("it is not ready")

func writeMessages(w io.Writer, messages ...[]byte) error {
	out := bufio.NewWriter(w)
	for _, message := range messages {
		_, _ = out.Write(binary.AppendUvarint(nil, emptyMessage+uint64(len(message)))) // Flush reports any error
		_, _ = out.Write(message)
	}
	return out.Flush()
}

// readMessage skips heartbeats.
func readMessage(r *bufio.Reader) ([]byte, error) {
	for {
		head, err := binary.ReadUvarint(r)
		switch {
		case err != nil:
			return nil, err
		case head == stillHere:
			continue
		case head == notReady:
			return nil, errNotReady
		case head-emptyMessage > maxMessage:
			return nil, fmt.Errorf("it sent a message of %d bytes, and the limit is %d", head-emptyMessage, maxMessage)
		}
		var message bytes.Buffer // it grows as the bytes come, whatever was claimed
		_, err = io.CopyN(&message, r, int64(head-emptyMessage))
		return message.Bytes(), err
	}
}
