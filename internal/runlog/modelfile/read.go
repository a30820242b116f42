package modelfile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// ReadAbout returns what a file says of its model. If it says nothing, the error is ErrForeign.
func ReadAbout(path string) (About, error) {
	var meta metadata
	err := read(path, func(f *file) error {
		text, ours := f.metadata["starling"]
		if !ours {
			return ErrForeign
		}
		err := json.Unmarshal([]byte(text), &meta)
		switch {
		case meta.Format > Format: // before err, since a newer format need not fit our fields
			return fmt.Errorf("the file has format %d, and this Starling reads up to %d; use a newer one",
				meta.Format, Format)
		case err != nil:
			return fmt.Errorf("its metadata is damaged: %w", err)
		}
		return nil
	})
	return meta.About, err
}

// Read returns the tensors of a layout, from a file of ours or PyTorch's. Errors call the model by its name.
func Read(path string, layout *flat.Layout, name string) (x []float32, err error) {
	err = read(path, func(f *file) error {
		x, err = f.vector(layout, name)
		return err
	})
	return x, err
}

// file is an open safetensors file whose header has been parsed.
type file struct {
	metadata map[string]string
	entries  map[string]entry
	data     *io.SectionReader
}

// read opens a file for the length of a call to use. Every error names the path.
func read(path string, use func(*file) error) error {
	source, err := os.Open(path)
	if err != nil {
		return textfile.Blame(path, err)
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return textfile.Blame(path, err)
	}
	f, err := parse(source, info.Size())
	if err != nil {
		return textfile.Blame(path, err)
	}
	if err := use(f); err != nil {
		return textfile.Blame(path, err)
	}
	return nil
}

// parse reads the header. It leaves out batch norm's counters, which PyTorch saves and our models do not have.
func parse(source io.ReaderAt, size int64) (*file, error) {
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
	var fields map[string]json.RawMessage
	err := json.NewDecoder(io.NewSectionReader(source, 8, int64(length))).Decode(&fields)
	dataStart := int64(8 + length)
	f := &file{entries: map[string]entry{}, data: io.NewSectionReader(source, dataStart, size-dataStart)}
	for name, field := range fields {
		if name == Reserved {
			err = errors.Join(err, json.Unmarshal(field, &f.metadata))
		} else if !strings.HasSuffix(name, "num_batches_tracked") {
			var e entry
			err = errors.Join(err, json.Unmarshal(field, &e))
			f.entries[name] = e
		}
	}
	if err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", err)
	}
	return f, nil
}

// vector reads the tensors of a layout. It allocates nothing large until it knows that the file has exactly those.
func (f *file) vector(layout *flat.Layout, name string) ([]float32, error) {
	unused := maps.Clone(f.entries)
	for _, t := range layout.Tensors {
		if err := f.check(t); err != nil {
			return nil, err
		}
		delete(unused, t.Name)
	}
	if len(unused) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(unused)))
		return nil, fmt.Errorf("the tensor %.80q is not part of the model %s", first, name)
	}
	params := make([]float32, layout.Size)
	for _, t := range layout.Tensors {
		stored := make([]byte, 4*t.Size)
		if _, err := f.data.ReadAt(stored, f.entries[t.Name].Offsets[0]); err != nil {
			return nil, err
		}
		copy(t.Of(params), rawfloat.Floats(stored))
		if !kernel.Finite(t.Of(params)) {
			return nil, fmt.Errorf("the tensor %s holds NaN or infinity", t.Name)
		}
	}
	return params, nil
}

// check refuses a tensor that the file does not hold whole, as float32 and in its shape.
func (f *file) check(t flat.Tensor) error {
	e, present := f.entries[t.Name]
	switch {
	case !present:
		return fmt.Errorf("the tensor %s is missing; is this a file of another model?", t.Name)
	case !slices.Equal(e.Shape, t.Shape):
		return fmt.Errorf("the tensor %s is %s, but the model needs %s",
			t.Name, flat.Dimensions(e.Shape), flat.Dimensions(t.Shape))
	case e.Type != "F32":
		return fmt.Errorf("the tensor %s is %.20s; save the model as float32", t.Name, e.Type)
	case e.Offsets[0] < 0 || e.Offsets[1]-e.Offsets[0] != 4*int64(t.Size) || e.Offsets[1] > f.data.Size():
		return fmt.Errorf("the file is cut short or damaged at the tensor %s", t.Name)
	}
	return nil
}
