package datasets

import (
	"fmt"
	"strings"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

// raw is what a reader returns: samples, channels-last, with their labels as text.
type raw struct {
	shape  [3]int
	bytes  []byte
	floats []float32
	labels column
	users  column  // empty if the data has none
	fields []field // set for a table
}

// column is a list of texts, most of them repeats.
type column struct {
	values []string // distinct, in order of appearance
	codes  []int32  // per row, an index into values
	lookup map[string]int32
}

func (c *column) add(value string) {
	code, known := c.lookup[value]
	if !known {
		if c.lookup == nil {
			c.lookup = map[string]int32{}
		}
		code, value = int32(len(c.values)), strings.Clone(value) // or it would keep its whole line in memory
		c.lookup[value], c.values = code, append(c.values, value)
	}
	c.codes = append(c.codes, code)
}

func (c *column) at(row int) string { return c.values[c.codes[row]] }

func (r *raw) len() int   { return len(r.labels.codes) }
func (r *raw) width() int { return r.shape[0] * r.shape[1] * r.shape[2] }

func (r *raw) describe() string {
	if r.fields != nil {
		return "rows of a table"
	}
	if r.bytes != nil {
		return flat.Dimensions(r.shape[:]) + " bytes"
	}
	return flat.Dimensions(r.shape[:]) + " floats"
}

// allowCopy refuses if there is no memory to pick every row once more, with a list of the rows.
func (r *raw) allowCopy() error {
	return allow(int64(len(r.bytes)) + 4*int64(len(r.floats)) + 24*int64(r.len()))
}

// pick returns a copy that has only the given rows.
func (r *raw) pick(rows []int) *raw {
	picked := &raw{shape: r.shape, fields: r.fields, bytes: pickRows(r.bytes, rows, r.width()), floats: pickRows(r.floats, rows, r.width())}
	for _, row := range rows {
		picked.labels.add(r.labels.at(row))
		if r.users.codes != nil {
			picked.users.add(r.users.at(row))
		}
	}
	return picked
}

func pickRows[T any](values []T, rows []int, width int) []T {
	if values == nil {
		return nil
	}
	picked := make([]T, 0, len(rows)*width)
	for _, row := range rows {
		picked = append(picked, values[row*width:][:width]...)
	}
	return picked
}

// toChannelsLast reorders every sample of the given shape in place.
func toChannelsLast[T any](values []T, shape [3]int) {
	channels, pixels := shape[0], shape[1]*shape[2]
	if channels == 1 || pixels == 1 {
		return
	}
	planes := make([]T, channels*pixels)
	for ; len(values) > 0; values = values[len(planes):] {
		copy(planes, values)
		for c := range channels {
			for p, v := range planes[c*pixels:][:pixels] {
				values[p*channels+c] = v
			}
		}
	}
}

func mismatch(where string, samples, labels int) error {
	return fmt.Errorf("%s: there are %d labels for %d samples", where, labels, samples)
}
