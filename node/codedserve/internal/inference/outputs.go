package inference

import (
	"encoding/binary"
	"encoding/json"

	"github.com/starling-learn/starling/internal/numeric/softmax"
)

// output is a tensor that the server makes from the model's answers.
type output struct {
	name, datatype string
	rowShape       []int
	// values returns the elements for some answers, in a slice of the Go type that the datatype names.
	values func([]Answer) any
}

func (o output) shape(rows int) []int { return append([]int{rows}, o.rowShape...) }

// outputs lists them in order. Clients may go by position, so a new one comes last.
func (m Model) outputs() []output {
	s := m.Schema
	perOutput := []int{s.Outputs()}
	all := []output{
		{"logits", "FP32", perOutput, gather(func(dst []float32, a Answer) []float32 { return append(dst, a.Logits...) })},
		{"reconstructed", "BOOL", nil, gather(func(dst []bool, a Answer) []bool { return append(dst, a.Reconstructed) })},
	}
	if s.Target != nil {
		value := func(dst []float64, a Answer) []float64 { return append(dst, s.Target.Unscale(a.Logits[0])) }
		return append(all, output{"value", "FP64", nil, gather(value)})
	}
	class := func(dst []string, a Answer) []string { return append(dst, s.Classes[softmax.Best(a.Logits)]) }
	return append(all,
		output{"class", "BYTES", nil, gather(class)},
		output{"probabilities", "FP64", perOutput, gather(appendProbabilities)})
}

// gather returns an output's values function, given one that appends a row.
func gather[T any](appendRow func([]T, Answer) []T) func([]Answer) any {
	return func(answers []Answer) any {
		var values []T
		for _, a := range answers {
			values = appendRow(values, a)
		}
		return values
	}
}

func appendProbabilities(dst []float64, a Answer) []float64 {
	start := len(dst)
	dst = append(dst, make([]float64, len(a.Logits))...)
	softmax.Of(dst[start:], a.Logits, 1)
	return dst
}

// encoded is a body that is ready to send.
type encoded struct {
	body []byte
	// jsonLength is where the binary tensors start, or 0 if there are none.
	jsonLength int
}

// encode returns the reply to a request. The note, if there is one, says what was assumed about its data.
func (m Model) encode(r request, answers []Answer, note string) (encoded, error) {
	var tensors []object
	var tail []byte
	for _, o := range r.outputs {
		t := object{"name": o.name, "datatype": o.datatype, "shape": o.shape(len(answers))}
		tensors = append(tensors, t)
		if !o.binary {
			t["data"] = o.values(answers)
			continue
		}
		start := len(tail)
		var err error
		if tail, err = appendBinary(tail, o.values(answers)); err != nil {
			return encoded{}, err
		}
		t["parameters"] = object{"binary_data_size": len(tail) - start}
	}
	reply := object{"model_name": m.Name, "model_version": modelVersion, "outputs": tensors}
	if r.id != "" {
		reply["id"] = r.id
	}
	if note != "" {
		reply["parameters"] = object{"note": note}
	}
	head, err := json.Marshal(reply)
	if len(tail) == 0 {
		return encoded{body: append(head, '\n')}, err
	}
	return encoded{body: append(head, tail...), jsonLength: len(head)}, err
}

func appendBinary(dst []byte, values any) ([]byte, error) {
	texts, isText := values.([]string)
	if !isText {
		return binary.Append(dst, binary.LittleEndian, values)
	}
	for _, element := range texts {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(element)))
		dst = append(dst, element...)
	}
	return dst, nil
}
