package strategy

import (
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing"
)

// full sends the whole vector.
type full struct {
	sharing.Stateless
	averaging string
}

func (full) Share(dst []byte, _ int, x []float32) ([]byte, error) {
	return append(dst, rawfloat.Bytes(x)...), nil
}

func (f full) Merge(_ int, x []float32, received []sharing.Message) error {
	theirs, weights := make([][]float32, len(received)), make([]float32, len(received))
	for j, m := range received {
		var err error
		if theirs[j], err = sparse.Values(m.Payload, len(x)); err != nil {
			return &sharing.MessageError{From: m.From, Err: err}
		}
		if weights[j] = float32(m.Weight); f.averaging == "participation" {
			weights[j] = 1 / float32(len(received)+1)
		}
	}
	Average(x, theirs, weights)
	return nil
}

// Average is aggregate.Average.
func Average(x []float32, theirs [][]float32, weights []float32) {
	aggregate.Average(x, theirs, weights)
}
