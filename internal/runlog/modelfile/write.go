package modelfile

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/system/atomicfile"
)

// Save replaces the file at path. Without about, it holds the tensors alone. It refuses a vector with NaN or infinity.
func Save(path string, layout *flat.Layout, x []float32, about *About) error {
	if !kernel.Finite(x) {
		return fmt.Errorf("%s: the model holds NaN or infinity, and was not saved", path)
	}
	header, err := encodeHeader(layout, about)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		if _, err := w.Write(header); err != nil {
			return err
		}
		_, err := w.Write(rawfloat.Bytes(x))
		return err
	})
}

// encodeHeader returns all that precedes the tensors. Spaces pad it, so that they start at a multiple of 8 bytes.
func encodeHeader(layout *flat.Layout, about *About) ([]byte, error) {
	texts := map[string]string{"format": "pt"}
	if about != nil {
		ours, err := json.Marshal(metadata{about.format(), *about})
		if err != nil {
			return nil, err
		}
		texts["starling"] = string(ours)
	}
	entries := map[string]any{Reserved: texts}
	for _, t := range layout.Tensors {
		entries[t.Name] = entry{"F32", t.Shape, [2]int64{4 * int64(t.Offset), 4 * int64(t.Offset+t.Size)}}
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	for len(header)%8 != 0 {
		header = append(header, ' ')
	}
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	return append(length, header...), nil
}
