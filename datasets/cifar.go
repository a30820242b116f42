package datasets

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
)

// A CIFAR-10 record is a label byte and three planes of 32×32 bytes.
const (
	cifarRecord = 1 + 3*32*32
	cifarBatch  = 10_000 * cifarRecord // a file of the real set
	// cifarLimit is five times the real set's size.
	cifarLimit = 300_000 * cifarRecord
)

var (
	cifarName       = regexp.MustCompile(`^(data_batch_\d+|test_batch)\.bin$`)
	errCIFARPickles = errors.New("this is CIFAR-10 as Python pickles; the binary version is needed: starling data get cifar10")
)

// cifar collects batch files, which an archive holds in any order.
type cifar struct {
	batches map[string][]byte
	total   int
}

func (c *cifar) add(name string, r io.Reader) error {
	// The batches are copied once more when they are joined. Reading one takes twice its size for a moment.
	if err := allow(int64(c.total + 3*cifarBatch)); err != nil {
		return err
	}
	records, err := io.ReadAll(io.LimitReader(r, int64(cifarLimit-c.total+1)))
	switch c.total += len(records); {
	case err != nil:
		return cutShort(err)
	case c.total > cifarLimit:
		return fmt.Errorf("the CIFAR-10 files are over the limit of %d images", cifarLimit/cifarRecord)
	case len(records) == 0 || len(records)%cifarRecord != 0:
		return fmt.Errorf("%s is cut short, or is not CIFAR-10: %d bytes is not a whole number of %d-byte records", name, len(records), cifarRecord)
	}
	if c.batches == nil {
		c.batches = map[string][]byte{}
	}
	c.batches[name] = records
	return nil
}

func (c *cifar) sets() (train, test *raw) {
	join := func(names []string) *raw {
		size := 0
		for _, name := range names {
			size += len(c.batches[name])
		}
		if size == 0 {
			return nil
		}
		r := &raw{shape: [3]int{3, 32, 32}, bytes: make([]byte, 0, size)}
		for _, name := range names {
			for record := range slices.Chunk(c.batches[name], cifarRecord) {
				r.labels.add(strconv.Itoa(int(record[0])))
				r.bytes = append(r.bytes, record[1:]...)
			}
			delete(c.batches, name)
		}
		toChannelsLast(r.bytes, r.shape)
		return r
	}
	test = join([]string{"test_batch.bin"})
	return join(slices.Sorted(maps.Keys(c.batches))), test
}

func readCIFARFolder(f folder, names []string) (train, test *raw, err error) {
	var c cifar
	for _, name := range names {
		if !cifarName.MatchString(name) {
			continue
		}
		file, err := f.Open(name) // not f.read: a record can begin like gzip
		if err == nil {
			err = errors.Join(c.add(name, file), file.Close())
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", f.path, err)
		}
	}
	train, test = c.sets()
	return train, test, nil
}

func readCIFARArchive(f folder, name string) (train, test *raw, err error) {
	var c cifar
	err = f.read(name, func(r *bufio.Reader, _ int64) error {
		archive := tar.NewReader(io.LimitReader(r, 2*cifarLimit))
		for {
			entry, err := archive.Next()
			switch {
			case errors.Is(err, io.EOF) && c.total == 0:
				return errors.New("the archive holds no CIFAR-10 files, such as data_batch_1.bin")
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return cutShort(err)
			case path.Base(entry.Name) == "data_batch_1":
				return errCIFARPickles
			case cifarName.MatchString(path.Base(entry.Name)):
				if err := c.add(path.Base(entry.Name), archive); err != nil {
					return err
				}
			}
		}
	})
	if err != nil {
		return nil, nil, err
	}
	train, test = c.sets()
	return train, test, nil
}
