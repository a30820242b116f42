package datasets

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const formats = "a CSV or TSV file, a folder of images for each class, LEAF JSON, a .npz file, " +
	"IDX files (train-images-idx3-ubyte and its labels), or CIFAR-10's binary version"

var (
	errUnknownFormat = errors.New("the format is not known; expected " + formats)
	errNoData        = errors.New("no data was found in this folder; expected " + formats)
)

// isZip looks beyond the letters, with which a table's header may begin too.
func isZip(head []byte) bool { return len(head) > 2 && string(head[:2]) == "PK" && head[2] < '\t' }

// readFile reads the formats that need no options, as readFolder does. One of the sets may be nil.
func readFile(f folder, name string) (train, test *raw, err error) {
	if m := idxName.FindStringSubmatch(strings.ToLower(name)); m != nil {
		names, err := f.names()
		if err != nil {
			return nil, nil, err
		}
		return readIDXSet(f, idxSets(f, names)[m[1]])
	}
	var head []byte
	err = f.read(name, func(r *bufio.Reader, _ int64) error {
		head, _ = r.Peek(512)
		return nil
	})
	switch {
	case err != nil:
		return nil, nil, err
	case isZip(head):
		return readNPZ(f.join(name))
	case len(head) == 512 && bytes.HasPrefix(head[257:], []byte("ustar")):
		return readCIFARArchive(f, name)
	}
	return nil, nil, fmt.Errorf("%s: %w", f.join(name), errUnknownFormat)
}

func readFolder(path string) (train, test *raw, err error) {
	f := diskFolder(path)
	names, err := f.names()
	if err != nil {
		return nil, nil, err
	}
	for prefix, files := range idxSets(f, names) {
		if others := slices.Sorted(maps.Keys(idxSets(f, names))); len(others) > 1 {
			return nil, nil, fmt.Errorf("%s holds several IDX sets, with the prefixes %q; name one's images file, such as %s",
				path, others, prefix+"train-images-idx3-ubyte")
		}
		return readIDXSet(f, files)
	}
	if slices.ContainsFunc(names, cifarName.MatchString) {
		return readCIFARFolder(f, names)
	}
	// Look where torchvision and the archives put their files.
	for _, inner := range []string{"raw", "cifar-10-batches-bin"} {
		if slices.Contains(names, inner) {
			return readFolder(f.join(inner))
		}
	}
	if slices.Contains(names, cifarArchive) {
		return readFile(f, cifarArchive)
	}
	if slices.Contains(names, "data_batch_1") || slices.Contains(names, "cifar-10-batches-py") {
		return nil, nil, fmt.Errorf("%s: %w", path, errCIFARPickles)
	}
	return nil, nil, fmt.Errorf("%s: %w", path, errNoData)
}
