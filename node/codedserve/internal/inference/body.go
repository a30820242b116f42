package inference

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

// A body is read in pieces, each as large as all before it, between these sizes.
const (
	firstPiece   = 4 << 10
	largestPiece = 1 << 20
)

var errTooLarge = problem{
	http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over the limit of %d MiB", maxBody>>20),
}

// readBody takes memory as the body arrives, and not as its header announces it, so one that stalls early costs little.
func readBody(r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBody {
		return nil, errTooLarge
	}
	var pieces [][]byte
	size := 0
	announced := int(r.ContentLength) + 1 // with a byte to spare, to find the end; 0 if the length is unknown
	for {
		next := min(max(firstPiece, size), largestPiece)
		if announced > size {
			next = min(next, announced-size)
		}
		if err := clientOf(r).hold(size+next, max(size+next, announced)); err != nil {
			return nil, err
		}
		// The limit on the body is enforced by the reader that route has put around it.
		piece, err := fill(r.Body, make([]byte, next))
		pieces = append(pieces, piece)
		size += len(piece)
		_, tooLarge := errors.AsType[*http.MaxBytesError](err)
		switch {
		case errors.Is(err, io.EOF):
			return bytes.Join(pieces, nil), nil
		case tooLarge:
			return nil, errTooLarge
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, problem{http.StatusRequestTimeout, fmt.Errorf("the request did not arrive within %v", readTimeout)}
		case err != nil:
			return nil, fmt.Errorf("the body is cut short: %w", err)
		}
	}
}

// fill returns as much of a buffer as could be read. Unlike io.ReadFull, it tells a body's end from its being cut short.
func fill(r io.Reader, buffer []byte) ([]byte, error) {
	for filled := 0; filled < len(buffer); {
		n, err := r.Read(buffer[filled:])
		filled += n
		if err != nil {
			return buffer[:filled], err
		}
	}
	return buffer, nil
}
