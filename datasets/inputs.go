package datasets

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/folders"
	"github.com/starling-learn/starling/datasets/internal/images"
	"github.com/starling-learn/starling/datasets/internal/numpy"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// LoadInputs reads samples without labels from o.Path, prepared as o.Schema says: a table, an image,
// a folder of images at any depth, or a .npz or .npy file. The set's labels are all 0.
// An image's name is its path. A row's is its cell in the column o.User, or else its number, from 1.
// Unless o.Missing says otherwise, a gap in a table is filled as in training. A new category counts as a gap.
func LoadInputs(o Options) (set *Set, names []string, err error) {
	if o.Schema == nil {
		return nil, nil, errors.New("inputs are prepared by a model's schema, and none is given")
	}
	o.Missing = cmp.Or(o.Missing, "mean")
	r, err := newReader(o)
	if err != nil {
		return nil, nil, err
	}
	r.tables.Unlabelled = true
	samples, names, err := r.readInputs(o.Path)
	if err != nil {
		return nil, nil, err
	}
	if o.User != "" && !samples.IsTable() {
		return nil, nil, fmt.Errorf("%s: only a table has a column of ids", o.Path)
	}
	set, err = o.Schema.unlabelledSet(samples)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.Path, err)
	}
	set.labels = make([]int32, samples.Len())
	if names == nil {
		names = rowNames(samples)
	}
	if o.Note != nil {
		for _, note := range r.notes {
			o.Note(note)
		}
	}
	return set, names, nil
}

// rowNames names samples by their ids, or else by their numbers from 1.
func rowNames(samples *raw.Samples) []string {
	names := make([]string, samples.Len())
	for row := range names {
		if samples.Users.Codes != nil {
			names[row] = samples.Users.At(row)
		} else {
			names[row] = strconv.Itoa(row + 1)
		}
	}
	return names
}

// readInputs detects the format of unlabelled samples and reads them. For images, it also returns their paths.
func (r *reader) readInputs(path string) (samples *raw.Samples, imagePaths []string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, textfile.Blame(path, err)
	}
	list := images.List{Paths: []string{path}, Labels: []string{""}}
	if info.IsDir() {
		list, err = r.findInputs(path)
		if err != nil {
			return nil, nil, err
		}
	} else if isImage, unsupported := images.Identify(path, false); !isImage && unsupported == "" {
		samples, err = r.readInputFile(path)
		if err != nil {
			return nil, nil, err
		}
		return samples, nil, r.resize(path, samples)
	}
	sets, err := r.readImages(list)
	if err != nil {
		return nil, nil, err
	}
	return sets[0], list.Paths, nil
}

// findInputs lists the images at any depth of a folder.
func (r *reader) findInputs(path string) (images.List, error) {
	root, err := folders.Scan(path, r.options.firstRules())
	if err != nil {
		return images.List{}, err
	}
	return root.Unlabelled(r.request())
}

// readInputFile reads a .npy file, a .npz file or a table, as its first bytes say.
func (r *reader) readInputFile(path string) (samples *raw.Samples, err error) {
	f, name := files.Split(path)
	if table.IsBinary(f, name) {
		return r.readTable(f, name)
	}
	isArchive := false
	err = f.Read(name, func(body *bufio.Reader, size int64) (err error) {
		head, _ := body.Peek(len(numpy.Magic))
		isArchive = numpy.IsArchive(head)
		if string(head) == numpy.Magic {
			samples, err = numpy.ReadInputs(body, size, r.request())
		}
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case samples != nil:
		return samples, nil
	case isArchive:
		return numpy.ReadArchiveInputs(path, r.request())
	default:
		return r.readTable(f, name)
	}
}
