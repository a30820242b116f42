// Package indexcode packs rising lists of indices, by Rice-coding the gaps between them.
// A tenth of all indices, spread at random, takes about 4.8 bits each.
//
// The encoding is a byte that holds the Rice parameter p, and then for each gap g a
// unary g>>p (zeros ended by a one) and the low p bits, least significant bit first.
package indexcode

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// maxParameter keeps a gap's low bits, and up to 16 bits before them, within one window.
const maxParameter = 28

// ErrMalformed reports an encoding that is cut short, too long, or out of range.
var ErrMalformed = errors.New("the list of indices is malformed")

// parameter returns the Rice parameter that makes the encoding shortest, and the bits it then takes.
func parameter(indices []int32) (best, size int) {
	// The best is at or just below the one that suits the mean gap.
	meanGap := int(indices[len(indices)-1]) / len(indices)
	top := min(maxParameter, max(2, bits.Len(uint(meanGap))))
	var fine, middle, coarse int // the unary zeros under the parameters top − 2, top − 1 and top
	previous := int32(-1)
	for _, index := range indices {
		quotient := int(index-previous-1) >> shiftCount(top-2)
		fine += quotient
		middle += quotient >> 1
		coarse += quotient >> 2
		previous = index
	}
	// Besides its zeros, each gap takes a one and its p low bits.
	sizes := []int{fine + len(indices)*(top-1), middle + len(indices)*top, coarse + len(indices)*(top+1)}
	size = slices.Min(sizes)
	return top - 2 + slices.Index(sizes, size), size
}

// shiftCount returns n, which is below 64. The mask tells the compiler so, which spares each shift by n
// a test for larger counts.
func shiftCount[T int | uint64](n T) uint { return uint(n) & 63 }

// lowBits returns the lowest n bits of v.
func lowBits(v uint64, n uint) uint64 { return v & (1<<n - 1) }

// byteStart rounds a position in bits down to a multiple of 8.
func byteStart(position uint64) uint64 { return position &^ 7 }

// Append encodes strictly rising, non-negative indices. Their number is not stored.
func Append(dst []byte, indices []int32) []byte {
	if len(indices) == 0 {
		return dst
	}
	p, size := parameter(indices)
	dst = append(dst, byte(p))
	start := len(dst)
	length := (size + 7) / 8
	// Bits are stored eight bytes at a time, which needs room past the end. The unary zeros are never
	// written, but skipped, so the room must start as zeros.
	dst = slices.Grow(dst, length+8)
	out := dst[start : start+length+8]
	clear(out)

	// pending holds the bits of the byte that position is in, and of those after it.
	var pending, position uint64
	shift := shiftCount(p)
	previous := int32(-1)
	for _, index := range indices {
		gap := uint64(index - previous - 1)
		previous = index

		// Skip the zeros, and drop the bytes that are now behind. That may be all of them.
		from := byteStart(position)
		position += gap >> shift
		pending >>= byteStart(position) - from

		// Write the one and the low bits.
		code := lowBits(gap, shift)<<1 | 1
		pending |= code << (position % 8)
		binary.LittleEndian.PutUint64(out[position/8:], pending)

		from = byteStart(position)
		position += uint64(shift) + 1
		pending >>= shiftCount(byteStart(position) - from)
	}
	return dst[:start+length]
}

// Decode fills indices from src, which must hold exactly that many, all below limit.
func Decode(indices []int32, src []byte, limit int) error {
	if len(indices) == 0 && len(src) == 0 {
		return nil
	}
	if len(indices) == 0 || len(src) == 0 || src[0] > maxParameter {
		return ErrMalformed
	}
	shift := uint(src[0]) % 32 // as shiftCount, but a narrower range saves this loop a register
	src = src[1:]
	position := 0 // in bits
	index := -1
	for i := range indices {
		// Skip zeros 16 at a time, until the one and the low bits after it are sure to be in the window.
		skipped := 0
		word := window(src, position)
		for uint16(word) == 0 {
			skipped += 16
			position += 16
			if position > 8*len(src) {
				return ErrMalformed
			}
			word = window(src, position)
		}
		zeros := bits.TrailingZeros64(word)
		position += zeros + 1 + int(shift)
		high := (skipped + zeros) << shift
		low := lowBits(word>>shiftCount(zeros+1), shift)
		index += 1 + high + int(low)
		if index >= limit {
			return ErrMalformed
		}
		indices[i] = int32(index)
	}
	if (position+7)/8 != len(src) {
		return ErrMalformed
	}
	return nil
}

// window returns at least 57 bits from a position on. Past the end they are zero.
func window(src []byte, position int) uint64 {
	if at := position >> 3; at+8 <= len(src) {
		return binary.LittleEndian.Uint64(src[at:]) >> (position & 7)
	}
	return lastWindow(src, position)
}

// lastWindow is window within eight bytes of the end.
func lastWindow(src []byte, position int) uint64 {
	var tail [8]byte
	copy(tail[:], src[min(position>>3, len(src)):])
	return binary.LittleEndian.Uint64(tail[:]) >> (position & 7)
}
