// Package limits bounds what reading a data set may take, so that a bad file is refused before memory runs out.
package limits

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/internal/system/memorylimit"
)

// The most that a data set may have.
const (
	Bytes   = 8 << 30   // of one array, in memory
	Floats  = Bytes / 4 // the same, in 32-bit floats
	Samples = 100_000_000
	Classes = 10_000
)

// Beyond smallBytes, an array may be at most maxExpansion times the size of its file.
// Real data compresses by 2 to 50; a run of zeros by 1000.
const (
	smallBytes   = 64 << 20
	maxExpansion = 250
)

// Allow refuses to take more memory than the process may have.
func Allow(bytes int64) error {
	if err := memorylimit.Allow(bytes); err != nil {
		return fmt.Errorf("reading the data needs %w; use less data or a higher limit", err)
	}
	return nil
}

// Expansion stops a text, which has no header to check, once it has grown too far beyond its file.
func Expansion(r io.Reader, fileSize int64) io.Reader {
	return &boundedReader{r, max(smallBytes, maxExpansion*fileSize)}
}

// boundedReader fails at its bound, where an io.LimitedReader would pass for the end of the file.
type boundedReader struct {
	io.Reader
	left int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.left < 0 {
		return 0, fmt.Errorf("the file unzips to over the limit of %d times its size; "+
			"it must be stored uncompressed", maxExpansion)
	}
	n, err := b.Reader.Read(p)
	b.left -= int64(n)
	return n, err
}

// ArrayBytes returns the size of an array that a header announces, if it is within the limits.
func ArrayBytes(shape []int, itemSize int, fileSize int64) (int, error) {
	size := float64(itemSize) // a float cannot wrap around, and is exact within the limit
	for _, n := range shape {
		if n < 1 {
			return 0, fmt.Errorf("the array is empty: its shape is %v", shape)
		}
		size *= float64(n)
	}
	switch {
	case shape[0] > Samples:
		return 0, fmt.Errorf("the header claims %d samples, over the limit of %d", shape[0], Samples)
	case size > Bytes:
		return 0, fmt.Errorf("the header claims an array of %v, over the limit of %s", shape, humanize.IBytes(Bytes))
	case size > smallBytes && size > maxExpansion*float64(fileSize):
		return 0, fmt.Errorf("the header claims %s in a file of %s, over the limit of %d times its size; "+
			"the file is cut short, or must be stored uncompressed",
			humanize.IBytes(uint64(size)), humanize.IBytes(uint64(fileSize)), maxExpansion)
	}
	return int(size), nil
}

// Unpacked refuses a size that a compressed file claims for its content, if it is over the limits.
// The error completes a sentence such as "the parts unzip to".
func Unpacked(size float64, fileSize int64) error {
	switch {
	case size > Bytes:
		return fmt.Errorf("%s, over the limit of %s", humanize.IBytes(uint64(min(size, 1<<63))), humanize.IBytes(Bytes))
	case size > smallBytes && size > maxExpansion*float64(fileSize):
		return fmt.Errorf("%s, over the limit of %d times the file's size; if the file is sound, save the table as CSV",
			humanize.IBytes(uint64(size)), maxExpansion)
	}
	return nil
}
