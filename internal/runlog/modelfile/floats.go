package modelfile

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"github.com/starling-learn/starling/internal/numeric/rawfloat"
)

// floatType is a way to store a tensor's values.
type floatType struct {
	bytes  int64 // of one value
	decode func(dst []float32, stored []byte)
}

// floatTypes are those that are read, by the format's names. All but F64 convert without rounding.
var floatTypes = map[string]floatType{
	"F16": {2, func(dst []float32, stored []byte) {
		for i := range dst {
			dst[i] = float16.Frombits(binary.LittleEndian.Uint16(stored[2*i:])).Float32()
		}
	}},
	"BF16": {2, func(dst []float32, stored []byte) {
		for i := range dst {
			upperHalf := binary.LittleEndian.Uint16(stored[2*i:]) // of a float32
			dst[i] = math.Float32frombits(uint32(upperHalf) << 16)
		}
	}},
	"F32": {4, func(dst []float32, stored []byte) { copy(dst, rawfloat.Floats(stored)) }},
	"F64": {8, func(dst []float32, stored []byte) {
		for i := range dst {
			dst[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(stored[8*i:])))
		}
	}},
}
