package python

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
)

// questions answers what the user's code asks of its node. Several workers may ask at once.
type questions struct {
	config *configs.Config
	nodes  int

	mu   sync.Mutex
	load func() (*learning.Data, error) // nil once the learners are made
	// Every node asks about the same labels, so the latest partition is kept.
	labels []byte
	parts  [][]int
}

// answer is the header of a message that answers a question.
type answer struct {
	Error string `json:"error,omitempty"`

	Shape   [3]int   `json:"shape"`
	Classes []string `json:"classes"`
	// Target is set for a regression, whose samples have scaled targets in place of labels.
	Target *datasets.Target `json:"target"`
	Train  int              `json:"train"`
	Test   int              `json:"test"`
	// Common says that the test set is the same for all nodes. It is left out for a worker that has it.
	Common bool `json:"common"`
	// Validation and CommonValidation are the same for the validation samples, which are common only if the test set is.
	Validation       int  `json:"validation"`
	CommonValidation bool `json:"common_validation"`
}

func (q *questions) answer(w *bufio.Writer, question reply) error {
	if question.Ask == "data" {
		return q.sendData(w, question)
	}
	indices, err := q.partition(question.Node, question.body)
	if err != nil {
		return send(w, answer{Error: err.Error()}, 0, nil)
	}
	var body []byte
	for _, i := range indices {
		body = binary.LittleEndian.AppendUint32(body, uint32(i))
	}
	return send(w, answer{}, len(body), content(body))
}

// partition returns a node's indices, given a 32-bit label for each sample. They are those that a built-in model gets.
func (q *questions) partition(id int, encoded []byte) ([]int, error) {
	if q.config.Data.Partition == "local" { // the node has only its own samples
		return flat.Indices(len(encoded) / 4), nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.parts == nil || !bytes.Equal(encoded, q.labels) {
		labels := make([]int32, len(encoded)/4)
		_, _ = binary.Decode(encoded, binary.LittleEndian, labels) // they fit, by that division
		parts, err := datasets.Partition(labels, fromconfig.Partition(q.config, q.nodes))
		if err != nil {
			return nil, q.config.Blame("data.partition", err)
		}
		q.labels = encoded
		q.parts = parts
	}
	return q.parts[id], nil
}

// forgetData lets the data go. What machines and resumes compare of it is settled, so no later call may load any.
func (q *questions) forgetData() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.load = nil
}

func (q *questions) data() (*learning.Data, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.load == nil {
		return nil, errors.New("node.data() works only inside make")
	}
	return q.load()
}

// sendData sends a node's training, test and validation samples,
// each as all the values and then all the labels or targets.
func (q *questions) sendData(w *bufio.Writer, question reply) error {
	data, err := q.data()
	if err != nil {
		return send(w, answer{Error: err.Error()}, 0, nil)
	}
	own := data.Peer(question.Node)
	schema := data.Schema
	header := answer{Shape: schema.Shape, Classes: schema.Classes, Target: schema.Target, Common: data.Test.Len() > 0}
	if header.Common && question.Cached {
		own.Test = learning.Shard{}
	}
	header.CommonValidation = data.Validation.Len() > 0
	if header.CommonValidation && question.Cached {
		own.Validation = learning.Shard{}
	}
	header.Validation = own.Validation.Len()
	header.Train = own.Train.Len()
	header.Test = own.Test.Len()
	sample := make([]float32, header.Shape[0]*header.Shape[1]*header.Shape[2])
	size := 4 * (len(sample) + 1) * (header.Train + header.Test + header.Validation)
	return send(w, header, size, func(w *bufio.Writer) {
		for _, shard := range []learning.Shard{own.Train, own.Test, own.Validation} {
			for i := range shard.Len() {
				shard.Fill(sample, i)
				_, _ = w.Write(rawfloat.Bytes(sample))
			}
			for i := range shard.Len() {
				if schema.Target != nil {
					_ = binary.Write(w, binary.LittleEndian, shard.Target(i))
				} else {
					_ = binary.Write(w, binary.LittleEndian, int32(shard.Label(i)))
				}
			}
		}
	})
}
