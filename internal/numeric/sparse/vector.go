package sparse

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/indexcode"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
)

// Vector is some entries of a longer one. Its encoding is a 32-bit count, the values,
// and the packed indices, which are left out if every entry is there.
type Vector struct {
	Indices []int32
	Values  []float32 // may point into the encoding
}

// Append encodes the entries of x at the rising indices.
func Append(dst []byte, x []float32, indices []int32) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(indices)))
	dst = AppendValues(dst, x, indices)
	if len(indices) == len(x) {
		return dst
	}
	return indexcode.Append(dst, indices)
}

// AppendValues encodes only the values of those entries.
func AppendValues(dst []byte, x []float32, indices []int32) []byte {
	dst = slices.Grow(dst, 4*len(indices))
	values := dst[len(dst) : len(dst)+4*len(indices)]
	for i, index := range indices {
		binary.LittleEndian.PutUint32(values[4*i:], math.Float32bits(x[index]))
	}
	return dst[:len(dst)+len(values)]
}

// Decode reads entries of a vector of the given length. It reuses v's indices.
func (v *Vector) Decode(src []byte, length int) error {
	if len(src) < 4 {
		return errors.New("the payload is cut short")
	}
	count := int(binary.LittleEndian.Uint32(src))
	src = src[4:]
	if count > length || 4*count > len(src) {
		return fmt.Errorf("%d bytes cannot hold %d of %d entries", len(src), count, length)
	}
	values, err := Values(src[:4*count], count)
	if err != nil {
		return err
	}
	v.Values = values
	if count == length && len(src) == 4*count {
		v.Indices = All(v.Indices, length)
		return nil
	}
	v.Indices = slices.Grow(v.Indices[:0], count)[:count]
	return indexcode.Decode(v.Indices, src[4*count:], length)
}

// IndexBytes returns how many bytes of an encoding are its packed indices. It is 0 if src is too short to be one.
func IndexBytes(src []byte) int {
	if len(src) < 4 {
		return 0
	}
	count := int64(binary.LittleEndian.Uint32(src))
	return int(max(0, int64(len(src))-4-4*count))
}

// Values reads exactly count finite floats. The result may point into src.
func Values(src []byte, count int) ([]float32, error) {
	if len(src) != 4*count {
		return nil, fmt.Errorf("expected %d values, which take %d bytes, and got %d bytes", count, 4*count, len(src))
	}
	values := rawfloat.Floats(src)
	if !kernel.Finite(values) {
		return nil, errors.New("it holds NaN or infinity")
	}
	return values, nil
}

// All returns the indices 0 to n−1 in dst.
func All(dst []int32, n int) []int32 {
	dst = slices.Grow(dst[:0], n)[:n]
	for i := range dst {
		dst[i] = int32(i)
	}
	return dst
}

// EncodedSize estimates the bytes that count entries out of length take, if they are spread at random.
func EncodedSize(count, length int) int {
	if count >= length {
		return 4 + 4*length
	}
	p := float64(count) / float64(length)
	entropy := -float64(length) * (p*math.Log2(p) + (1-p)*math.Log2(1-p))
	indexBits := max(entropy, float64(count)) // the code spends at least a bit on each
	return 5 + 4*count + int(indexBits/8)
}
