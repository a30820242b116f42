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
	"github.com/starling-learn/starling/models/nn"
)

// Format is the version of the metadata that is written, and the newest that is read.
const Format = 1

const maxHeader = 64 << 20

// ErrForeign reports a safetensors file that does not say what model it holds.
var ErrForeign = errors.New("the file has no Starling metadata, so it does not say what model it holds")

// Model is the content of a file.
type Model struct {
	Arch   *nn.Architecture
	Params []float32
	Schema datasets.Schema
	Data   string // the named set that it was trained on, if any
}

type metadata struct {
	Format int             `json:"format"`
	Model  nn.Spec         `json:"model"`
	Schema datasets.Schema `json:"schema"`
	Data   string          `json:"data,omitempty"`
}

type entry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// Save replaces the file at path. It refuses a model that holds NaN or infinity.
func (m Model) Save(path string) error {
	if !kernel.Finite(m.Params) {
		return fmt.Errorf("%s: the model holds NaN or infinity, and was not saved", path)
	}
	ours, err := json.Marshal(metadata{Format, m.Arch.Spec, m.Schema, m.Data})
	if err != nil {
		return err
	}
	entries := map[string]any{"__metadata__": map[string]string{"format": "pt", "starling": string(ours)}}
	for _, t := range m.Arch.Tensors {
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
		_, err := w.Write(rawfloat.Bytes(m.Params))
		return err
	})
}

// Load reads a model that Save wrote.
func Load(path string) (m Model, err error) {
	err = read(path, func(f *file) error {
		var meta metadata
		text, ours := f.metadata["starling"]
		if !ours {
			return ErrForeign
		}
		if err := json.Unmarshal([]byte(text), &meta); meta.Format > Format {
			return fmt.Errorf("the file has format %d, and this Starling reads up to %d; use a newer one", meta.Format, Format)
		} else if err != nil {
			return fmt.Errorf("its metadata is damaged: %w", err)
		}
		if s := meta.Schema; s.Shape != meta.Model.Input || len(s.Classes) != meta.Model.Classes || len(s.Labels) != len(s.Classes) {
			return errors.New("its metadata is damaged: the data does not fit the model")
		}
		if m.Arch, err = nn.New(meta.Model); err != nil {
			return err
		}
		m.Schema, m.Data = meta.Schema, meta.Data
		m.Params, err = f.vector(m.Arch)
		return err
	})
	return m, err
}

// LoadParams reads the tensors of a known architecture, from a file of ours or PyTorch's.
func LoadParams(path string, a *nn.Architecture) (params []float32, err error) {
	err = read(path, func(f *file) error {
		params, err = f.vector(a)
		return err
	})
	return params, err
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
		if name == "__metadata__" {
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

func (f *file) vector(a *nn.Architecture) ([]float32, error) {
	unused := maps.Clone(f.entries)
	for _, t := range a.Tensors {
		if err := f.check(t); err != nil {
			return nil, err
		}
		delete(unused, t.Name)
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("the tensor %.80q is not part of the model %s", slices.Min(slices.Collect(maps.Keys(unused))), a.Spec.Name)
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
