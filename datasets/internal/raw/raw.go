// Package raw holds samples as the reader of any format returns them: not yet scaled, and with their labels as text.
package raw

import (
	"math"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// Samples is a list of samples of one shape, stored one after another with their channels last.
type Samples struct {
	Shape  [3]int    // channels, height and width
	Bytes  []byte    // either these,
	Floats []float32 // or these
	// Deep is set if the floats are 16-bit pixels, from 0 to MaxLevel. They are then scaled as bytes are.
	Deep   bool
	Labels Column // one for each sample, even if all are ""
	// Targets has a number for each sample, if the task is regression. A reader may fill it and leave the labels "",
	// which saves keeping the text of every number. Otherwise it is made from the labels.
	Targets []float64
	Users   Column // empty if the data has none
	// Fields is set for a table. A row then has a float for each: a number, a category's code, or NaN if it is missing.
	Fields []Field
}

// MaxLevel is the brightest value of a 16-bit pixel.
const MaxLevel = math.MaxUint16

// Field is a table's column that makes features.
type Field struct {
	Name       string
	Categories *vocab.Vocabulary // nil for numbers
}

// IsCategorical reports whether the column holds categories, and not numbers.
func (f Field) IsCategorical() bool { return f.Categories != nil }

// Len returns the number of samples.
func (s *Samples) Len() int { return len(s.Labels.Codes) }

// Width returns the number of values in a sample.
func (s *Samples) Width() int { return s.Shape[0] * s.Shape[1] * s.Shape[2] }

// IsTable reports whether the samples are the rows of a table.
func (s *Samples) IsTable() bool { return s.Fields != nil }

// HasPixels reports whether the values are pixels of 8 or 16 bits, which stand for 0 to 1.
func (s *Samples) HasPixels() bool { return s.Bytes != nil || s.Deep }

// Describe words the kind of the samples. Two lists can be parts of one data set if their descriptions are equal.
func (s *Samples) Describe() string {
	if s.IsTable() {
		return "rows of a table"
	}
	if s.HasPixels() {
		return flat.Dimensions(s.Shape[:]) + " pixels"
	}
	return flat.Dimensions(s.Shape[:]) + " floats"
}

// GrowFloats makes room for at least one more row of width values, and for as many values as are expected in all.
// It is for formats that have no header to tell their size.
func (s *Samples) GrowFloats(width, expected int) error {
	held := len(s.Floats)
	if cap(s.Floats)-held >= width {
		return nil
	}
	size := max(expected, held+held/4+width)
	rows := size / max(1, width)
	// The labels and the users grow beside the values, and are copied as they do.
	if err := limits.Allow(4*int64(size) + 16*int64(rows)); err != nil {
		return err
	}
	s.Floats = slices.Grow(s.Floats, size-held)
	return nil
}

// AllowCopy refuses if there is no memory to pick every row once more, with a list of the rows.
func (s *Samples) AllowCopy() error {
	return limits.Allow(int64(len(s.Bytes)) + 4*int64(len(s.Floats)) + 8*int64(len(s.Targets)) + 24*int64(s.Len()))
}

// Pick returns a copy that has only the given rows. Its labels and users are numbered afresh, without gaps.
func (s *Samples) Pick(rows []int) *Samples {
	picked := &Samples{
		Shape:   s.Shape,
		Bytes:   pickRows(s.Bytes, rows, s.Width()),
		Floats:  pickRows(s.Floats, rows, s.Width()),
		Deep:    s.Deep,
		Targets: pickRows(s.Targets, rows, 1),
		Fields:  s.Fields,
	}
	for _, row := range rows {
		picked.Labels.Add(s.Labels.At(row))
		if s.Users.Codes != nil {
			picked.Users.Add(s.Users.At(row))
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

// NotFinite reports whether a value is NaN or an infinity.
func NotFinite(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) }
