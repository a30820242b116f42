package inference

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
)

// The greatest pixels of 8 and of 16 bits.
const (
	whiteByte = math.MaxUint8
	whiteWord = math.MaxUint16
)

// sampleBatch takes a tensor that holds whole samples.
func (m Model) sampleBatch(t tensor) (batch, error) {
	rows, channelsLast, ok := layout(t.shape, m.Schema.Shape)
	switch {
	case !ok && m.Schema.Resize:
		return m.resizedBatch(t)
	case !ok:
		return batch{}, t.blame(m.errShape(t))
	}
	decode := func() ([]float32, []string, error) {
		values, err := m.readSamples(t, rows, m.Schema.Shape, channelsLast)
		if err != nil {
			return nil, nil, t.blame(err)
		}
		notes, err := m.scale(values, t.datatype)
		if err == nil && !kernel.Finite(values) {
			err = errors.New("a value is too large for the model")
		}
		return values, notes, t.blame(err)
	}
	return batch{rows: rows, decode: decode}, nil
}

// layout returns the number of rows in a tensor, whether their channels come last, and whether they have the wanted shape.
func layout(given []int, want [3]int) (rows int, channelsLast, ok bool) {
	c := want[0]
	h := want[1]
	w := want[2]
	// Sizes of 1 say nothing about the order, so [N,28,28] is as good as [N,1,28,28].
	squeeze := func(shape ...int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
	}
	for _, batched := range []bool{true, false} {
		rows := 1
		sample := squeeze(given...)
		if batched && len(given) > 0 {
			rows = given[0]
			sample = squeeze(given[1:]...)
		}
		channelsFirst := slices.Equal(sample, squeeze(c, h, w)) || slices.Equal(sample, squeeze(c*h*w))
		if channelsFirst || slices.Equal(sample, squeeze(h, w, c)) {
			return rows, !channelsFirst, true
		}
	}
	return 0, false, false
}

func (m Model) errShape(t tensor) error {
	shape := m.Schema.Shape
	takes := fmt.Sprintf("[N,%d,%d,%d] or [N,%d]", shape[0], shape[1], shape[2], m.width())
	switch {
	case m.isTable():
		takes = fmt.Sprintf("[N,%d], or an input for each of its columns, such as %.40q", m.width(), m.Schema.Columns[0].Name)
	case m.Schema.Resize:
		takes += fmt.Sprintf(", or whole-number pixels to resize, as [N,%d,H,W] or [N,H,W,%[1]d]", shape[0])
	}
	return fmt.Errorf("the shape %v does not fit the model, which takes %s", t.briefShape(), takes)
}

// readSamples returns a tensor's values with their channels last. Only a table's may have gaps.
func (m Model) readSamples(t tensor, rows int, shape [3]int, channelsLast bool) ([]float32, error) {
	channels := shape[0]
	height := shape[1]
	width := shape[2]
	sizes := []int{rows, channels, height, width}
	if channelsLast {
		sizes = []int{rows, height, width, channels}
	}
	values, err := t.numbers(sizes)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(values, isGap); at >= 0 && !m.isTable() {
		return nil, fmt.Errorf("value %d of the data is null or NaN, and only a table's gaps are filled in", at)
	}
	if !channelsLast {
		planes := make([]float32, product(shape[:]))
		for sample := range slices.Chunk(values, len(planes)) {
			copy(planes, sample)
			kernel.Transpose(sample, planes, channels, height*width)
		}
	}
	return values, nil
}

func isGap(v float32) bool { return math.IsNaN(float64(v)) }

// scale treats values as training did. A table's features are raw in every datatype, and so are an image's
// whole numbers, which no scaling gives. An image's floats are taken to have been scaled by the client.
func (m Model) scale(values []float32, d datatype) (notes []string, err error) {
	switch {
	case len(m.Schema.Mean) == 0:
		return nil, nil
	case m.isTable():
		return m.scaleFeatures(values), nil
	case d.kind == floating:
		return m.doubtScaling(values, d), nil
	case d.kind == boolean:
		return nil, errors.New("the model takes pixels, and BOOL has none; send UINT8")
	}
	notes, err = m.checkPixels(values, d)
	m.scalePixels(values, d)
	return notes, err
}

func (m Model) standardise(v float32, place int) float32 {
	s := &m.Schema
	return (v - s.Mean[place%len(s.Mean)]) / s.Std[place%len(s.Std)]
}

// scaleFeatures fills a gap with 0, which is its column's mean once scaled.
func (m Model) scaleFeatures(values []float32) (notes []string) {
	gaps := 0
	for i, v := range values {
		values[i] = m.standardise(v, i)
		if isGap(v) {
			values[i] = 0
			gaps++
		}
	}
	if gaps > 0 {
		notes = append(notes, fmt.Sprintf("%d missing values are filled in", gaps))
	}
	return notes
}

// whiteOf takes UINT16 for a 16-bit image. Any other type is just where a client keeps its 8-bit pixels.
func whiteOf(d datatype) float32 {
	if d.name == "UINT16" {
		return whiteWord
	}
	return whiteByte
}

// checkPixels refuses values beyond black and white, and notes those that may be of another depth.
func (m Model) checkPixels(values []float32, d datatype) (notes []string, err error) {
	white := whiteOf(d)
	if at := slices.IndexFunc(values, func(v float32) bool { return v < 0 || v > white }); at >= 0 {
		return nil, fmt.Errorf("the data holds %v, and %s is taken for pixels of 0 to 255; "+
			"send UINT16 for a 16-bit image, or FP32 for values that are scaled already", values[at], d.name)
	}
	if white == whiteWord && slices.Max(values) <= whiteByte {
		notes = append(notes, m.warn("UINT16 is taken for pixels of 0 to 65535, and none of these is above 255; "+
			"if they are those of an 8-bit image, send UINT8"))
	}
	return notes, nil
}

func (m Model) scalePixels(values []float32, d datatype) {
	white := whiteOf(d)
	for i, v := range values {
		values[i] = m.standardise(v/white, i)
	}
}

// doubtScaling notes floats that look like pixels of 0 to 1, or of 0 to 255, where scaled ones would not.
func (m Model) doubtScaling(values []float32, d datatype) (notes []string) {
	black := float32(math.Inf(1)) // the least that scaling gives, in any channel
	white := float32(math.Inf(-1))
	for channel := range m.Schema.Mean {
		black = min(black, m.standardise(0, channel))
		white = max(white, m.standardise(1, channel))
	}
	least := slices.Min(values)
	greatest := slices.Max(values)
	withinUnit := least >= 0 && greatest <= 1 && (black < 0 || white > 1)
	farAbove := greatest > white+(white-black)
	if !withinUnit && !farAbove {
		return nil
	}
	return []string{m.warn(fmt.Sprintf("%s is used as it is, and these values, from %.3g to %.3g, do not look scaled, "+
		"which would put black at %.3g and white at %.3g; send UINT8, which the server scales, "+
		"or apply the scaling in the model's metadata", d.name, least, greatest, black, white))}
}

// warn passes a note on to whoever runs the server, since few clients show a reply's parameters.
func (m Model) warn(note string) string {
	if m.Warn != nil {
		m.Warn(note)
	}
	return note
}
