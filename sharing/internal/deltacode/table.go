package deltacode

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
)

// A plane's table is a byte for each context and symbol, which tells roughly how often that symbol occurs there.
const (
	contexts  = kernel.RANSContexts
	symbols   = 4
	tableSize = contexts * symbols
)

// appendTable counts a plane's symbols by context.
func appendTable(dst []byte, plane, contextOf []uint8) []byte {
	contextOf = contextOf[:len(plane)]
	var counts [4][256]uint32 // four, so that a run of one symbol does not wait on one counter
	for ; len(plane) >= 8; plane, contextOf = plane[8:], contextOf[8:] {
		cells := binary.LittleEndian.Uint64(contextOf)*symbols + binary.LittleEndian.Uint64(plane)
		counts[0][uint8(cells)]++
		counts[1][uint8(cells>>8)]++
		counts[2][uint8(cells>>16)]++
		counts[3][uint8(cells>>24)]++
		counts[0][uint8(cells>>32)]++
		counts[1][uint8(cells>>40)]++
		counts[2][uint8(cells>>48)]++
		counts[3][uint8(cells>>56)]++
	}
	for i, s := range plane {
		counts[0][contextOf[i]*symbols+s]++
	}
	for cell := range tableSize {
		dst = append(dst, packCount(counts[0][cell]+counts[1][cell]+counts[2][cell]+counts[3][cell]))
	}
	return dst
}

// packCount rounds a count down to a float of one byte: five bits of exponent and three of mantissa.
func packCount(n uint32) uint8 {
	shift := max(0, bits.Len32(n)-4)
	return uint8(uint32(shift)<<3 + n>>shift)
}

// unpackCount returns twice the middle of the counts that pack to b.
func unpackCount(b uint8) uint64 {
	if b < 16 {
		return 2 * uint64(b)
	}
	mantissa := uint64(b%8) + 8 // with its leading one
	exponent := b/8 - 1
	return (2*mantissa + 1) << exponent
}

// sharesOf divides the coder's scale by a table. Both ends work from that, in whole numbers, so they
// get the same shares. Every symbol that occurs has a share of at least 1, and the commonest gets what
// rounding leaves over. Any bytes give valid shares, so damage cannot make the decoder misbehave.
func sharesOf(table []byte) (starts kernel.Shares) {
	for context := range starts {
		counts := table[context*symbols:][:symbols]
		total := uint64(1) // never zero
		for _, b := range counts {
			total += unpackCount(b)
		}
		var shares [symbols]uint16
		left := uint16(kernel.RANSScale)
		for s, b := range counts {
			shares[s] = uint16(min(1, uint64(b)) + unpackCount(b)*(kernel.RANSScale-symbols)/total)
			left -= shares[s]
		}
		shares[slices.Index(counts, slices.Max(counts))] += left
		for s, share := range shares {
			starts[context][s+1] = starts[context][s] + share
		}
	}
	return starts
}

// More states let the processor work on more symbols at once, and each wastes about three bytes. So there is one for
// so many entries that are not zero, which take about 300 bytes, and one for so many entries of any kind.
const (
	changesPerState = 384
	entriesPerState = 16 << 10
	minStates       = 4
	maxStates       = 64
)

// statesFor returns how many states code a vector of a size that has these tables.
func statesFor(size int, tables []byte) int {
	var changes uint64
	for cell, b := range tables {
		if cell%symbols != kernel.GradeZero {
			changes += unpackCount(b) / 2
		}
	}
	affordable := changes/changesPerState + uint64(size)/entriesPerState
	return 1 << (bits.Len64(min(max(affordable, minStates), maxStates)) - 1)
}
