// Package numpy reads samples and labels from NumPy's .npy arrays and .npz archives.
// It reads the format itself because the Go readers allocate whatever a header claims before it can be checked.
package numpy

import (
	"archive/zip"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// IsArchive reports whether a file starts as a zip archive does.
// It looks beyond the letters, with which a table's header may begin too.
func IsArchive(head []byte) bool { return len(head) > 2 && string(head[:2]) == "PK" && head[2] < '\t' }

// ReadArchive reads x_train and y_train, or else x and y, and x_test and y_test. One of the parts may be nil.
func ReadArchive(path string) (train, test *raw.Samples, err error) {
	err = withArchive(path, func(z archive) error {
		train, err = z.part("_train", "")
		if err != nil {
			return err
		}
		test, err = z.part("_test")
		if err != nil {
			return err
		}
		if train == nil && test == nil {
			return fmt.Errorf("expected the arrays x_train, y_train, x_test and y_test, and found %.200q", z.names())
		}
		return nil
	})
	return train, test, err
}

// ReadArchiveInputs reads samples without labels: x, or else x_test, or else the only array.
func ReadArchiveInputs(path string) (*raw.Samples, error) {
	samples := new(raw.Samples)
	err := withArchive(path, func(z archive) error {
		for _, name := range z.names() {
			if name == "x" || name == "x_test" || len(z.arrays) == 1 {
				return z.read(samples, name, readUnlabelled)
			}
		}
		return fmt.Errorf("expected one array, or one named x or x_test, and found %.200q", z.names())
	})
	return samples, err
}

// archive is an open .npz file.
type archive struct {
	arrays map[string]*zip.File // by their names in lower case
	size   int64                // on disk
}

// withArchive calls use while an archive is open. Errors get the file's path.
func withArchive(path string, use func(archive) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return textfile.Blame(path, err)
	}
	opened, err := zip.OpenReader(path)
	if err != nil {
		return fmt.Errorf("%s: the archive is cut short or damaged: %w", path, err)
	}
	defer func() { _ = opened.Close() }()
	z := archive{arrays: map[string]*zip.File{}, size: info.Size()}
	for _, f := range opened.File {
		z.arrays[strings.TrimSuffix(strings.ToLower(f.Name), ".npy")] = f
	}
	if err := use(z); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (z archive) names() []string { return slices.Sorted(maps.Keys(z.arrays)) }

// part reads x and y with the first of the suffixes that is there. It returns nil if none is.
func (z archive) part(suffixes ...string) (*raw.Samples, error) {
	for _, suffix := range suffixes {
		x, y := "x"+suffix, "y"+suffix
		if z.arrays[x] == nil && z.arrays[y] == nil {
			continue
		}
		samples := new(raw.Samples)
		if err := z.read(samples, y, readLabels); err != nil {
			return nil, err
		}
		return samples, z.read(samples, x, readValues)
	}
	return nil, nil
}

// read opens an array and decodes it into dst. Errors get the array's name.
func (z archive) read(dst *raw.Samples, name string, decode func(*raw.Samples, *array) error) error {
	f := z.arrays[name]
	if f == nil {
		return fmt.Errorf("the array %s is missing", name)
	}
	body, err := f.Open()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	defer func() { _ = body.Close() }()
	storedSize := min(f.CompressedSize64, uint64(z.size)) // the archive's directory may lie
	a, err := openArray(body, int64(storedSize))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := decode(dst, a); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
