// Package numpy reads samples and labels from NumPy's .npy arrays and .npz archives.
// It reads the format itself because the Go readers allocate whatever a header claims before it can be checked.
package numpy

import (
	"archive/zip"
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// IsArchive reports whether a file starts as a zip archive does.
// It looks beyond the letters, with which a table's header may begin too.
func IsArchive(head []byte) bool { return len(head) > 2 && string(head[:2]) == "PK" && head[2] < '\t' }

// ReadArchive reads a training set and a test set, from arrays that have any of the usual names. One may be nil.
func ReadArchive(path string, q raw.Request) (train, test *raw.Samples, err error) {
	err = withArchive(path, q, func(z archive) error {
		pairs := findPairs(z.names(), q.FirstRules)
		trainPair, testPair := pairs.training(), pairs.testing()
		if trainPair == (pair{}) && testPair == (pair{}) {
			return fmt.Errorf("expected the arrays x_train, y_train, x_test and y_test, or the like, and found %s; "+
				"name them, as in np.savez(file, x=samples, y=labels)", vocab.Abbreviate(z.names()))
		}
		train, err = z.readPair(trainPair)
		if err != nil {
			return err
		}
		test, err = z.readPair(testPair)
		if test != nil && testPair == pairs[validation] {
			q.Notef("%s has no labelled test arrays, so %s and %s are the test set", path, testPair.x, testPair.y)
		}
		z.noteUnused(trainPair.x, trainPair.y, testPair.x, testPair.y)
		return err
	})
	return train, test, err
}

// ReadArchiveInputs reads samples without labels: x or the like, or else the test samples, or else the only array.
func ReadArchiveInputs(path string, q raw.Request) (*raw.Samples, error) {
	samples := new(raw.Samples)
	err := withArchive(path, q, func(z archive) error {
		names := z.names()
		pairs := findPairs(names, false)
		name := cmp.Or(pairs[unsplit].x, pairs[testing].x)
		if len(names) == 1 {
			name = names[0]
		}
		if name == "" {
			return fmt.Errorf("expected one array, or one named x or x_test or the like, and found %s",
				vocab.Abbreviate(names))
		}
		z.noteUnused(name)
		return z.read(samples, name, readUnlabelled)
	})
	return samples, err
}

// archive is an open .npz file.
type archive struct {
	arrays  map[string]*zip.File // by their names in lower case
	size    int64                // on disk
	path    string
	request raw.Request
}

// withArchive calls use while an archive is open. Errors get the file's path.
func withArchive(path string, q raw.Request, use func(archive) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return textfile.Blame(path, err)
	}
	opened, err := zip.OpenReader(path)
	if err != nil {
		return fmt.Errorf("%s: the archive is cut short or damaged: %w", path, err)
	}
	defer func() { _ = opened.Close() }()
	z := archive{arrays: map[string]*zip.File{}, size: info.Size(), path: path, request: q}
	for _, f := range opened.File {
		z.arrays[strings.TrimSuffix(strings.ToLower(f.Name), ".npy")] = f
	}
	if err := use(z); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (z archive) names() []string { return slices.Sorted(maps.Keys(z.arrays)) }

func (z archive) noteUnused(used ...string) {
	unused := slices.DeleteFunc(z.names(), func(name string) bool { return slices.Contains(used, name) })
	if len(unused) > 0 {
		z.request.Notef("%s: these arrays are not used: %s", z.path, vocab.Abbreviate(unused))
	}
}

// readPair returns nil if neither array is there.
func (z archive) readPair(p pair) (*raw.Samples, error) {
	switch {
	case p == pair{}:
		return nil, nil
	case p.x == "":
		return nil, fmt.Errorf("the samples for the labels %s are missing among %s", p.y, vocab.Abbreviate(z.names()))
	case p.y == "":
		return nil, fmt.Errorf("the labels for the samples %s are missing among %s", p.x, vocab.Abbreviate(z.names()))
	}
	samples := new(raw.Samples)
	if err := z.read(samples, p.y, readLabels); err != nil {
		return nil, err
	}
	return samples, z.read(samples, p.x, readValues)
}

// read opens an array and decodes it into dst. Errors get the array's name.
func (z archive) read(dst *raw.Samples, name string, decode func(*raw.Samples, *array, raw.Request) error) error {
	f := z.arrays[name]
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
	if err := decode(dst, a, z.request); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
