package inference

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxField bounds the JSON text of the id, and of each name, shape and datatype.
	maxField = 4 << 10
	// maxSpareInputs is how many columns a request may have that the model does not take.
	maxSpareInputs = 1000
	// lengthHeader says how much of a body is JSON. The binary tensors follow that.
	lengthHeader = "Inference-Header-Content-Length"
)

// request is what a client asks for.
type request struct {
	id      string
	inputs  []tensor
	outputs []wanted
}

// wanted is an output that a request asks for, and the form that it is to have.
type wanted struct {
	output
	binary bool
}

// requestJSON is the part of a body that is used. Nothing in it can grow to more than the text that it came from.
type requestJSON struct {
	ID         short[string]   `json:"id"`
	Inputs     json.RawMessage `json:"inputs"`
	Outputs    json.RawMessage `json:"outputs"`
	Parameters struct {
		BinaryOutput bool `json:"binary_data_output"`
	} `json:"parameters"`
}

// tensorJSON is an entry of a request's inputs or outputs.
type tensorJSON struct {
	Name       short[string]   `json:"name"`
	Shape      short[[]int]    `json:"shape"`
	Datatype   short[string]   `json:"datatype"`
	Data       json.RawMessage `json:"data"`
	Parameters struct {
		BinarySize *int  `json:"binary_data_size"`
		Binary     *bool `json:"binary_data"`
		// These belong to extensions that the server lacks. To ignore them would be to answer another question.
		Classification int           `json:"classification"`
		SharedMemory   short[string] `json:"shared_memory_region"`
	} `json:"parameters"`
}

// short is a field that is refused before it is decoded, if its text is long.
type short[T any] struct{ value T }

func (s *short[T]) UnmarshalJSON(text []byte) error {
	if len(text) > maxField {
		return fmt.Errorf("the id, or a name, shape or datatype, is over the limit of %d KiB", maxField>>10)
	}
	return json.Unmarshal(text, &s.value)
}

// parseRequest reads a body, given the value of its lengthHeader, which is empty if it is all JSON.
func (m Model) parseRequest(body []byte, length string) (request, error) {
	if length == "" {
		return m.parseParts(body, nil)
	}
	n, err := strconv.Atoi(length)
	switch {
	case err != nil || n < 0 || n > len(body):
		return request{}, fmt.Errorf("%s is %.20q; it must be the length of the JSON that starts this body of %d bytes",
			lengthHeader, length, len(body))
	case n == 0:
		return m.rawRequest(body)
	}
	return m.parseParts(body[:n], body[n:])
}

// rawRequest takes a body without JSON, which is one sample of the type and shape that the metadata gives.
func (m Model) rawRequest(body []byte) (request, error) {
	datatype, err := findDatatype(m.inputType())
	input := tensor{name: inputName, shape: m.inputShape(1), datatype: datatype, data: body, binary: true}
	return request{inputs: []tensor{input}, outputs: m.allOutputs(true)}, err
}

func (m Model) parseParts(head, binary []byte) (r request, err error) {
	if !utf8.Valid(head) {
		head = bytes.ToValidUTF8(head, []byte("?")) // the decoder would put three bytes in the place of each
	}
	head = nullForNaN(bytes.TrimPrefix(head, []byte("\xef\xbb\xbf")))
	var given requestJSON
	if err := json.Unmarshal(head, &given); err != nil {
		if _, notJSON := errors.AsType[*json.SyntaxError](err); notJSON && bytes.Contains(head, []byte("binary_data_size")) {
			return r, fmt.Errorf("%w; with binary tensors, the header %s must give the JSON's length", err, lengthHeader)
		}
		return r, errMalformed(err)
	}
	r.id = given.ID.value
	if r.inputs, err = m.parseInputs(given.Inputs, binary); err != nil {
		return r, err
	}
	r.outputs, err = m.parseOutputs(given.Outputs, given.Parameters.BinaryOutput)
	return r, err
}

func errMalformed(err error) error {
	return fmt.Errorf(`the body is not {"inputs":[{"name","shape","datatype","data"}]}: %w`, err)
}

// parseList decodes a request's inputs or outputs. It returns errTooMany as soon as they pass a limit.
func parseList(list []byte, limit int, errTooMany error) ([]tensorJSON, error) {
	if len(list) > 0 && list[0] != '[' && string(list) != "null" {
		return nil, errMalformed(errors.New("inputs and outputs must be arrays"))
	}
	var all []tensorJSON
	for entry := range entries(list) {
		if len(all) == limit {
			return nil, errTooMany
		}
		var t tensorJSON
		switch err := json.Unmarshal(entry, &t); {
		case err != nil:
			return nil, errMalformed(err)
		case t.Parameters.SharedMemory.value != "":
			return nil, errors.New("the shared-memory extension is not supported; send and ask for the data itself")
		case t.Parameters.Classification != 0:
			return nil, errors.New(`the classification extension is not supported; ask for "class" and "probabilities"`)
		}
		all = append(all, t)
	}
	return all, nil
}

// parseInputs gives each binary input its part of what follows the JSON.
func (m Model) parseInputs(list, binary []byte) ([]tensor, error) {
	limit := 1
	errTooMany := errors.New("the model takes one input, and the request has more")
	if m.isTable() {
		limit = len(m.Schema.Columns) + maxSpareInputs
		errTooMany = fmt.Errorf("the request has more inputs than the limit of %d; send only the model's columns", limit)
	}
	given, err := parseList(list, limit, errTooMany)
	if err != nil {
		return nil, err
	}
	if len(given) == 0 {
		return nil, errors.New("the model needs at least one input, and the request has none")
	}
	inputs := make([]tensor, len(given))
	for i, g := range given {
		t := tensor{name: g.Name.value, shape: g.Shape.value, data: g.Data}
		if t.datatype, err = findDatatype(g.Datatype.value); err != nil {
			return nil, t.blame(err)
		}
		switch size := g.Parameters.BinarySize; {
		case size == nil:
		case len(g.Data) > 0 && string(g.Data) != "null":
			return nil, t.blame(errors.New("it has both data and binary_data_size; give one"))
		case *size < 0 || *size > len(binary):
			return nil, t.blame(fmt.Errorf("binary_data_size is %d, and %d bytes are left after the JSON, "+
				"whose length the header %s must give", *size, len(binary), lengthHeader))
		default:
			t.binary = true
			t.data = binary[:*size]
			binary = binary[*size:]
		}
		inputs[i] = t
	}
	if len(binary) > 0 {
		return nil, fmt.Errorf("%d bytes at the end of the body belong to no input; check each binary_data_size", len(binary))
	}
	return inputs, nil
}

// blame names the input that an error is about.
func (t tensor) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("input %.40q: %w", t.name, err)
}

// parseOutputs returns the listed outputs, or all if none is. They are binary or not, unless they say otherwise.
func (m Model) parseOutputs(list []byte, binary bool) ([]wanted, error) {
	all := m.allOutputs(binary)
	var names []string
	for _, o := range all {
		names = append(names, strconv.Quote(o.name))
	}
	known := strings.Join(names, ", ")
	given, err := parseList(list, len(all), fmt.Errorf("the request asks for more outputs than the model's %s", known))
	if err != nil || len(given) == 0 {
		return all, err
	}
	var chosen []wanted
	for _, g := range given {
		named := func(w wanted) bool { return w.name == g.Name.value }
		at := slices.IndexFunc(all, named)
		switch {
		case at < 0:
			return nil, fmt.Errorf("there is no output %.40q; the model has %s", g.Name.value, known)
		case slices.ContainsFunc(chosen, named):
			return nil, fmt.Errorf("the output %q is asked for twice", g.Name.value)
		}
		w := all[at]
		if g.Parameters.Binary != nil {
			w.binary = *g.Parameters.Binary
		}
		chosen = append(chosen, w)
	}
	return chosen, nil
}

func (m Model) allOutputs(binary bool) []wanted {
	var all []wanted
	for _, o := range m.outputs() {
		all = append(all, wanted{output: o, binary: binary})
	}
	return all
}
