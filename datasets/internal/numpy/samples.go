package numpy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// readUnlabelled reads the values of samples that all get the label "".
func readUnlabelled(dst *raw.Samples, a *array, q raw.Request) error {
	dst.Labels = raw.Column{Values: []string{""}, Codes: make([]int32, a.shape[0])}
	return readValues(dst, a, q)
}

// readValues reads the values of samples that have their labels. Bytes stay bytes, and other numbers become floats.
// Images of uint16 are marked as 16-bit pixels.
func readValues(dst *raw.Samples, a *array, q raw.Request) (err error) {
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
		return dst.Arrange([]int{a.shape[0], 1}, q)
	}
	dst.Deep = a.kind == kindUnsigned && a.itemSize == 2 && len(a.shape) > 2 && !q.FirstRules
	return dst.Arrange(a.shape, q)
}
