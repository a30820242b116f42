package datasets

import (
	"fmt"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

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
	scalesPixels := len(s.Mean) == s.Shape[0] && len(s.Std) == s.Shape[0]
	switch {
	case samples.Bytes != nil && !scalesPixels:
		return nil, fmt.Errorf("the samples are %s, but the model was trained on floats", samples.Describe())
	case samples.Bytes != nil:
		set.scaled = s.scaledBytes()
	case samples.Deep && scalesPixels: // to a model of floats, they are numbers like any others
		s.scaleLevels(set.floats)
	}
	return set, nil
}

// scaleLevels turns 16-bit pixels into inputs, in place. The level 257·b gives the very bits that the byte b does,
// since both quotients are the same number rounded once.
func (s *Schema) scaleLevels(levels []float32) {
	for pixel := range slices.Chunk(levels, s.Shape[0]) {
		for c, level := range pixel {
			pixel[c] = (level/raw.MaxLevel - s.Mean[c]) / s.Std[c]
		}
	}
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
