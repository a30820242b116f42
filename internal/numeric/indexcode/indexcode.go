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

const maxParameter = 28

// ErrMalformed reports an encoding that is cut short, too long, or out of range.
var ErrMalformed = errors.New("the list of indices is malformed")

// parameter returns the Rice parameter that makes the encoding shortest, and the bits it then takes.
func parameter(indices []int32) (best, size int) {
	// The best is at or just below the one that suits the mean gap.
	top := min(maxParameter, max(2, bits.Len(uint(int(indices[len(indices)-1])/len(indices)))))
	var coarse, middle, fine int
	previous := int32(-1)
	for _, index := range indices {
		gap := int(index-previous-1) >> (uint(top-2) & 31)
		fine, middle, coarse, previous = fine+gap, middle+gap>>1, coarse+gap>>2, index
	}
	sizes := []int{fine + len(indices)*(top-1), middle + len(indices)*top, coarse + len(indices)*(top+1)}
	size = slices.Min(sizes)
	return top - 2 + slices.Index(sizes, size), size
}

// Append encodes strictly rising, non-negative indices. Their number is not stored.
func Append(dst []byte, indices []int32) []byte {
	if len(indices) == 0 {
		return dst
	}
	p, size := parameter(indices)
	start, length := len(dst)+1, (size+7)/8
	dst = slices.Grow(append(dst, byte(p)), length+8)
	out := dst[start : start+length+8]
	clear(out)

	// pending holds the bits of the byte that position is in, and of those after it.
	var pending, position uint64
	shift, previous := uint(p)&31, int32(-1)
	for _, index := range indices {
		gap, from := uint64(index-previous-1), position&^7
		position, previous = position+gap>>shift, index
		pending = pending>>(position&^7-from) | (gap&(1<<shift-1)<<1|1)<<(position&7)
		binary.LittleEndian.PutUint64(out[position>>3:], pending)
		from, position = position&^7, position+uint64(shift)+1
		pending >>= (position&^7 - from) & 63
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
	shift, src := uint(src[0])&31, src[1:]
	position, index := 0, -1
	for i := range indices {
		quotient, word := 0, window(src, position)
		for ; uint16(word) == 0; word = window(src, position) {
			if quotient, position = quotient+16, position+16; position > 8*len(src) {
				return ErrMalformed
			}
		}
		zeros := bits.TrailingZeros64(word)
		position += zeros + 1 + int(shift)
		if index += 1 + (quotient+zeros)<<shift + int(word>>(uint(zeros+1)&63)&(1<<shift-1)); index >= limit {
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

func lastWindow(src []byte, position int) uint64 {
	var tail [8]byte
	copy(tail[:], src[min(position>>3, len(src)):])
	return binary.LittleEndian.Uint64(tail[:]) >> (position & 7)
}
