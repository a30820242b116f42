package datasets

import (
	"github.com/starling-learn/starling/datasets/internal/images"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// setUpImages checks the options for images and arrays.
func (r *reader) setUpImages() error {
	if schema := r.options.Schema; schema != nil {
		r.imageShape = schema.Shape
	}
	return nil
}

func (r *reader) readImages(list images.List) (*raw.Samples, error) {
	samples, err := list.Read(r.imageShape)
	if err != nil {
		return nil, err
	}
	r.imageShape = samples.Shape
	return samples, nil
}
