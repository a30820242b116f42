package datasets

import (
	"fmt"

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
