// Package rawfloat converts between float32 vectors and little-endian bytes, without
// copying where the processor allows. Treat every result as read-only.
package rawfloat

import (
	"encoding/binary"
	"math"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Bytes returns the encoding of x.
func Bytes(x []float32) []byte {
	if !cpu.IsBigEndian {
		return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), 4*len(x))
	}
	b := make([]byte, 0, 4*len(x))
	for _, v := range x {
		b = binary.LittleEndian.AppendUint32(b, math.Float32bits(v))
	}
	return b
}

// Floats returns the values that b encodes.
func Floats(b []byte) []float32 {
	start := unsafe.Pointer(unsafe.SliceData(b))
	aligned := uintptr(start)%4 == 0
	if len(b) >= 4 && aligned && !cpu.IsBigEndian {
		return unsafe.Slice((*float32)(start), len(b)/4)
	}
	x := make([]float32, len(b)/4)
	for i := range x {
		x[i] = math.Float32frombits(binary.LittleEndian.Uint32(b[4*i:]))
	}
	return x
}
