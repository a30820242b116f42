package sharing

import (
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
)

func init() {
	register(10, Definition{Name: "full", Keys: []Key{averagingKey}, Plan: planFull})
}

func planFull(s Setup) (Plan, error) {
	return Plan{New: newFull, Payload: 4 * len(s.Initial), IgnoresWeights: takesPlainMean(s)}, nil
}

// full sends the whole vector. Averaging with the graph's weights preserves the mean of the nodes'
// models, or the sample-weighted mean if the weights go by samples.
type full struct {
	Stateless
	plainMean bool
	size      int
}

func newFull(s Setup) (Strategy, error) {
	return full{plainMean: takesPlainMean(s), size: len(s.Initial)}, nil
}

func (full) Share(dst []byte, _ int, x []float32) ([]byte, error) {
	return append(dst, rawfloat.Bytes(x)...), nil
}

func (f full) Merge(_ int, x []float32, received []Message) error {
	theirs := make([][]float32, len(received))
	weights := make([]float32, len(received))
	for j, m := range received {
		values, err := sparse.Values(m.Payload, len(x))
		if err != nil {
			return &MessageError{From: m.From, Err: err}
		}
		theirs[j] = values
		weights[j] = float32(m.Weight)
		if f.plainMean {
			weights[j] = 1 / float32(len(received)+1)
		}
	}
	aggregate.Average(x, theirs, weights)
	return nil
}

func (f full) Decode(_ int, payload []byte) ([]float32, error) { return sparse.Values(payload, f.size) }

func (full) Mix(x []float32, average func(own []float32)) { average(x) }
