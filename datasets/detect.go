package datasets

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/textfile"
)

const formats = "a .npz file, IDX files (train-images-idx3-ubyte and its labels), or CIFAR-10's binary version"

// readPath detects the format of a file or folder and reads it. One of the sets may be nil.
func readPath(path string) (train, test *raw, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, textfile.Blame(path, err)
	}
	if info.IsDir() {
		return readFolder(path)
	}
	return readFile(diskFolder(filepath.Dir(path)), filepath.Base(path))
}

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
	case bytes.HasPrefix(head, []byte("PK")):
		return readNPZ(f.join(name))
	case len(head) == 512 && bytes.HasPrefix(head[257:], []byte("ustar")):
		return readCIFARArchive(f, name)
	}
	return nil, nil, fmt.Errorf("%s: the format is not known; expected %s", f.join(name), formats)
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
	return nil, nil, fmt.Errorf("%s: no data was found in this folder; expected %s", path, formats)
}
