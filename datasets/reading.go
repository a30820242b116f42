package datasets

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// reading is what the files of one data set have in common. A schema sets it, or else the first file.
type reading struct {
	Options
	unlabelled bool
	fields     []field
	classes    *vocabulary
	shape      [3]int // of images
	notes      []string
}

func newReading(o Options) (*reading, error) {
	if known := []string{"refuse", "mean", "drop"}; o.Missing != "" && !slices.Contains(known, o.Missing) {
		return nil, suggest.Unknown("treatment of missing values", o.Missing, known)
	}
	if known := []string{"auto", "point", "comma"}; o.Decimal != "" && !slices.Contains(known, o.Decimal) {
		return nil, suggest.Unknown("decimal mark", o.Decimal, known)
	}
	rd := &reading{Options: o, classes: newVocabulary(o.Classes)}
	if s := o.Schema; s != nil {
		rd.shape, rd.classes = s.Shape, newVocabulary(s.Labels)
		if rd.Label == "" {
			rd.Label = s.LabelColumn
		}
		for _, c := range s.Columns {
			f := field{name: c.Name}
			if len(c.Categories) > 0 {
				f.categories = newVocabulary(c.Categories)
			}
			rd.fields = append(rd.fields, f)
		}
	}
	return rd, nil
}

// path detects the format of a file or folder and reads it. One of the sets may be nil.
func (rd *reading) path(path string) (train, test *raw, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, textfile.Blame(path, err)
	}
	if info.IsDir() {
		if train, test, err = readFolder(path); errors.Is(err, errNoData) {
			return rd.folder(path)
		}
		return train, test, err
	}
	if err := refuseKnownFormat(path); err != nil {
		return nil, nil, err
	}
	f, name := diskFolder(filepath.Dir(path)), filepath.Base(path)
	switch train, test, err = readFile(f, name); {
	case !errors.Is(err, errUnknownFormat):
	case isLEAFName(name):
		train, err = readLEAF(f, []string{name})
	default:
		train, err = rd.tableFile(f, name)
	}
	return train, test, err
}

func refuseKnownFormat(path string) error {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".xlsx", ".xls", ".ods", ".numbers", ".parquet":
		return fmt.Errorf("%s: this format is not read; save the table as CSV", path)
	}
	return nil
}

// folder reads images or LEAF files, from train/ and test/ if the folder has those.
func (rd *reading) folder(path string) (train, test *raw, err error) {
	names, err := diskFolder(path).names()
	if err != nil {
		return nil, nil, err
	}
	inner := func(candidates ...string) string {
		for _, candidate := range candidates {
			for _, name := range names {
				if info, err := os.Stat(filepath.Join(path, name)); strings.EqualFold(name, candidate) && err == nil && info.IsDir() {
					return filepath.Join(path, name)
				}
			}
		}
		return ""
	}
	// A folder named train that holds the images themselves is a class, like bus and car beside it.
	if dir := inner("train", "training"); dir != "" {
		if train, err = rd.part(dir); !errors.Is(err, errNoData) {
			if dir = inner("test", "testing", "val", "valid", "validation"); dir != "" && err == nil {
				test, err = rd.part(dir)
			}
			return train, test, err
		}
	}
	train, err = rd.part(path)
	return train, nil, err
}

func (rd *reading) part(path string) (*raw, error) {
	f := diskFolder(path)
	names, err := f.names()
	if err != nil {
		return nil, err
	}
	files, labels, err := rd.imagesByClass(f, names)
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		return rd.images(files, labels)
	}
	if leaf := slices.DeleteFunc(names, func(name string) bool { return !isLEAFName(name) }); len(leaf) > 0 {
		return readLEAF(f, leaf)
	}
	return nil, fmt.Errorf("%s: %w", path, errNoData)
}

// LoadInputs reads samples without labels from o.Path, prepared as o.Schema says: a table, an image,
// a folder of images at any depth, or a .npz or .npy file. The set's labels are all 0.
// An image's name is its path. A row's is its cell in the column o.User, or else its number, from 1.
func LoadInputs(o Options) (set *Set, names []string, err error) {
	if o.Schema == nil {
		return nil, nil, errors.New("inputs are prepared by a model's schema, and none is given")
	}
	rd, err := newReading(o)
	if err != nil {
		return nil, nil, err
	}
	rd.unlabelled = true
	r, names, err := rd.inputs(o.Path)
	if err != nil {
		return nil, nil, err
	}
	if o.User != "" && r.fields == nil {
		return nil, nil, fmt.Errorf("%s: only a table has a column of ids", o.Path)
	}
	if set, err = o.Schema.samples(r); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.Path, err)
	}
	set.labels = make([]int32, r.len())
	for row := len(names); row < r.len(); row++ {
		if r.users.codes != nil {
			names = append(names, r.users.at(row))
		} else {
			names = append(names, fmt.Sprint(row+1))
		}
	}
	return set, names, nil
}

func (rd *reading) inputs(path string) (r *raw, files []string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, textfile.Blame(path, err)
	}
	if info.IsDir() || isImageName(path) {
		if files, _, err = findImages(path); err != nil {
			return nil, nil, err
		} else if len(files) == 0 {
			return nil, nil, fmt.Errorf("%s: there are no PNG or JPEG images in this folder", path)
		}
		r, err = rd.images(files, make([]string, len(files)))
		return r, files, err
	}
	if err := refuseKnownFormat(path); err != nil {
		return nil, nil, err
	}
	f, name, archive := diskFolder(filepath.Dir(path)), filepath.Base(path), false
	err = f.read(name, func(body *bufio.Reader, size int64) error {
		head, _ := body.Peek(6)
		if archive = isZip(head); string(head) != "\x93NUMPY" {
			return nil
		}
		a, err := openArray(body, size)
		if r = new(raw); err == nil {
			err = r.readUnlabelled(a)
		}
		return err
	})
	if err == nil && archive {
		r, err = readNPZInputs(path)
	} else if err == nil && r == nil {
		r, err = rd.tableFile(f, name)
	}
	return r, nil, err
}
