// Package modelfile reads and writes models as safetensors files, under PyTorch's names.
// The metadata key "starling" holds, as JSON, what is needed to rebuild and feed the model.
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

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/store/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// Format is the version of the metadata that is written, and the newest that is read.
const Format = 1

const maxHeader = 64 << 20

// ErrForeign reports a safetensors file that does not say what model it holds.
var ErrForeign = errors.New("the file has no Starling metadata, so it does not say what model it holds")

// Reserved is the one name that no tensor may have.
const Reserved = "__metadata__"

// About is what a file says of its model.
type About struct {
	// Model is the architecture's spec, which only the trainer understands.
	Model  json.RawMessage `json:"model"`
	Schema datasets.Schema `json:"schema"`
	Data   string          `json:"data,omitempty"` // the named set that it was trained on, if any
}

type metadata struct {
	Format int `json:"format"`
	About
}

type entry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// Save replaces the file at path. Without about, it holds the tensors alone. It refuses a vector with NaN or infinity.
func Save(path string, layout *flat.Layout, x []float32, about *About) error {
	if !kernel.Finite(x) {
		return fmt.Errorf("%s: the model holds NaN or infinity, and was not saved", path)
	}
	texts := map[string]string{"format": "pt"}
	if about != nil {
		ours, err := json.Marshal(metadata{Format, *about})
		if err != nil {
			return err
		}
		texts["starling"] = string(ours)
	}
	entries := map[string]any{Reserved: texts}
	for _, t := range layout.Tensors {
		entries[t.Name] = entry{"F32", t.Shape, [2]int64{4 * int64(t.Offset), 4 * int64(t.Offset+t.Size)}}
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	header = append(header, strings.Repeat(" ", -len(header)&7)...)
	return atomicfile.Write(path, func(w io.Writer) error {
		if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
			return err
		}
		_, err := w.Write(rawfloat.Bytes(x))
		return err
	})
}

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
		case meta.Format > Format:
			return fmt.Errorf("the file has format %d, and this Starling reads up to %d; use a newer one", meta.Format, Format)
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

type file struct {
	metadata map[string]string
	entries  map[string]entry
	data     *io.SectionReader
}

func read(path string, use func(*file) error) error {
	source, err := os.Open(path)
	if err != nil {
		return textfile.Blame(path, err)
	}
	defer source.Close()
	info, err := source.Stat()
	if err == nil {
		var f *file
		if f, err = parse(source, info.Size()); err == nil {
			err = use(f)
		}
	}
	if err != nil {
		return textfile.Blame(path, err)
	}
	return nil
}

func parse(source io.ReaderAt, size int64) (*file, error) {
	var start [9]byte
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
	f := &file{entries: map[string]entry{}, data: io.NewSectionReader(source, int64(8+length), size-int64(8+length))}
	for name, field := range fields {
		if name == Reserved {
			err = errors.Join(err, json.Unmarshal(field, &f.metadata))
		} else if e := (entry{}); !strings.HasSuffix(name, "num_batches_tracked") {
			err = errors.Join(err, json.Unmarshal(field, &e))
			f.entries[name] = e
		}
	}
	if err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", err)
	}
	return f, nil
}

func (f *file) vector(a *flat.Layout, name string) ([]float32, error) {
	unused := maps.Clone(f.entries)
	for _, t := range a.Tensors {
		if err := f.check(t); err != nil {
			return nil, err
		}
		delete(unused, t.Name)
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("the tensor %.80q is not part of the model %s", slices.Min(slices.Collect(maps.Keys(unused))), name)
	}
	params := make([]float32, a.Size)
	for _, t := range a.Tensors {
		stored := make([]byte, 4*t.Size)
		if _, err := f.data.ReadAt(stored, f.entries[t.Name].Offsets[0]); err != nil {
			return nil, err
		}
		if copy(t.Of(params), rawfloat.Floats(stored)); !kernel.Finite(t.Of(params)) {
			return nil, fmt.Errorf("the tensor %s holds NaN or infinity", t.Name)
		}
	}
	return params, nil
}

func (f *file) check(t flat.Tensor) error {
	switch e, present := f.entries[t.Name]; {
	case !present:
		return fmt.Errorf("the tensor %s is missing; is this a file of another model?", t.Name)
	case !slices.Equal(e.Shape, t.Shape):
		return fmt.Errorf("the tensor %s is %s, but the model needs %s", t.Name, flat.Dimensions(e.Shape), flat.Dimensions(t.Shape))
	case e.Type != "F32":
		return fmt.Errorf("the tensor %s is %.20s; save the model as float32", t.Name, e.Type)
	case e.Offsets[0] < 0 || e.Offsets[1]-e.Offsets[0] != 4*int64(t.Size) || e.Offsets[1] > f.data.Size():
		return fmt.Errorf("the file is cut short or damaged at the tensor %s", t.Name)
	}
	return nil
}
