package numpy

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// readLabels takes whole numbers, text or one-hot rows, or for regression any numbers.
func readLabels(dst *raw.Samples, a *array, q raw.Request) error {
	const maxItems = limits.Bytes / 16 // a string takes 16 bytes besides its text
	width := a.count() / a.shape[0]
	switch {
	case len(a.shape) > 2 || (a.isText() && width > 1) || a.count() > maxItems:
		return fmt.Errorf("labels must be one per sample, and the shape is %v", a.shape)
	case a.isText():
		return readTextLabels(dst, a, q)
	case q.Regression && width > 1:
		return fmt.Errorf("regression predicts one number for a sample, and the shape is %v; keep one column", a.shape)
	case q.Regression:
		return readTargets(dst, a)
	case width > 1:
		return readOneHot(dst, a, width)
	case a.kind == kindFloat || q.FirstRules:
		return readFloatLabels(dst, a, q)
	}
	return readIntegerLabels(dst, a)
}

// readIntegerLabels does not go through floats, which would merge labels beyond 2⁵³.
func readIntegerLabels(dst *raw.Samples, a *array) error {
	items, err := readItems(a, a.bits)
	for _, bits := range items {
		if a.kind == kindSigned {
			dst.Labels.Add(strconv.FormatInt(signExtend(bits, a.itemSize), 10))
		} else {
			dst.Labels.Add(strconv.FormatUint(bits, 10))
		}
	}
	return err
}

func readFloatLabels(dst *raw.Samples, a *array, q raw.Request) error {
	numbers, err := readFinite(a)
	if err != nil {
		return err
	}
	for row, label := range numbers {
		switch {
		case label != math.Trunc(label):
			return fmt.Errorf("row %d has the label %v; labels are classes, so whole numbers or text; %s",
				row, label, raw.OfferRegression)
		case math.Abs(label) < math.MaxInt64 || q.FirstRules:
			dst.Labels.Add(strconv.FormatInt(int64(label), 10))
		default:
			dst.Labels.Add(strconv.FormatFloat(label, 'f', 0, 64))
		}
	}
	return nil
}

func readTargets(dst *raw.Samples, a *array) (err error) {
	dst.Targets, err = readFinite(a)
	for range dst.Targets {
		dst.Labels.Add("")
	}
	return err
}

// readFinite reads one number for each sample.
func readFinite(a *array) ([]float64, error) {
	numbers, err := readItems(a, a.number)
	if err != nil {
		return nil, err
	}
	if row := slices.IndexFunc(numbers, func(y float64) bool { return math.IsNaN(y) || math.IsInf(y, 0) }); row >= 0 {
		return nil, fmt.Errorf("row %d, counting from 0, is NaN or infinity; remove the sample", row)
	}
	return numbers, nil
}

func readOneHot(dst *raw.Samples, a *array, width int) error {
	numbers, err := readItems(a, a.number)
	if err != nil {
		return err
	}
	for values := range slices.Chunk(numbers, width) {
		ones := 0
		for _, v := range values {
			if v != 0 && v != 1 {
				return fmt.Errorf("labels must be one per sample, or one-hot, and row %d is neither", dst.Len())
			}
			ones += int(v)
		}
		if ones != 1 {
			return fmt.Errorf("row %d has %d of the %d labels set: this is multi-label data, and a sample can have "+
				"only one class; keep one column, as with y[:, 0]", dst.Len(), ones, width)
		}
		dst.Labels.Add(strconv.Itoa(slices.Index(values, 1)))
	}
	return nil
}

// readTextLabels reads bytes that are not UTF-8 as Latin-1, which has a letter for each byte. A model file is JSON,
// and could not keep them as they are.
func readTextLabels(dst *raw.Samples, a *array, q raw.Request) error {
	items, err := readItems(a, a.text)
	if err != nil {
		return err
	}
	origins := map[string]string{} // the item that each label came from
	for _, item := range items {
		label := item
		if !utf8.ValidString(item) && !q.FirstRules {
			label, _ = charmap.ISO8859_1.NewDecoder().String(item) // which cannot fail
		}
		origin, seen := origins[label]
		switch {
		case seen && origin != item:
			return fmt.Errorf("the labels %+.40q and %+.40q are one text in two encodings; decode them to str", origin, item)
		case !seen && label != item:
			q.Notef("some labels are bytes that are not UTF-8, and are read as Latin-1")
		}
		origins[label] = item
		dst.Labels.Add(label)
	}
	return nil
}
