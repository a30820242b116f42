// Package modelfile reads and writes models as safetensors files, under PyTorch's names. Such a file
// is the length of its header in 8 little-endian bytes, the header in JSON, and the tensors' bytes.
// The metadata key "starling" holds, as JSON, what is needed to rebuild and feed the model.
package modelfile

import (
	"encoding/json"
	"errors"

	"github.com/starling-learn/starling/datasets"
)

// Format is the newest version of the metadata. Version 2 added regression.
const Format = 2

// maxHeader bounds the bytes of JSON that a file can make us parse.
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

// format returns the oldest version that can say all this, so that earlier releases read every file that they can.
func (a *About) format() int {
	if a.Schema.Target != nil {
		return 2
	}
	return 1
}

// metadata is the value of the key "starling".
type metadata struct {
	Format int `json:"format"`
	About
}

// entry is what the header says of a tensor. Its offsets count bytes from the end of the header.
type entry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}
