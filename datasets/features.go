package datasets

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// features returns a table's rows as the model's inputs. It may reuse the samples' memory.
// Arrays, which have no fields, are taken to hold one value per feature.
func (s *Schema) features(samples *raw.Samples) ([]float32, error) {
	width := 0
	for _, c := range s.Columns {
		width += max(1, len(c.Categories))
	}
	if s.Shape != [3]int{width, 1, 1} || len(s.Mean) != width || len(s.Std) != width {
		return nil, errors.New("the model's columns do not fit its input; its metadata is damaged")
	}
	size := 4 * int64(width) * int64(samples.Len())
	if size > limits.Bytes {
		return nil, fmt.Errorf("%d rows of %d features are over the limit of %s; leave out columns with many categories",
			samples.Len(), width, humanize.IBytes(limits.Bytes))
	}
	hasCategories := slices.ContainsFunc(samples.Fields, raw.Field.IsCategorical)
	if hasCategories || samples.Bytes != nil {
		if err := limits.Allow(size); err != nil {
			return nil, err
		}
	}
	values := samples.Floats
	switch {
	case hasCategories:
		values = s.oneHot(samples)
	case samples.Bytes != nil:
		values = make([]float32, len(samples.Bytes))
		for i, b := range samples.Bytes {
			values[i] = float32(b)
		}
	}
	return values, s.standardise(values)
}

// standardise scales rows of features in place. A missing value becomes 0, which is its column's mean once scaled.
func (s *Schema) standardise(values []float32) error {
	for row := range slices.Chunk(values, len(s.Mean)) {
		for i, v := range row {
			scaled := (v - s.Mean[i]) / s.Std[i]
			switch {
			case math.IsNaN(float64(v)):
				scaled = 0
			case raw.NotFinite(scaled):
				return fmt.Errorf("the value %v is too large once it is scaled by a deviation of %v", v, s.Std[i])
			}
			row[i] = scaled
		}
	}
	return nil
}

// oneHot widens each column of categories to one feature per category. A missing category leaves them all 0.
func (s *Schema) oneHot(samples *raw.Samples) []float32 {
	// Codes are in order of appearance, and features in the schema's order.
	places := make([][]int, len(samples.Fields)) // of each code, among its column's features; nil for numbers
	for i, f := range samples.Fields {
		if f.IsCategorical() {
			places[i] = make([]int, len(f.Categories.Names))
			for place, name := range s.Columns[i].Categories {
				places[i][f.Categories.Codes[name]] = place
			}
		}
	}
	values := make([]float32, samples.Len()*s.Shape[0])
	at := 0
	for row := range slices.Chunk(samples.Floats, len(places)) {
		for i, v := range row {
			if places[i] == nil {
				values[at] = v
			} else if !math.IsNaN(float64(v)) {
				values[at+places[i][int(v)]] = 1
			}
			at += max(1, len(places[i]))
		}
	}
	return values
}
