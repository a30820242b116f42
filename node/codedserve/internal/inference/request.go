package inference

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/kernel"
)

// maxField bounds the JSON text of the id, the shape and the datatype.
const maxField = 4 << 10

// request is the part of a body that is used. Nothing in it can grow to more than the text that it came from.
type request struct {
	ID short[string] `json:"id"`
	// An array, unlike a slice, makes the decoder skip further entries. A second one shows that there are too many.
	Inputs [2]*tensor `json:"inputs"`
}

// tensor is an input. Its data stays text until the shape has said how many values to expect.
type tensor struct {
	Shape    short[[]int]    `json:"shape"`
	Datatype short[string]   `json:"datatype"`
	Data     json.RawMessage `json:"data"`
}

// short is a field that is refused before it is decoded, if its text is long.
type short[T any] struct{ value T }

func (s *short[T]) UnmarshalJSON(text []byte) error {
	if len(text) > maxField {
		return fmt.Errorf("the id, shape or datatype is over the limit of %d KiB", maxField>>10)
	}
	return json.Unmarshal(text, &s.value)
}

// parseRequest returns a request's id and its samples, ready for the model.
func parseRequest(body []byte, schema datasets.Schema) (id string, samples [][]float32, err error) {
	if !utf8.Valid(body) {
		body = bytes.ToValidUTF8(body, []byte("?")) // the decoder would put three bytes in the place of each
	}
	var r request
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\xef\xbb\xbf")), &r); err != nil {
		return "", nil, fmt.Errorf(`the body is not {"inputs":[{"name","shape","datatype","data"}]}: %w`, err)
	}
	switch {
	case r.Inputs[0] == nil:
		return "", nil, errors.New("the model takes one input, and the request has none")
	case r.Inputs[1] != nil:
		return "", nil, errors.New("the model takes one input, and the request has more")
	}
	samples, err = r.Inputs[0].samples(schema)
	return r.ID.value, samples, err
}

// layout returns the number of rows, and whether their channels come last.
func (t tensor) layout(want [3]int) (rows int, channelsLast bool, err error) {
	c := want[0]
	h := want[1]
	w := want[2]
	given := t.Shape.value
	// Sizes of 1 say nothing about the order, so [N,28,28] is as good as [N,1,28,28].
	squeeze := func(shape ...int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
	}
	for _, batched := range []bool{true, false} {
		rows := 1
		sample := squeeze(given...)
		if batched && len(given) > 0 {
			rows = given[0]
			sample = squeeze(given[1:]...)
		}
		channelsFirst := slices.Equal(sample, squeeze(c, h, w)) || slices.Equal(sample, squeeze(c*h*w))
		if !channelsFirst && !slices.Equal(sample, squeeze(h, w, c)) {
			continue
		}
		if rows < 1 || rows > maxRows {
			return 0, false, fmt.Errorf("%d rows is out of range: 1 to %d a request", rows, maxRows)
		}
		return rows, !channelsFirst, nil
	}
	return 0, false, fmt.Errorf("the shape %v does not fit the model, which takes [N,%d,%d,%d] or [N,%d]",
		given[:min(8, len(given))], c, h, w, c*h*w)
}

// numbers reads the data, which is valid JSON, flat or nested, without building the nesting.
func (t tensor) numbers(count int) ([]float32, error) {
	values := make([]float32, 0, min(count, len(t.Data)/2+1)) // a value takes a digit and a comma
	separates := func(r rune) bool { return r == '[' || r == ']' || r == ',' || r <= ' ' }
	for field := range bytes.FieldsFuncSeq(t.Data, separates) {
		v, err := strconv.ParseFloat(string(field), 32)
		switch {
		case err != nil:
			return nil, fmt.Errorf("value %d of the data is %.20s, not a number that fits %s",
				len(values), field, t.Datatype.value)
		case t.Datatype.value == "UINT8" && (v < 0 || v > 255 || v != math.Trunc(v)):
			return nil, fmt.Errorf("value %d of the data is %v, and UINT8 is a whole number from 0 to 255", len(values), v)
		case len(values) == count:
			return nil, fmt.Errorf("the data has more than the %d values that the shape needs", count)
		}
		values = append(values, float32(v))
	}
	if len(values) != count {
		return nil, fmt.Errorf("the data has %d values, and the shape needs %d", len(values), count)
	}
	return values, nil
}

// samples returns the rows, scaled and channels-last.
func (t tensor) samples(schema datasets.Schema) ([][]float32, error) {
	datatype := t.Datatype.value
	if datatype != "FP32" && datatype != "UINT8" {
		return nil, fmt.Errorf("the datatype %.20q is not supported; use FP32 or UINT8", datatype)
	}
	rows, channelsLast, err := t.layout(schema.Shape)
	if err != nil {
		return nil, err
	}
	channels := schema.Shape[0]
	pixels := schema.Shape[1] * schema.Shape[2]
	values, err := t.numbers(rows * channels * pixels)
	if err != nil {
		return nil, err
	}
	samples := slices.Collect(slices.Chunk(values, channels*pixels))
	planes := make([]float32, channels*pixels)
	for _, sample := range samples {
		if !channelsLast {
			copy(planes, sample)
			kernel.Transpose(sample, planes, channels, pixels)
		}
		scale(sample, schema, datatype == "UINT8")
		if !kernel.Finite(sample) {
			return nil, errors.New("a value is too large for the model")
		}
	}
	return samples, nil
}

// scale treats values as training did: bytes and a table's columns are standardised, and other floats are not.
func scale(sample []float32, s datasets.Schema, isBytes bool) {
	table := len(s.Columns) > 0
	if len(s.Mean) == 0 || (!isBytes && !table) {
		return
	}
	for i, v := range sample {
		if !table {
			v /= 255
		}
		sample[i] = (v - s.Mean[i%len(s.Mean)]) / s.Std[i%len(s.Std)]
	}
}
