package datasets

import (
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/internal/system/memorylimit"
)

const (
	maxBytes   = 8 << 30 // of one array, in memory
	maxSamples = 100_000_000
	maxClasses = 10_000

	maxColumns    = 100_000
	maxCategories = 1000 // of one column
	maxRowBytes   = 4 << 20
	maxPixels     = 4096 * 4096 // of one image

	// Beyond smallBytes, an array may be at most maxExpansion times the size of its file.
	// Real data compresses by 2 to 50; a run of zeros by 1000.
	smallBytes   = 64 << 20
	maxExpansion = 250
)

// allow refuses to take more memory than the process may have.
func allow(bytes int64) error {
	if err := memorylimit.Allow(bytes); err != nil {
		return fmt.Errorf("reading the data needs %w; use less data or a higher limit", err)
	}
	return nil
}

// growFloats makes room for at least one more row of a text, and for as many values as are expected in all.
func (r *raw) growFloats(width, expected int) error {
	held := len(r.floats)
	if cap(r.floats)-held >= width {
		return nil
	}
	size := max(expected, held+held/4+width)
	// The labels and the users grow beside the values, and are copied as they do.
	if err := allow(4*int64(size) + 16*int64(size/max(1, width))); err != nil {
		return err
	}
	r.floats = slices.Grow(r.floats, size-held)
	return nil
}

// limitExpansion stops a text, which has no header to check, once it has grown too far beyond its file.
func limitExpansion(r io.Reader, fileSize int64) io.Reader {
	return &expansion{r, max(smallBytes, maxExpansion*fileSize)}
}

type expansion struct {
	io.Reader
	left int64
}

func (e *expansion) Read(p []byte) (int, error) {
	if e.left < 0 {
		return 0, fmt.Errorf("the file unzips to over the limit of %d times its size; it must be stored uncompressed", maxExpansion)
	}
	n, err := e.Reader.Read(p)
	e.left -= int64(n)
	return n, err
}

// arrayBytes returns the size of an array that a header announces, if it is within the limits.
func arrayBytes(shape []int, itemSize int, fileSize int64) (int, error) {
	size := float64(itemSize)
	for _, n := range shape {
		if n < 1 {
			return 0, fmt.Errorf("the array is empty: its shape is %v", shape)
		}
		size *= float64(n)
	}
	switch {
	case shape[0] > maxSamples:
		return 0, fmt.Errorf("the header claims %d samples, over the limit of %d", shape[0], maxSamples)
	case size > maxBytes:
		return 0, fmt.Errorf("the header claims an array of %v, over the limit of %s", shape, humanize.IBytes(maxBytes))
	case size > smallBytes && size > maxExpansion*float64(fileSize):
		return 0, fmt.Errorf("the header claims %s in a file of %s, over the limit of %d times its size; "+
			"the file is cut short, or must be stored uncompressed",
			humanize.IBytes(uint64(size)), humanize.IBytes(uint64(fileSize)), maxExpansion)
	}
	return int(size), nil
}
