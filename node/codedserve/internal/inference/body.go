package inference

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// A body is read in pieces, each as large as all before it, between these sizes.
const (
	firstPiece   = 4 << 10
	largestPiece = 1 << 20
)

var errTooLarge = problem{
	http.StatusRequestEntityTooLarge,
	fmt.Errorf("the body is over the limit of %d MiB; send fewer rows at a time", maxBody>>20),
}

// readBody returns a request's body, decompressed. The limit applies both before and after that.
func readBody(r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBody {
		return nil, errTooLarge
	}
	// The limit on what arrives is enforced by the reader that route has put around the body.
	var plain io.ReadCloser
	var err error
	switch encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
		return readPieces(clientOf(r), r.Body, int(r.ContentLength))
	case "gzip", "x-gzip":
		plain, err = gzip.NewReader(r.Body)
	case "deflate": // which in HTTP means zlib's format
		plain, err = zlib.NewReader(r.Body)
	default:
		err := fmt.Errorf("the Content-Encoding %.40q is not supported; use gzip, deflate or none", encoding)
		return nil, problem{http.StatusUnsupportedMediaType, err}
	}
	if err != nil {
		return nil, explainReading(err)
	}
	return readPieces(clientOf(r), http.MaxBytesReader(nil, plain, maxBody), -1)
}

// readPieces takes memory as a body arrives, and not as its header announces it, so one that stalls early costs little.
// The length is -1 if it is not known.
func readPieces(c *client, body io.Reader, length int) ([]byte, error) {
	var pieces [][]byte
	size := 0
	announced := length + 1 // with a byte to spare, to find the end
	for {
		next := min(max(firstPiece, size), largestPiece)
		if announced > size {
			next = min(next, announced-size)
		}
		if err := c.hold(size+next, max(size+next, announced)); err != nil {
			return nil, err
		}
		piece, err := fill(body, make([]byte, next))
		pieces = append(pieces, piece)
		size += len(piece)
		if errors.Is(err, io.EOF) {
			return bytes.Join(pieces, nil), nil
		} else if err != nil {
			return nil, explainReading(err)
		}
	}
}

func explainReading(err error) error {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return errTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return problem{http.StatusRequestTimeout, fmt.Errorf("the request did not arrive within %v", readTimeout)}
	}
	return fmt.Errorf("the body is cut short, or is not compressed as its Content-Encoding says: %w", err)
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
