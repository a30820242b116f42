package datasets

import (
	"archive/zip"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/text/textfile"
)

// npz is an open archive of arrays, by their names in lower case.
type npz struct {
	arrays map[string]*zip.File
	size   int64
}

// openNPZ calls use with an archive's arrays. Errors get the file's path.
func openNPZ(path string, use func(npz) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return textfile.Blame(path, err)
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return fmt.Errorf("%s: the archive is cut short or damaged: %w", path, err)
	}
	defer func() { _ = archive.Close() }()
	z := npz{map[string]*zip.File{}, info.Size()}
	for _, f := range archive.File {
		z.arrays[strings.TrimSuffix(strings.ToLower(f.Name), ".npy")] = f
	}
	if err := use(z); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (z npz) names() []string { return slices.Sorted(maps.Keys(z.arrays)) }

func readNPZ(path string) (train, test *raw, err error) {
	err = openNPZ(path, func(z npz) (err error) {
		if train, err = z.part("_train", ""); err == nil {
			test, err = z.part("_test")
		}
		if err == nil && train == nil && test == nil {
			err = fmt.Errorf("expected the arrays x_train, y_train, x_test and y_test, and found %.200q", z.names())
		}
		return err
	})
	return train, test, err
}

// readNPZInputs reads x, or else x_test, or else the only array.
func readNPZInputs(path string) (*raw, error) {
	r := new(raw)
	return r, openNPZ(path, func(z npz) error {
		for _, name := range z.names() {
			if name == "x" || name == "x_test" || len(z.arrays) == 1 {
				return z.use(name, r.readUnlabelled)
			}
		}
		return fmt.Errorf("expected one array, or one named x or x_test, and found %.200q", z.names())
	})
}

func (r *raw) readUnlabelled(a *array) error {
	r.labels = column{values: []string{""}, codes: make([]int32, a.shape[0])}
	return r.readSamples(a)
}

// part reads x and y with the first of the suffixes that is there.
func (z npz) part(suffixes ...string) (*raw, error) {
	for _, suffix := range suffixes {
		x, y, r := "x"+suffix, "y"+suffix, new(raw)
		if z.arrays[x] == nil && z.arrays[y] == nil {
			continue
		}
		if err := z.use(y, r.readLabels); err != nil {
			return nil, err
		}
		return r, z.use(x, r.readSamples)
	}
	return nil, nil
}

func (z npz) use(name string, read func(*array) error) error {
	f := z.arrays[name]
	if f == nil {
		return fmt.Errorf("the array %s is missing", name)
	}
	body, err := f.Open()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	defer func() { _ = body.Close() }()
	a, err := openArray(body, int64(min(f.CompressedSize64, uint64(z.size))))
	if err == nil {
		err = read(a)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (r *raw) readSamples(a *array) (err error) {
	switch {
	case a.shape[0] != r.len():
		return fmt.Errorf("there are %d labels for %d samples", r.len(), a.shape[0])
	case a.text():
		return errors.New("samples must be numbers, and these are text")
	case a.kind == 'u' && a.itemSize == 1:
		r.bytes, err = readItems(a, func(item []byte) byte { return item[0] })
	case a.count() > maxBytes/4:
		_, err = arrayBytes(a.shape, 4, maxBytes)
	default:
		r.floats, err = readItems(a, func(item []byte) float32 { return float32(a.number(item)) })
	}
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(r.floats, notFinite); at >= 0 {
		return fmt.Errorf("row %d, counting from 0, holds NaN or infinity; remove the row or fill the value", at/(a.count()/a.shape[0]))
	}
	if len(a.shape) == 1 {
		return r.arrange([]int{a.shape[0], 1})
	}
	return r.arrange(a.shape)
}

func notFinite(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) }

// readLabels takes whole numbers, text, or one-hot rows.
func (r *raw) readLabels(a *array) error {
	width := a.count() / a.shape[0]
	if len(a.shape) > 2 || a.text() && width > 1 || a.count() > maxBytes/16 {
		return fmt.Errorf("labels must be one per sample, and the shape is %v", a.shape)
	}
	if a.text() {
		labels, err := readItems(a, a.string)
		for _, label := range labels {
			r.labels.add(label)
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
			hot := slices.Index(values, 1)
			if hot < 0 || slices.ContainsFunc(slices.Delete(values, hot, hot+1), func(v float64) bool { return v != 0 }) {
				return fmt.Errorf("labels must be one per sample, or one-hot, and row %d is neither", row)
			}
			label = float64(hot)
		}
		if label != math.Trunc(label) || math.IsInf(label, 0) {
			return fmt.Errorf("row %d has the label %v; labels are classes, so whole numbers or text", row, label)
		}
		r.labels.add(strconv.FormatInt(int64(label), 10))
	}
	return nil
}
