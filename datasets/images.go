package datasets

import (
	"errors"
	"fmt"

	"github.com/starling-learn/starling/datasets/internal/images"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// maxSide is the largest height or width that images can be resized to.
const maxSide = 4096

// setUpImages checks the options for images and arrays.
func (r *reader) setUpImages() error {
	o := r.options
	if err := checkChoice("layout", o.Layout, "auto", raw.ChannelsFirst, raw.ChannelsLast); err != nil {
		return err
	}
	if len(o.Resize) > 2 {
		return fmt.Errorf("data.resize has %d values; give a side, or a height and a width", len(o.Resize))
	}
	for _, side := range o.Resize {
		if side < 1 || side > maxSide {
			return fmt.Errorf("data.resize must be from 1 to %d, and it is %d", maxSide, side)
		}
	}
	if o.Schema == nil {
		return nil
	}
	r.imageShape = o.Schema.Shape
	if q := r.request(); q.Resizes() && q.Resize != [2]int(q.Model[1:]) && len(o.Schema.Columns) == 0 {
		return fmt.Errorf("data.resize asks for %s, but the model takes %s",
			flat.Dimensions(q.Resize[:]), flat.Dimensions(q.Model[:]))
	}
	return nil
}

// request returns what the readers of images and arrays need of the options.
func (r *reader) request() raw.Request {
	o := r.options
	q := raw.Request{FirstRules: o.firstRules(), Regression: o.regression(), Layout: o.Layout, Notes: &r.notes}
	if o.Schema != nil {
		q.Model = o.Schema.Shape
	}
	switch {
	case len(o.Resize) > 0:
		q.Resize = [2]int{o.Resize[0], o.Resize[len(o.Resize)-1]}
	case o.Schema != nil && o.Schema.Resize:
		q.Resize = [2]int(q.Model[1:])
	}
	return q
}

// readImages returns a set for each list.
func (r *reader) readImages(lists ...images.List) ([]*raw.Samples, error) {
	sets, err := images.Read(lists, r.imageShape, r.request())
	if err != nil {
		return nil, err
	}
	r.imageShape = sets[0].Shape
	return sets, nil
}

// resize applies data.resize to the sets of a source, and refuses it for arrays that are not images.
// A set may be nil. For a table, the key is only noted as unused.
func (r *reader) resize(source string, sets ...*raw.Samples) error {
	q := r.request()
	for _, s := range sets {
		var err error
		switch {
		case s == nil || s.IsTable() || !q.Resizes() || [2]int(s.Shape[1:]) == q.Resize:
		case s.Width() == s.Shape[0]:
			err = errors.New("data.resize is for images, and these samples are rows of numbers")
		case !s.HasPixels():
			err = fmt.Errorf("data.resize takes pixels of uint8 or uint16, and these samples are %s; "+
				"convert or resize them first", s.Describe())
		default:
			err = images.ResizeArray(s, q.Resize)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
	}
	return nil
}

// ResizePixels brings images of another height and width to the schema's, as data.resize does with files and arrays.
// The pixels have their channels last. They are whole numbers from 0 to 255, or to 65,535 if deep is set, and so are
// those returned.
func (s Schema) ResizePixels(pixels []float32, height, width int, deep bool) ([]float32, error) {
	samples := &raw.Samples{Shape: [3]int{s.Shape[0], height, width}, Deep: deep}
	if min(s.Shape[0], height, width) < 1 || len(pixels)%samples.Width() != 0 {
		return nil, fmt.Errorf("%d values are not whole images of %s", len(pixels), flat.Dimensions(samples.Shape[:]))
	}
	for range len(pixels) / samples.Width() {
		samples.Labels.Add("")
	}
	if deep {
		samples.Floats = pixels
	} else {
		samples.Bytes = converted[byte](pixels)
	}
	if err := images.ResizeArray(samples, [2]int(s.Shape[1:])); err != nil {
		return nil, err
	}
	if deep {
		return samples.Floats, nil
	}
	return converted[float32](samples.Bytes), nil
}

func converted[To, From byte | float32](values []From) []To {
	result := make([]To, len(values))
	for i, v := range values {
		result[i] = To(v)
	}
	return result
}

// noteNarrowRange offers a scaling for 16-bit pixels that use little of their range, as those of a 12-bit sensor do.
// The default would bring them all to about −1, from which a model learns next to nothing.
func (d *Dataset) noteNarrowRange(o Options, train *raw.Samples) {
	const narrow = 0.05 // of the range; ordinary images have a deviation of 0.2 to 0.3
	if !train.Deep || len(o.Std) > 0 {
		return
	}
	var m moments
	for _, level := range train.Floats {
		m.add(float64(level))
	}
	levels := m.spread()
	if std := float64(levels.divisor()) / raw.MaxLevel; std < narrow {
		d.notef("the 16-bit pixels use little of their range, so a model may not learn; "+
			"set data.mean = %.4g and data.std = %.3g", levels.Mean/raw.MaxLevel, std)
	}
}
