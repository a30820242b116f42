package inference

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/kernel"
)

type tensor struct {
	Shape    []int           `json:"shape"`
	Datatype string          `json:"datatype"`
	Data     json.RawMessage `json:"data"`
}

// readRequest returns a request's id and its samples, ready for the model.
func readRequest(body io.Reader, schema datasets.Schema) (id string, samples [][]float32, err error) {
	text, err := io.ReadAll(body)
	if err != nil {
		return "", nil, err
	}
	var request struct {
		ID     string   `json:"id"`
		Inputs []tensor `json:"inputs"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\xef\xbb\xbf")), &request); err != nil {
		return "", nil, fmt.Errorf(`the body is not {"inputs":[{"name","shape","datatype","data"}]}: %w`, err)
	}
	if len(request.Inputs) != 1 {
		return "", nil, fmt.Errorf("the model takes one input, and the request has %d", len(request.Inputs))
	}
	samples, err = request.Inputs[0].samples(schema)
	return request.ID, samples, err
}

// layout returns the number of rows, and whether their channels come last.
func (t tensor) layout(want [3]int) (rows int, channelsLast bool, err error) {
	c, h, w := want[0], want[1], want[2]
	// Sizes of 1 say nothing about the order, so [N,28,28] is as good as [N,1,28,28].
	squeeze := func(shape ...int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
	}
	for _, batched := range []bool{true, false} {
		rows, sample := 1, t.Shape
		if batched && len(t.Shape) > 0 {
			rows, sample = t.Shape[0], t.Shape[1:]
		}
		first := slices.Equal(squeeze(sample...), squeeze(c, h, w)) || slices.Equal(squeeze(sample...), squeeze(c*h*w))
		if !first && !slices.Equal(squeeze(sample...), squeeze(h, w, c)) {
			continue
		}
		if rows < 1 || rows > maxRows {
			return 0, false, fmt.Errorf("%d rows is out of range: 1 to %d a request", rows, maxRows)
		}
		return rows, !first, nil
	}
	return 0, false, fmt.Errorf("the shape %v does not fit the model, which takes [N,%d,%d,%d] or [N,%d]", t.Shape[:min(8, len(t.Shape))], c, h, w, c*h*w)
}

// numbers reads the data, which is valid JSON, flat or nested, without building the nesting.
func (t tensor) numbers(count int) ([]float32, error) {
	values := make([]float32, 0, min(count, len(t.Data)))
	for field := range bytes.FieldsFuncSeq(t.Data, func(r rune) bool { return r == '[' || r == ']' || r == ',' || r <= ' ' }) {
		v, err := strconv.ParseFloat(string(field), 32)
		switch {
		case err != nil:
			return nil, fmt.Errorf("value %d of the data is %.20s, not a number that fits %s", len(values), field, t.Datatype)
		case t.Datatype == "UINT8" && (v < 0 || v > 255 || v != math.Trunc(v)):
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

func (t tensor) samples(schema datasets.Schema) ([][]float32, error) {
	if t.Datatype != "FP32" && t.Datatype != "UINT8" {
		return nil, fmt.Errorf("the datatype %.20q is not supported; use FP32 or UINT8", t.Datatype)
	}
	rows, channelsLast, err := t.layout(schema.Shape)
	if err != nil {
		return nil, err
	}
	channels, pixels := schema.Shape[0], schema.Shape[1]*schema.Shape[2]
	values, err := t.numbers(rows * channels * pixels)
	if err != nil {
		return nil, err
	}
	samples := slices.Collect(slices.Chunk(values, channels*pixels))
	for _, sample := range samples {
		if !channelsLast {
			kernel.Transpose(sample, slices.Clone(sample), channels, pixels)
		}
		if scale(sample, schema, t.Datatype == "UINT8"); !kernel.Finite(sample) {
			return nil, errors.New("a value is too large for the model")
		}
	}
	return samples, nil
}

// scale treats values as training did: bytes and a table's columns are standardised, and other floats are used as they are.
func scale(sample []float32, s datasets.Schema, bytes bool) {
	table := len(s.Columns) > 0
	if len(s.Mean) == 0 || !bytes && !table {
		return
	}
	for i, v := range sample {
		if !table {
			v /= 255
		}
		sample[i] = (v - s.Mean[i%len(s.Mean)]) / s.Std[i%len(s.Std)]
	}
}
