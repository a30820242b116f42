// Package idx reads the format of MNIST: one file of images and one of labels, for training and for testing.
package idx

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// fileName matches train-images-idx3-ubyte.gz, t10k-labels.idx1-ubyte, emnist-digits-test-images-idx3-ubyte
// and the like. Its groups are the prefix, the part and the content.
var fileName = regexp.MustCompile(`(?i)^(.*)(train|t10k|test)[-_.](images|labels)[-_.]idx\d[-_.]ubyte(\.gz)?$`)

// Set names the files that share a prefix. A file that is not there is "".
type Set struct{ train, test pair }

// pair names the two files of a set's part.
type pair struct{ images, labels string }

// Prefix returns what an IDX file's name shares with the others of its set, and whether it is such a name.
func Prefix(name string) (prefix string, ok bool) {
	m := fileName.FindStringSubmatch(strings.ToLower(name))
	if m == nil {
		return "", false
	}
	return m[1], true
}

// Sets finds the sets among the names in a folder, by their prefixes.
func Sets(f files.Folder, names []string) map[string]Set {
	sets := map[string]Set{}
	for _, name := range names {
		m := fileName.FindStringSubmatch(strings.ToLower(name))
		if m == nil {
			continue
		}
		if info, err := fs.Stat(f, name); err != nil || info.IsDir() {
			continue // unzipping can leave a folder of the same name
		}
		set := sets[m[1]]
		part := &set.test
		if m[2] == "train" {
			part = &set.train
		}
		if m[3] == "images" {
			part.images = name
		} else {
			part.labels = name
		}
		sets[m[1]] = set
	}
	return sets
}

// Read reads the training files and the test files. A part that has no files is nil.
func (s Set) Read(f files.Folder, q raw.Request) (train, test *raw.Samples, err error) {
	train, err = s.train.read(f, q)
	if err != nil {
		return nil, nil, err
	}
	test, err = s.test.read(f, q)
	if err != nil {
		return nil, nil, err
	}
	return train, test, nil
}

func (p pair) read(f files.Folder, q raw.Request) (*raw.Samples, error) {
	if p == (pair{}) {
		return nil, nil
	}
	if p.images == "" || p.labels == "" {
		present := f.Join(p.images + p.labels)
		return nil, fmt.Errorf("%s: images and labels come in two files, and the other one is missing", present)
	}
	labelShape, labels, err := readArray(f, p.labels)
	if err != nil {
		return nil, err
	}
	if len(labelShape) != 1 {
		return nil, fmt.Errorf("%s: labels have one dimension, and this file has %d", f.Join(p.labels), len(labelShape))
	}
	shape, images, err := readArray(f, p.images)
	if err != nil {
		return nil, err
	}
	if shape[0] != len(labels) {
		return nil, fmt.Errorf("%s: there are %d labels for %d samples", f.Join(p.labels), len(labels), shape[0])
	}
	samples := &raw.Samples{Bytes: images}
	if err := samples.Arrange(shape, q); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Join(p.images), err)
	}
	for _, label := range labels {
		samples.Labels.Add(strconv.Itoa(int(label)))
	}
	return samples, nil
}

// readArray reads one file. Its header is checked against the limits before any memory is taken.
func readArray(f files.Folder, name string) (shape []int, values []byte, err error) {
	err = f.Read(name, func(r *bufio.Reader, fileSize int64) error {
		shape, err = readHeader(r)
		if err != nil {
			return err
		}
		size, err := limits.ArrayBytes(shape, 1, fileSize)
		if err != nil {
			return err
		}
		if err := limits.Allow(int64(size)); err != nil {
			return err
		}
		values = make([]byte, size)
		if n, err := io.ReadFull(r, values); err != nil {
			sampleSize := size / shape[0]
			return fmt.Errorf("after %d of %d samples: %w", n/sampleSize, shape[0], files.CutShort(err))
		}
		return files.ExpectEnd(r)
	})
	return shape, values, err
}

// readHeader reads two zeros, the type of the items, the number of dimensions, and each one's size.
func readHeader(r io.Reader) (shape []int, err error) {
	const unsignedBytes = "\x00\x00\x08"
	var magic [4]byte
	if _, err := io.ReadFull(r, magic[:]); err != nil {
		return nil, files.CutShort(err)
	}
	dimensions := magic[3]
	if string(magic[:3]) != unsignedBytes || dimensions < 1 || dimensions > 4 {
		return nil, fmt.Errorf("this is not an IDX file of bytes: it starts with %q", magic)
	}
	sizes := make([]uint32, dimensions)
	if err := binary.Read(r, binary.BigEndian, sizes); err != nil {
		return nil, files.CutShort(err)
	}
	for _, n := range sizes {
		shape = append(shape, int(n))
	}
	return shape, nil
}
