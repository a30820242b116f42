package datasets

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/cifar"
	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/idx"
	"github.com/starling-learn/starling/datasets/internal/leaf"
	"github.com/starling-learn/starling/datasets/internal/numpy"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/internal/text/textfile"
)

const formats = "a table (text, .xlsx, Parquet or ARFF), a folder of images for each class, LEAF JSON, a .npz file, " +
	"IDX files (train-images-idx3-ubyte and its labels), or CIFAR-10's binary version"

// Detection goes on to the next family of formats after these errors, and stops at any other.
var (
	errUnknownFormat = errors.New("the format is not known; expected " + formats)
	errNoData        = errors.New("no data was found in this folder; expected " + formats)
)

// readPath reads a file or folder, and resizes its images if that is asked for. One of the sets may be nil.
func (r *reader) readPath(path string) (train, test *raw.Samples, err error) {
	train, test, err = r.detect(path)
	if err != nil {
		return nil, nil, err
	}
	return train, test, r.resize(path, train, test)
}

// detect finds the format of a file or folder and reads it.
// The binary formats come first, since their names or first bytes leave no doubt. A table is what is left.
func (r *reader) detect(path string) (train, test *raw.Samples, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, textfile.Blame(path, err)
	}
	if info.IsDir() {
		train, test, err = r.readBinaryFolder(path)
		if errors.Is(err, errNoData) {
			return r.readFolder(path)
		}
		return train, test, err
	}
	f, name := files.Split(path)
	if table.IsBinary(f, name) {
		train, err = r.readTable(f, name)
		return train, nil, err
	}
	train, test, err = r.readBinaryFile(f, name)
	if !errors.Is(err, errUnknownFormat) {
		return train, test, err
	}
	if leaf.IsName(name) {
		train, err = r.readLEAF(f, []string{name})
	} else {
		train, err = r.readTable(f, name)
	}
	return train, nil, err
}

// tarBlock is the size of a tar archive's first header.
const tarBlock = 512

func isTar(head []byte) bool {
	const magicAt = 257
	return len(head) == tarBlock && bytes.HasPrefix(head[magicAt:], []byte("ustar"))
}

// readBinaryFile reads an IDX file with its companions, a .npz file, or CIFAR-10's archive.
func (r *reader) readBinaryFile(f files.Folder, name string) (train, test *raw.Samples, err error) {
	if prefix, isIDX := idx.Prefix(name); isIDX {
		names, err := f.Names()
		if err != nil {
			return nil, nil, err
		}
		return idx.Sets(f, names)[prefix].Read(f, r.request())
	}
	var head []byte
	err = f.Read(name, func(body *bufio.Reader, _ int64) error {
		head, _ = body.Peek(tarBlock)
		return nil
	})
	switch {
	case err != nil:
		return nil, nil, err
	case numpy.IsArchive(head):
		return numpy.ReadArchive(f.Join(name), r.request())
	case isTar(head):
		return cifar.ReadArchive(f, name, r.request())
	}
	return nil, nil, fmt.Errorf("%s: %w", f.Join(name), errUnknownFormat)
}

// readBinaryFolder reads a folder of IDX or CIFAR-10 files.
func (r *reader) readBinaryFolder(path string) (train, test *raw.Samples, err error) {
	f := files.OnDisk(path)
	names, err := f.Names()
	if err != nil {
		return nil, nil, err
	}
	sets := idx.Sets(f, names)
	prefixes := slices.Sorted(maps.Keys(sets))
	switch {
	case len(prefixes) > 1:
		return nil, nil, fmt.Errorf("%s holds several IDX sets, with the prefixes %q; name one's images file, such as %s",
			path, prefixes, prefixes[0]+"train-images-idx3-ubyte")
	case len(prefixes) == 1:
		return sets[prefixes[0]].Read(f, r.request())
	case slices.ContainsFunc(names, cifar.IsBatch):
		return cifar.ReadFolder(f, names, r.request())
	case slices.Contains(names, "raw"): // where torchvision puts its files
		return r.readBinaryFolder(f.Join("raw"))
	case slices.Contains(names, cifar.Folder):
		return r.readBinaryFolder(f.Join(cifar.Folder))
	case slices.Contains(names, cifar.Archive):
		return r.readBinaryFile(f, cifar.Archive)
	case slices.Contains(names, "data_batch_1") || slices.Contains(names, "cifar-10-batches-py"):
		return nil, nil, fmt.Errorf("%s: %w", path, cifar.ErrPickles)
	case len(names) == 1 && f.HasFolder(names[0]): // as unpacking an archive leaves it
		return r.readBinaryFolder(f.Join(names[0]))
	}
	return nil, nil, fmt.Errorf("%s: %w", path, errNoData)
}
