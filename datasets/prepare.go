package datasets

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// labelledSet applies the schema to what a reader returned. The set takes over the samples' memory.
func (s *Schema) labelledSet(samples *raw.Samples) (*Set, error) {
	set, err := s.unlabelledSet(samples)
	if err != nil {
		return nil, err
	}
	set.labels, err = s.classesOf(&samples.Labels)
	return set, err
}

// unlabelledSet returns a set that has no labels yet.
func (s *Schema) unlabelledSet(samples *raw.Samples) (*Set, error) {
	if !samples.IsTable() && samples.Shape != s.Shape {
		return nil, fmt.Errorf("the samples are %s, but the model takes %s",
			flat.Dimensions(samples.Shape[:]), flat.Dimensions(s.Shape[:]))
	}
	if len(s.Columns) > 0 {
		floats, err := s.features(samples)
		return &Set{width: s.Shape[0], floats: floats, users: samples.Users.Codes}, err
	}
	set := &Set{width: samples.Width(), bytes: samples.Bytes, floats: samples.Floats, users: samples.Users.Codes}
	if samples.Bytes != nil {
		if len(s.Mean) != s.Shape[0] || len(s.Std) != s.Shape[0] {
			return nil, fmt.Errorf("the samples are %s, but the model was trained on floats", samples.Describe())
		}
		set.scaled = s.scaledBytes()
	}
	return set, nil
}

// scaledBytes returns, for each channel, the input that each byte stands for.
func (s *Schema) scaledBytes() [][256]float32 {
	scaled := make([][256]float32, s.Shape[0])
	for c := range scaled {
		for b := range 256 {
			scaled[c][b] = (float32(b)/255 - s.Mean[c]) / s.Std[c]
		}
	}
	return scaled
}

// classesOf returns each row's class. A row may give its class's label or its name, and a label wins over a name.
func (s *Schema) classesOf(labels *raw.Column) ([]int32, error) {
	known := map[string]int32{}
	for _, spellings := range [][]string{s.Classes, s.Labels} {
		for class, label := range spellings {
			known[label] = int32(class)
		}
	}
	classes := make([]int32, len(labels.Codes))
	for row := range classes {
		class, ok := known[labels.At(row)]
		if !ok {
			return nil, fmt.Errorf("the label %.40q is not among the classes %s",
				labels.At(row), vocab.Abbreviate(s.Labels))
		}
		classes[row] = class
	}
	return classes, nil
}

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
