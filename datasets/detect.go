package datasets

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/cifar"
	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/idx"
	"github.com/starling-learn/starling/datasets/internal/images"
	"github.com/starling-learn/starling/datasets/internal/leaf"
	"github.com/starling-learn/starling/datasets/internal/numpy"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/text/textfile"
)

const formats = "a CSV or TSV file, a folder of images for each class, LEAF JSON, a .npz file, " +
	"IDX files (train-images-idx3-ubyte and its labels), or CIFAR-10's binary version"

// Detection goes on to the next family of formats after these errors, and stops at any other.
var (
	errUnknownFormat = errors.New("the format is not known; expected " + formats)
	errNoData        = errors.New("no data was found in this folder; expected " + formats)
)

// readPath detects the format of a file or folder and reads it. One of the sets may be nil.
// The binary formats come first, since their names or first bytes leave no doubt. A table is what is left.
func (r *reader) readPath(path string) (train, test *raw.Samples, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, textfile.Blame(path, err)
	}
	if info.IsDir() {
		train, test, err = readBinaryFolder(path)
		if errors.Is(err, errNoData) {
			return r.readFolder(files.OnDisk(path))
		}
		return train, test, err
	}
	f, name := files.Split(path)
	if namesTable(name) {
		train, err = r.readTable(f, name)
		return train, nil, err
	}
	train, test, err = readBinaryFile(f, name)
	if !errors.Is(err, errUnknownFormat) {
		return train, test, err
	}
	if leaf.IsName(name) {
		train, err = leaf.Read(f, []string{name})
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
func readBinaryFile(f files.Folder, name string) (train, test *raw.Samples, err error) {
	if prefix, isIDX := idx.Prefix(name); isIDX {
		names, err := f.Names()
		if err != nil {
			return nil, nil, err
		}
		return idx.Sets(f, names)[prefix].Read(f)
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
		return numpy.ReadArchive(f.Join(name))
	case isTar(head):
		return cifar.ReadArchive(f, name)
	}
	return nil, nil, fmt.Errorf("%s: %w", f.Join(name), errUnknownFormat)
}

// readBinaryFolder reads a folder of IDX or CIFAR-10 files.
func readBinaryFolder(path string) (train, test *raw.Samples, err error) {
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
		return sets[prefixes[0]].Read(f)
	case slices.ContainsFunc(names, cifar.IsBatch):
		return cifar.ReadFolder(f, names)
	case slices.Contains(names, "raw"): // where torchvision puts its files
		return readBinaryFolder(f.Join("raw"))
	case slices.Contains(names, cifar.Folder):
		return readBinaryFolder(f.Join(cifar.Folder))
	case slices.Contains(names, cifar.Archive):
		return readBinaryFile(f, cifar.Archive)
	case slices.Contains(names, "data_batch_1") || slices.Contains(names, "cifar-10-batches-py"):
		return nil, nil, fmt.Errorf("%s: %w", path, cifar.ErrPickles)
	}
	return nil, nil, fmt.Errorf("%s: %w", path, errNoData)
}

// readFolder reads images or LEAF files, from train/ and test/ if the folder has those.
func (r *reader) readFolder(f files.Folder) (train, test *raw.Samples, err error) {
	names, err := f.Names()
	if err != nil {
		return nil, nil, err
	}
	err = errNoData
	if dir := subfolder(f, names, "train", "training"); dir != "" {
		train, err = r.readPart(files.OnDisk(dir))
	}
	// A folder named train that holds the images themselves is a class, like bus and car beside it.
	if errors.Is(err, errNoData) {
		train, err = r.readPart(f)
		return train, nil, err
	}
	if err != nil {
		return nil, nil, err
	}
	if dir := subfolder(f, names, "test", "testing", "val", "valid", "validation"); dir != "" {
		test, err = r.readPart(files.OnDisk(dir))
	}
	return train, test, err
}

// subfolder returns the path of the first candidate that is a folder among the names, in any case, or else "".
func subfolder(f files.Folder, names []string, candidates ...string) string {
	for _, candidate := range candidates {
		for _, name := range names {
			if strings.EqualFold(name, candidate) && f.HasFolder(name) {
				return f.Join(name)
			}
		}
	}
	return ""
}

// readPart reads a training set or a test set: a folder of images for each class, or else LEAF files.
func (r *reader) readPart(f files.Folder) (*raw.Samples, error) {
	names, err := f.Names()
	if err != nil {
		return nil, err
	}
	found, err := images.FindByClass(f, names)
	if err != nil {
		return nil, err
	}
	if len(found.Paths) > 0 {
		if found.Skipped > 0 {
			r.notes = append(r.notes, fmt.Sprintf(
				"%s: %d files are skipped: only PNG and JPEG images in a class's folder are read", f.Path, found.Skipped))
		}
		return r.readImages(found)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !leaf.IsName(name) })
	if len(names) > 0 {
		return leaf.Read(f, names)
	}
	return nil, fmt.Errorf("%s: %w", f.Path, errNoData)
}
