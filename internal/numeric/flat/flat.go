// Package flat describes a model as one flat []float32 with named parts, in PyTorch's order and layouts.
// Sharing, codes, checkpoints and the wire see only that.
package flat

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/numeric/rawfloat"
)

// MaxSize is the most values a model may have: 512 MiB of them.
const MaxSize = 1 << 27

// Tensor is a named view of the vector.
type Tensor struct {
	Name      string
	Shape     []int
	Offset    int
	Size      int
	Statistic bool // it is not trained, like batch norm's running mean
}

// Of returns the tensor's part of a vector.
func (t Tensor) Of(vector []float32) []float32 { return vector[t.Offset : t.Offset+t.Size] }

// Span is a run of the vector.
type Span struct{ From, To int }

// Layout is the tensors of a model, one after the other. The zero Layout is empty.
type Layout struct {
	Tensors []Tensor
	Size    int
	// Trainable and Statistics divide the vector between them.
	Trainable, Statistics []Span
}

// Add appends a tensor, and returns it. One that would pass MaxSize is added as empty, with an error.
func (l *Layout) Add(name string, shape []int, statistic bool) (t Tensor, err error) {
	size := 1.0 // a float cannot overflow
	for _, n := range shape {
		size *= float64(n)
	}
	if float64(l.Size)+size > MaxSize {
		err = errors.New("it is over the limit of 134,217,728 parameters (512 MiB)")
		size = 0
	}
	t = Tensor{Name: name, Shape: shape, Offset: l.Size, Size: int(size), Statistic: statistic}
	l.Tensors = append(l.Tensors, t)
	l.Size += t.Size
	if statistic {
		l.Statistics = Extend(l.Statistics, Span{t.Offset, l.Size})
	} else {
		l.Trainable = Extend(l.Trainable, Span{t.Offset, l.Size})
	}
	return t, err
}

// Extend appends a span to a list, and joins it to the last one if they touch.
func Extend(spans []Span, s Span) []Span {
	last := len(spans) - 1
	if last < 0 || spans[last].To != s.From {
		return append(spans, s)
	}
	spans[last].To = s.To
	return spans
}

// Parameters returns the number of trainable values.
func (l *Layout) Parameters() int { return length(l.Trainable) }

// FloorVariances raises the running variances in a vector to 0 where they are below. Only a lie can put them there.
func (l *Layout) FloorVariances(vector []float32) {
	for _, t := range l.Tensors {
		if t.Statistic && strings.HasSuffix(t.Name, "running_var") {
			for i, v := range t.Of(vector) {
				vector[t.Offset+i] = max(0, v)
			}
		}
	}
}

func length(spans []Span) (total int) {
	for _, s := range spans {
		total += s.To - s.From
	}
	return total
}

// Gather returns in dst the spans of a vector, one after the other.
func Gather(dst, vector []float32, spans []Span) []float32 {
	dst = slices.Grow(dst[:0], length(spans))
	for _, s := range spans {
		dst = append(dst, vector[s.From:s.To]...)
	}
	return dst
}

// Scatter undoes Gather.
func Scatter(vector, gathered []float32, spans []Span) {
	for _, s := range spans {
		copied := copy(vector[s.From:s.To], gathered)
		gathered = gathered[copied:]
	}
}

// Digest returns the SHA-256 of a vector's little-endian bytes.
func Digest(vector []float32) string {
	sum := sha256.Sum256(rawfloat.Bytes(vector))
	return hex.EncodeToString(sum[:])
}

// Dimensions formats a shape as in 1×28×28.
func Dimensions(shape []int) string {
	if len(shape) == 0 {
		return "a scalar"
	}
	text := fmt.Sprint(shape[0])
	for _, n := range shape[1:] {
		text += fmt.Sprint("×", n)
	}
	return text
}

// Indices returns 0 to n−1.
func Indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
