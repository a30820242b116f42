package inference

import "fmt"

// maxSide is the most height or width of an image that the server resizes.
const maxSide = 4096

// resizedBatch takes images of another size than the model's, for a model that was trained with data.resize.
// The tensor needs all four axes, since with fewer a free height could be taken for the number of rows.
func (m Model) resizedBatch(t tensor) (batch, error) {
	channels := m.Schema.Shape[0]
	arePixels := t.datatype.kind != floating && t.datatype.kind != boolean && m.takesPixels()
	if !arePixels || len(t.shape) != 4 || t.shape[1] != channels && t.shape[3] != channels {
		return batch{}, t.blame(m.errShape(t))
	}
	rows := t.shape[0]
	channelsLast := t.shape[1] != channels
	height, width := t.shape[2], t.shape[3]
	if channelsLast {
		height, width = t.shape[1], t.shape[2]
	}
	if min(height, width) < 1 || max(height, width) > maxSide {
		return batch{}, t.blame(fmt.Errorf("images of %d×%d are out of range: 1 to %d a side", height, width, maxSide))
	}
	// The filter first gives every line the model's width, so a narrow image costs as much as one that wide.
	perRow := channels * height * max(width, m.Schema.Shape[2])
	if limit := max(1, maxValues/perRow); rows > limit {
		return batch{}, t.blame(fmt.Errorf("%d images of %d×%d is out of range: 1 to %d a request", rows, height, width, limit))
	}
	decode := func() ([]float32, []string, error) {
		values, err := m.readSamples(t, rows, [3]int{channels, height, width}, channelsLast)
		if err != nil {
			return nil, nil, t.blame(err)
		}
		notes, err := m.checkPixels(values, t.datatype)
		if err != nil {
			return nil, nil, t.blame(err)
		}
		values, err = m.Schema.ResizePixels(values, height, width, whiteOf(t.datatype) == whiteWord)
		m.scalePixels(values, t.datatype)
		return values, notes, t.blame(err)
	}
	const filterValues = 8 // the filter keeps four float64 for each pixel of those lines
	return batch{rows: rows, scratch: rows*perRow + filterValues*height*m.Schema.Shape[2], decode: decode}, nil
}
