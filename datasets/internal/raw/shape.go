package raw

import (
	"fmt"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

// usualChannels is the most channels that ordinary images have: three colours and alpha.
const usualChannels = 4

// Arrange sets the shape of a sample from that of the whole array, and puts the channels last.
func (s *Samples) Arrange(array []int, q Request) error {
	sample := array[1:]
	switch len(sample) {
	case 1:
		s.Shape = [3]int{sample[0], 1, 1}
	case 2:
		s.Shape = [3]int{1, sample[0], sample[1]}
	case 3:
		return s.arrangeChannels([3]int(sample), q)
	case 4:
		return fmt.Errorf("the shape is %v: these are 3-D volumes or videos, and the models take flat images; "+
			"take slices, or reshape them to N×F", array)
	default:
		return fmt.Errorf("samples must be N×F, N×H×W, N×C×H×W or N×H×W×C, and the shape is %v", array)
	}
	if q.HasLayout() {
		q.Notef("data.layout is not used: samples of %s have no axis of channels", flat.Dimensions(sample))
	}
	return nil
}

func (s *Samples) arrangeChannels(sample [3]int, q Request) error {
	layout, err := q.layoutOf(sample)
	if err != nil {
		return err
	}
	s.Shape = shapeOf(sample, layout)
	if layout == ChannelsFirst {
		ToChannelsLast(s.Bytes, s.Shape)
		ToChannelsLast(s.Floats, s.Shape)
	}
	return nil
}

// shapeOf returns the channels, height and width of a sample that is stored in a layout.
func shapeOf(sample [3]int, layout string) [3]int {
	if layout == ChannelsLast {
		return [3]int{sample[2], sample[0], sample[1]}
	}
	return sample
}

// layoutOf says where a sample has its channels: where only they fit the model, where the user says, or by a guess.
func (q Request) layoutOf(sample [3]int) (string, error) {
	fits := func(layout string) bool {
		shape := shapeOf(sample, layout)
		return shape == q.Model || q.Resizes() && shape[0] == q.Model[0]
	}
	first, last := fits(ChannelsFirst), fits(ChannelsLast)
	isCube := sample[0] == sample[1] && sample[1] == sample[2]
	switch {
	case first && !last:
		return ChannelsFirst, nil
	case last && !first:
		return ChannelsLast, nil
	case q.HasLayout():
		return q.Layout, nil
	case isCube && sample[0] > usualChannels && !first && !q.FirstRules:
		return "", fmt.Errorf("samples of %s look like 3-D volumes, and the models take flat images; "+
			"to take one axis for channels, set data.layout = %q or %q", flat.Dimensions(sample[:]), ChannelsFirst, ChannelsLast)
	}
	guess, other := ChannelsFirst, ChannelsLast
	if hasChannelsLast(sample) {
		guess, other = other, guess
	}
	shape := shapeOf(sample, guess)
	q.Notef("samples of %s are taken for %s: %d channels, %d high and %d wide; data.layout = %q reads them the other way",
		flat.Dimensions(sample[:]), guess, shape[0], shape[1], shape[2], other)
	return guess, nil
}

// hasChannelsLast tells H×W×C from C×H×W. Height and width are the two equal sizes.
// Failing that, there are fewer channels than lines.
func hasChannelsLast(sizes [3]int) bool {
	switch {
	case sizes[1] == sizes[2]:
		return false
	case sizes[0] == sizes[1]:
		return true
	default:
		return sizes[2] < sizes[0]
	}
}

// ToChannelsLast reorders every sample of the given shape in place, from C×H×W to H×W×C.
func ToChannelsLast[T any](values []T, shape [3]int) {
	channels := shape[0]
	pixels := shape[1] * shape[2]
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
