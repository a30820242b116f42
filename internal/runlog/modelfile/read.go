package modelfile

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/flat"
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

// Shapes returns the shapes that a file gives to the tensors of a layout, whatever their shapes there.
func Shapes(path string, layout *flat.Layout) (shapes [][]int, err error) {
	err = read(path, func(f *file) error {
		f.unwrap(layout)
		for _, t := range layout.Tensors {
			e, present := f.entries[t.Name]
			if !present {
				return f.errMissing(t.Name)
			}
			shapes = append(shapes, e.Shape)
		}
		return nil
	})
	return shapes, err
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

// vector reads the tensors of a layout. It allocates nothing large until it knows that the file has exactly those.
func (f *file) vector(layout *flat.Layout, name string) ([]float32, error) {
	f.unwrap(layout)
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
		e := f.entries[t.Name]
		stored := make([]byte, e.Offsets[1]-e.Offsets[0])
		if _, err := f.data.ReadAt(stored, e.Offsets[0]); err != nil {
			return nil, err
		}
		floatTypes[e.Type].decode(t.Of(params), stored)
		if !kernel.Finite(t.Of(params)) {
			return nil, fmt.Errorf("the tensor %s holds NaN, infinity or a value too large for float32", t.Name)
		}
	}
	return params, nil
}

// check refuses a tensor that the file does not hold whole, as floats and in its shape.
func (f *file) check(t flat.Tensor) error {
	e, present := f.entries[t.Name]
	kind, isFloat := floatTypes[e.Type]
	switch {
	case !present:
		return f.errMissing(t.Name)
	case !slices.Equal(e.Shape, t.Shape):
		return fmt.Errorf("the tensor %s is %s, but the model needs %s",
			t.Name, flat.Dimensions(e.Shape), flat.Dimensions(t.Shape))
	case !isFloat:
		return fmt.Errorf("the tensor %s is %.20s, and only F16, BF16, F32 and F64 are read; save the model as float32",
			t.Name, e.Type)
	case e.Offsets[1]-e.Offsets[0] != kind.bytes*int64(t.Size):
		return fmt.Errorf("the file is damaged: the offsets of the tensor %s do not fit its shape and type", t.Name)
	}
	return nil
}

// errMissing also shows what the file has, since the names often tell which model it is of.
func (f *file) errMissing(name string) error {
	const shown = 6
	names := slices.Sorted(maps.Keys(f.entries))
	return fmt.Errorf("the tensor %s is missing; is this a file of another model? It has %d tensors, starting with %.80q",
		name, len(names), names[:min(len(names), shown)])
}
