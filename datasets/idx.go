package datasets

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// idxName matches train-images-idx3-ubyte.gz, t10k-labels.idx1-ubyte, emnist-digits-test-images-idx3-ubyte and the like.
var idxName = regexp.MustCompile(`(?i)^(.*)(train|t10k|test)[-_.](images|labels)[-_.]idx\d[-_.]ubyte(\.gz)?$`)

// idxSets maps each prefix among the names to its files, by "train images", "test labels" and so on.
func idxSets(f folder, names []string) map[string]map[string]string {
	sets := map[string]map[string]string{}
	for _, name := range names {
		m := idxName.FindStringSubmatch(strings.ToLower(name))
		if m == nil {
			continue
		}
		if info, err := fs.Stat(f, name); err != nil || info.IsDir() {
			continue // unzipping can leave a folder of the same name
		}
		if sets[m[1]] == nil {
			sets[m[1]] = map[string]string{}
		}
		sets[m[1]][strings.Replace(m[2], "t10k", "test", 1)+" "+m[3]] = name
	}
	return sets
}

// readIDXSet reads the training files and the test files, whichever are there.
func readIDXSet(f folder, files map[string]string) (train, test *raw, err error) {
	parts := map[string]*raw{}
	for _, part := range []string{"train", "test"} {
		images, labels := files[part+" images"], files[part+" labels"]
		switch {
		case images == "" && labels == "":
		case images == "" || labels == "":
			return nil, nil, fmt.Errorf("%s: images and labels come in two files, and the other one is missing", f.join(images+labels))
		default:
			if parts[part], err = readIDXPair(f, images, labels); err != nil {
				return nil, nil, err
			}
		}
	}
	return parts["train"], parts["test"], nil
}

func readIDXPair(f folder, imagesName, labelsName string) (*raw, error) {
	labelShape, labels, err := readIDX(f, labelsName)
	if err != nil {
		return nil, err
	}
	if len(labelShape) != 1 {
		return nil, fmt.Errorf("%s: labels have one dimension, and this file has %d", f.join(labelsName), len(labelShape))
	}
	shape, images, err := readIDX(f, imagesName)
	if err != nil {
		return nil, err
	}
	if shape[0] != len(labels) {
		return nil, mismatch(f.join(labelsName), shape[0], len(labels))
	}
	r := &raw{bytes: images}
	if err := r.arrange(shape); err != nil {
		return nil, fmt.Errorf("%s: %w", f.join(imagesName), err)
	}
	for _, label := range labels {
		r.labels.add(strconv.Itoa(int(label)))
	}
	return r, nil
}

func readIDX(f folder, name string) (shape []int, values []byte, err error) {
	const unsignedByte = 0x08
	err = f.read(name, func(r *bufio.Reader, fileSize int64) error {
		var magic [4]byte
		if _, err := io.ReadFull(r, magic[:]); err != nil {
			return cutShort(err)
		}
		if !slices.Equal(magic[:3], []byte{0, 0, unsignedByte}) || magic[3] < 1 || magic[3] > 4 {
			return fmt.Errorf("this is not an IDX file of bytes: it starts with %q", magic)
		}
		dimensions := make([]uint32, magic[3])
		if err := binary.Read(r, binary.BigEndian, dimensions); err != nil {
			return cutShort(err)
		}
		for _, n := range dimensions {
			shape = append(shape, int(n))
		}
		size, err := arrayBytes(shape, 1, fileSize)
		if err != nil {
			return err
		}
		if err := allow(int64(size)); err != nil {
			return err
		}
		values = make([]byte, size)
		if n, err := io.ReadFull(r, values); err != nil {
			return fmt.Errorf("after %d of %d samples: %w", n/(size/shape[0]), shape[0], cutShort(err))
		}
		return expectEnd(r)
	})
	return shape, values, err
}

// arrange sets the sample shape from that of the whole array, and puts the channels last.
func (r *raw) arrange(shape []int) error {
	switch s := shape[1:]; len(s) {
	case 1:
		r.shape = [3]int{s[0], 1, 1}
	case 2:
		r.shape = [3]int{1, s[0], s[1]}
	case 3:
		// Height and width are the two equal sizes. Failing that, there are fewer channels than lines.
		if s[1] != s[2] && (s[0] == s[1] || s[2] < s[0]) {
			r.shape = [3]int{s[2], s[0], s[1]}
			break
		}
		r.shape = [3]int(s)
		toChannelsLast(r.bytes, r.shape)
		toChannelsLast(r.floats, r.shape)
	default:
		return errors.New("samples must be N×F, N×H×W, N×C×H×W or N×H×W×C, and the shape is " + fmt.Sprint(shape))
	}
	return nil
}
