package modelfile

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// parse reads the header. It leaves out batch norm's counters, which PyTorch saves and our models do not have.
func parse(source io.ReaderAt, size int64) (*file, error) {
	header, err := readHeader(source, size)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	err = json.Unmarshal(header, &fields)
	dataStart := int64(8 + len(header))
	f := &file{entries: map[string]entry{}, data: io.NewSectionReader(source, dataStart, size-dataStart)}
	for name, field := range fields {
		if name == Reserved {
			err = cmp.Or(err, json.Unmarshal(field, &f.metadata))
			continue
		}
		var e entry
		err = cmp.Or(err, json.Unmarshal(field, &e))
		f.entries[name] = e
	}
	if err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", err)
	}
	if err := f.checkOffsets(); err != nil {
		return nil, err
	}
	maps.DeleteFunc(f.entries, func(name string, _ entry) bool { return strings.HasSuffix(name, "num_batches_tracked") })
	return f, nil
}

// readHeader returns the JSON at the start of a file.
func readHeader(source io.ReaderAt, size int64) ([]byte, error) {
	var start [9]byte // the length, and the brace that opens the JSON
	if _, err := source.ReadAt(start[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case string(start[:2]) == "PK" && start[8] != '{':
		return nil, errors.New("this is a torch.save archive; save the model with safetensors.torch.save_file")
	case start[8] != '{' || length > maxHeader:
		return nil, errors.New("this is not a safetensors file")
	case int64(8+length) > size:
		return nil, errors.New("the file is cut short")
	}
	header := make([]byte, length)
	_, err := source.ReadAt(header, 8)
	return header, err
}

// checkOffsets requires the tensors to cover the data exactly, as the format does. There is
// no checksum, so this alone shows that bytes were inserted, and that the values after them have moved.
func (f *file) checkOffsets() error {
	inFileOrder := func(a, b string) int {
		first, second := f.entries[a].Offsets, f.entries[b].Offsets
		return cmp.Or(slices.Compare(first[:], second[:]), cmp.Compare(a, b))
	}
	covered := int64(0)
	for _, name := range slices.SortedFunc(maps.Keys(f.entries), inFileOrder) {
		from, to := f.entries[name].Offsets[0], f.entries[name].Offsets[1]
		switch {
		case from < 0 || to < from || to > f.data.Size():
			return fmt.Errorf("the file is cut short or damaged at the tensor %.80q; copy it again", name)
		case from < covered:
			return fmt.Errorf("the file is damaged: by its offsets, the tensor %.80q overlaps the one before it", name)
		case from > covered:
			return fmt.Errorf("the file is damaged: its offsets leave a gap of %d bytes before the tensor %.80q",
				from-covered, name)
		}
		covered = to
	}
	if covered != f.data.Size() {
		return fmt.Errorf("the file is damaged: its tensors' offsets cover %d bytes, but it has %d bytes of data; "+
			"copy it again", covered, f.data.Size())
	}
	return nil
}
