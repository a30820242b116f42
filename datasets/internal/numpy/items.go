package numpy

import (
	"io"
	"math"
	"reflect"
	"strings"

	"github.com/x448/float16"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/limits"
)

const chunkBytes = 64 << 10

// readItems converts every item, and returns them in row-major order.
// It reads a chunk at a time, so the array is never in memory in both forms.
func readItems[T any](a *array, convert func(item []byte) T) ([]T, error) {
	if err := limits.Allow(int64(a.count()) * int64(reflect.TypeFor[T]().Size())); err != nil {
		return nil, err
	}
	items := make([]T, a.count())
	chunk := make([]byte, max(1, chunkBytes/a.itemSize)*a.itemSize)
	for done := 0; done < len(items); {
		part := chunk[:min(len(chunk), (len(items)-done)*a.itemSize)]
		if _, err := io.ReadFull(a.body, part); err != nil {
			return nil, files.CutShort(err)
		}
		for ; len(part) > 0; part = part[a.itemSize:] {
			items[a.rowMajor(done)] = convert(part[:a.itemSize])
			done++
		}
	}
	return items, files.ExpectEnd(a.body)
}

// rowMajor returns the place of the i-th stored item. An item's indices are the digits of its place, with the
// shape for a radix, and Fortran's order has the same digits in reverse.
func (a *array) rowMajor(i int) int {
	if !a.fortran {
		return i
	}
	at := 0
	for _, size := range a.shape {
		at = at*size + i%size
		i /= size
	}
	return at
}

// bits returns an item that is not text as an unsigned number, whatever its byte order.
func (a *array) bits(item []byte) uint64 {
	switch len(item) {
	case 1:
		return uint64(item[0])
	case 2:
		return uint64(a.order.Uint16(item))
	case 4:
		return uint64(a.order.Uint32(item))
	default:
		return a.order.Uint64(item)
	}
}

// number decodes an item that is not text.
func (a *array) number(item []byte) float64 {
	bits := a.bits(item)
	switch {
	case a.kind == kindSigned:
		return float64(signExtend(bits, len(item)))
	case a.kind != kindFloat:
		return float64(bits)
	case len(item) == 2:
		return halfFloat(uint16(bits))
	case len(item) == 4:
		return float64(math.Float32frombits(uint32(bits)))
	default:
		return math.Float64frombits(bits)
	}
}

// signExtend reads the low bytes of bits as a signed number: it is int64(int8(bits)) for a size of 1, and so on.
// The left shift puts the sign at the top, and the arithmetic shift back spreads it.
func signExtend(bits uint64, size int) int64 {
	unused := 64 - 8*size
	return int64(bits<<unused) >> unused
}

// halfFloat decodes a 16-bit float. An infinity becomes NaN, which is refused alike.
func halfFloat(bits uint16) float64 {
	half := float16.Frombits(bits)
	if !half.IsFinite() {
		return math.NaN()
	}
	return float64(half.Float32())
}

// text decodes an item of text, without the zeros that pad it.
func (a *array) text(item []byte) string {
	if a.kind == kindBytes {
		return strings.TrimRight(string(item), "\x00")
	}
	var text strings.Builder
	for ; len(item) > 0 && a.order.Uint32(item) != 0; item = item[4:] {
		text.WriteRune(rune(a.order.Uint32(item)))
	}
	return text.String()
}
