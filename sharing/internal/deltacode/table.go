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

// A large plane's table goes by a sample: a run of entries at every stride, which is prime so that
// it does not keep to the same columns of a matrix.
const (
	minSampled   = 64 << 10
	sampleRun    = 64
	sampleStride = 251
	sampleWeight = 4 // about sampleStride/sampleRun
)

// appendTable counts a plane's symbols by context.
func appendTable(dst []byte, plane, contextOf []uint8) []byte {
	var t tally
	if len(plane) < minSampled {
		t.add(plane, contextOf)
		for cell := range tableSize {
			dst = append(dst, packCount(t.of(cell)))
		}
		return dst
	}
	for at := 0; at+sampleRun <= len(plane); at += sampleStride {
		t.add(plane[at:at+sampleRun], contextOf[at:])
	}
	for cell := range tableSize {
		dst = append(dst, packCount(sampleWeight*t.of(cell)+1)) // what the sample lacks may still occur, and needs a share
	}
	return dst
}

// tally counts the cells of a table. It has four counters for each, so that a run of one symbol does not wait on one.
type tally [4][256]uint32

func (t *tally) of(cell int) uint32 { return t[0][cell] + t[1][cell] + t[2][cell] + t[3][cell] }

func (t *tally) add(run, contextOf []uint8) {
	contextOf = contextOf[:len(run)]
	for ; len(run) >= 8; run, contextOf = run[8:], contextOf[8:] {
		cells := binary.LittleEndian.Uint64(contextOf)*symbols + binary.LittleEndian.Uint64(run) // a byte each
		t[0][uint8(cells)]++
		t[1][uint8(cells>>8)]++
		t[2][uint8(cells>>16)]++
		t[3][uint8(cells>>24)]++
		t[0][uint8(cells>>32)]++
		t[1][uint8(cells>>40)]++
		t[2][uint8(cells>>48)]++
		t[3][uint8(cells>>56)]++
	}
	for i, s := range run {
		t[0][contextOf[i]*symbols+s]++
	}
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
