package numpy

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// readUnlabelled reads the values of samples that all get the label "".
func readUnlabelled(dst *raw.Samples, a *array) error {
	dst.Labels = raw.Column{Values: []string{""}, Codes: make([]int32, a.shape[0])}
	return readValues(dst, a)
}

// readValues reads the values of samples that have their labels. Bytes stay bytes, and other numbers become floats.
func readValues(dst *raw.Samples, a *array) (err error) {
	switch {
	case a.shape[0] != dst.Len():
		return fmt.Errorf("there are %d labels for %d samples", dst.Len(), a.shape[0])
	case a.isText():
		return errors.New("samples must be numbers, and these are text")
	case a.kind == kindUnsigned && a.itemSize == 1:
		dst.Bytes, err = readItems(a, func(item []byte) byte { return item[0] })
	case a.count() > limits.Floats: // narrow items can be within the limit until they become floats
		_, err = limits.ArrayBytes(a.shape, 4, limits.Bytes)
	default:
		dst.Floats, err = readItems(a, func(item []byte) float32 { return float32(a.number(item)) })
	}
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(dst.Floats, raw.NotFinite); at >= 0 {
		width := a.count() / a.shape[0]
		return fmt.Errorf("row %d, counting from 0, holds NaN or infinity; remove the row or fill the value", at/width)
	}
	if len(a.shape) == 1 {
		return dst.Arrange([]int{a.shape[0], 1})
	}
	return dst.Arrange(a.shape)
}

// readLabels takes whole numbers, text, or one-hot rows.
func readLabels(dst *raw.Samples, a *array) error {
	const maxItems = limits.Bytes / 16 // a string takes 16 bytes besides its text
	width := a.count() / a.shape[0]
	if len(a.shape) > 2 || (a.isText() && width > 1) || a.count() > maxItems {
		return fmt.Errorf("labels must be one per sample, and the shape is %v", a.shape)
	}
	if a.isText() {
		labels, err := readItems(a, a.text)
		for _, label := range labels {
			dst.Labels.Add(label)
		}
		return err
	}
	numbers, err := readItems(a, a.number)
	if err != nil {
		return err
	}
	for row := range a.shape[0] {
		values := numbers[row*width:][:width]
		label := values[0]
		if width > 1 {
			hot, ok := oneHot(values)
			if !ok {
				return fmt.Errorf("labels must be one per sample, or one-hot, and row %d is neither", row)
			}
			label = float64(hot)
		}
		if label != math.Trunc(label) || math.IsInf(label, 0) {
			return fmt.Errorf("row %d has the label %v; labels are classes, so whole numbers or text", row, label)
		}
		dst.Labels.Add(strconv.FormatInt(int64(label), 10))
	}
	return nil
}

// oneHot returns the place of a row's 1, and whether all else is 0.
func oneHot(values []float64) (hot int, ok bool) {
	hot = slices.Index(values, 1)
	for i, v := range values {
		if i != hot && v != 0 {
			return 0, false
		}
	}
	return hot, hot >= 0
}
