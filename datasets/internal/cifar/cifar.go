// Package cifar reads the binary version of CIFAR-10, from a folder or from its tar archive.
package cifar

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

const (
	recordBytes = 1 + 3*32*32          // a label, and three planes of 32×32 bytes
	batchBytes  = 10_000 * recordBytes // a file of the real set
	maxRecords  = 300_000              // five times the real set
	maxBytes    = maxRecords * recordBytes
)

// Names that the set's authors gave.
const (
	Archive = "cifar-10-binary.tar.gz"
	Folder  = "cifar-10-batches-bin"
)

// ErrPickles refuses the other version of the set, which only Python can read.
var ErrPickles = errors.New(
	"this is CIFAR-10 as Python pickles; the binary version is needed: starling data get cifar10")

var wholeSet = []string{
	"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin", "data_batch_5.bin", "test_batch.bin",
}

var batchName = regexp.MustCompile(`^(data_batch_\d+|test_batch)\.bin$`)

// IsBatch reports whether a name is that of a file of records.
func IsBatch(name string) bool { return batchName.MatchString(name) }

// ReadFolder reads the batches among the names in a folder. A part that has none is nil.
func ReadFolder(f files.Folder, names []string, q raw.Request) (train, test *raw.Samples, err error) {
	b := newBatches()
	for _, name := range names {
		if !IsBatch(name) {
			continue
		}
		if err := b.addFile(f, name); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	b.noteMissing(f.Path, q)
	train, test = b.sets()
	return train, test, nil
}

// ReadArchive reads the batches at any depth of a tar archive. A part that has none is nil.
func ReadArchive(f files.Folder, name string, q raw.Request) (train, test *raw.Samples, err error) {
	b := newBatches()
	err = f.Read(name, func(r *bufio.Reader, _ int64) error {
		body := io.LimitReader(r, 2*maxBytes)
		err := b.addArchive(tar.NewReader(body))
		if err != nil || q.FirstRules {
			return err
		}
		return files.Drain(body)
	})
	if err != nil {
		return nil, nil, err
	}
	b.noteMissing(f.Join(name), q)
	train, test = b.sets()
	return train, test, nil
}

// batches collects the files by name, since an archive holds them in any order, and the samples must have one.
type batches struct {
	records map[string][]byte
	total   int // bytes
}

func newBatches() *batches { return &batches{records: map[string][]byte{}} }

func (b *batches) addFile(f files.Folder, name string) error {
	file, err := f.Open(name) // not f.Read: a record can begin like gzip
	if err != nil {
		return err
	}
	err = b.add(name, file)
	return errors.Join(err, file.Close())
}

func (b *batches) addArchive(archive *tar.Reader) error {
	for {
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && b.total == 0:
			return errors.New("the archive holds no CIFAR-10 files, such as data_batch_1.bin")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return files.CutShort(err)
		}
		name := path.Base(entry.Name)
		if name == "data_batch_1" {
			return ErrPickles
		}
		if !IsBatch(name) {
			continue
		}
		if err := b.add(name, archive); err != nil {
			return err
		}
	}
}

func (b *batches) add(name string, r io.Reader) error {
	// The batches are copied once more when they are joined. Reading one takes twice its size for a moment.
	if err := limits.Allow(int64(b.total + 3*batchBytes)); err != nil {
		return err
	}
	records, err := io.ReadAll(io.LimitReader(r, int64(maxBytes-b.total+1)))
	if err != nil {
		return files.CutShort(err)
	}
	b.total += len(records)
	if b.total > maxBytes {
		return fmt.Errorf("the CIFAR-10 files are over the limit of %d images", maxRecords)
	}
	if len(records) == 0 || len(records)%recordBytes != 0 {
		return fmt.Errorf("%s is cut short, or is not CIFAR-10: %d bytes is not a whole number of %d-byte records",
			name, len(records), recordBytes)
	}
	b.records[name] = records
	return nil
}

// noteMissing names the files of the real set that are not there. That is no error, since a site may hold a part.
func (b *batches) noteMissing(source string, q raw.Request) {
	missing := slices.DeleteFunc(slices.Clone(wholeSet), func(name string) bool { return b.records[name] != nil })
	if len(missing) > 0 {
		q.Notef("%s is only a part of CIFAR-10: it lacks %s", source, strings.Join(missing, ", "))
	}
}

// sets takes out the test batch, and then all that are left in order of name.
func (b *batches) sets() (train, test *raw.Samples) {
	test = b.take([]string{"test_batch.bin"})
	train = b.take(slices.Sorted(maps.Keys(b.records)))
	return train, test
}

// take joins batches, and lets go of each as soon as it is copied. It returns nil if there are none.
func (b *batches) take(names []string) *raw.Samples {
	size := 0
	for _, name := range names {
		size += len(b.records[name])
	}
	if size == 0 {
		return nil
	}
	samples := &raw.Samples{Shape: [3]int{3, 32, 32}, Bytes: make([]byte, 0, size)}
	for _, name := range names {
		for record := range slices.Chunk(b.records[name], recordBytes) {
			samples.Labels.Add(strconv.Itoa(int(record[0])))
			samples.Bytes = append(samples.Bytes, record[1:]...)
		}
		delete(b.records, name)
	}
	raw.ToChannelsLast(samples.Bytes, samples.Shape)
	return samples
}
