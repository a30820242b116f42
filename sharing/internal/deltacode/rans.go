package deltacode

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/branchless"
)

// Planes are coded with rANS, the range variant of asymmetric numeral systems. Each symbol owns a share of
// the numbers below scale. Coding it multiplies the state by about scale/share, and leaves the state's
// remainder by scale within that share, which is how the decoder tells the symbol and undoes the step.
// Low words move out of the state, and back in, to keep it in range.
//
// A plane's code is a byte per context and symbol, from which the frequencies follow; the two
// final states of the coder; and its 32-bit words. Even and odd entries have a state each, so
// that the processor can work on two at once.
const (
	contexts  = 16
	scaleBits = 15
	scale     = 1 << scaleBits
	floor     = 1 << 31 // a state stays within [floor, floor<<32)
	planeHead = contexts*symbols + 16
)

// starts holds where each symbol's share of the scale starts, and then the end. It is padded to a power of two.
type starts [8]uint32

// symbolAt returns the symbol whose share holds a slot. It counts the later shares, which takes no branch.
func (s *starts) symbolAt(slot uint32) int {
	later := branchless.Less(slot, s[same]) + branchless.Less(slot, s[opposite]) + branchless.Less(slot, s[large])
	return (large - later) & (symbols - 1) // the mask changes nothing, and spares a bounds check
}

// table holds the shares of every context.
type table [contexts]starts

// after returns the shares for an entry with the given history. The remainder spares a bounds check.
func (t *table) after(history uint8) *starts { return &t[contextOf[history]%contexts] }

// packCount rounds a count down to a float of one byte: five bits of exponent and three of mantissa.
func packCount(n uint32) uint8 {
	shift := max(0, bits.Len32(n)-4)
	return uint8(uint32(shift)<<3 + n>>shift)
}

// unpackCount returns twice the middle of the counts that pack to b. Only the ratios of counts matter.
func unpackCount(b uint8) uint64 {
	if b < 16 {
		return 2 * uint64(b)
	}
	mantissa := uint64(b%8) + 8 // with its leading one
	exponent := b/8 - 1
	return (2*mantissa + 1) << exponent
}

// newTable divides the scale by the packed counts. Both ends work from those, in whole numbers, so they
// get the same table. Every symbol that occurs has a share of at least 1, and the commonest gets what
// rounding leaves over. Any bytes give a valid table, so damage cannot make the decoder misbehave.
func newTable(packed []byte) (t table) {
	for context := range t {
		counts := packed[context*symbols:][:symbols]
		total := uint64(1) // never zero
		for _, b := range counts {
			total += unpackCount(b)
		}
		var shares [symbols]uint32
		left := uint32(scale)
		for s, b := range counts {
			shares[s] = uint32(min(1, uint64(b)) + unpackCount(b)*(scale-symbols)/total)
			left -= shares[s]
		}
		shares[slices.Index(counts, slices.Max(counts))] += left
		for s, share := range shares {
			t[context][s+1] = t[context][s] + share
		}
	}
	return t
}

// encodePlane appends a plane's code to dst. words is scratch space.
func encodePlane(dst []byte, words []uint32, plane, history []uint8) ([]byte, []uint32) {
	history = history[:len(plane)]
	var counts [2][contexts * symbols]uint32 // two, so that a run of one symbol does not wait on one counter
	for i, s := range plane {
		cell := (contextOf[history[i]]*symbols + s) % (contexts * symbols) // the remainder spares a bounds check
		counts[i&1][cell]++
	}
	for i, n := range counts[0] {
		dst = append(dst, packCount(n+counts[1][i]))
	}
	t := newTable(dst[len(dst)-contexts*symbols:])

	// rANS is last in, first out, so the entries are coded from the back, and the words are sent reversed.
	words = words[:0]
	state, other := uint64(floor), uint64(floor)
	for i := len(plane) - 1; i >= 0; i-- {
		shares := t.after(history[i])
		s := plane[i] % symbols
		start := uint64(shares[s])
		share := uint64(shares[s+1] - shares[s])
		if state >= share<<(63-scaleBits) { // the step would take it out of range
			words = append(words, uint32(state))
			state >>= 32
		}
		// This is (state/share)·scale + start + state%share, without the remainder.
		state += start + state/share*(scale-share)
		state, other = other, state
	}
	dst = binary.LittleEndian.AppendUint64(dst, other)
	dst = binary.LittleEndian.AppendUint64(dst, state)
	for _, word := range slices.Backward(words) {
		dst = binary.LittleEndian.AppendUint32(dst, word)
	}
	return dst, words
}

// decodePlane fills plane, and returns the rest of src.
func decodePlane(plane, history, src []byte) ([]byte, error) {
	if len(src) < planeHead {
		return nil, errDamaged
	}
	t := newTable(src)
	state := binary.LittleEndian.Uint64(src[planeHead-16:])
	other := binary.LittleEndian.Uint64(src[planeHead-8:])
	read := planeHead
	for i, h := range history[:len(plane)] {
		shares := t.after(h)
		slot := uint32(state % scale)
		s := shares.symbolAt(slot)
		plane[i] = uint8(s)
		share := uint64(shares[s+1] - shares[s])
		state = share*(state/scale) + uint64(slot-shares[s])
		if state < floor {
			if read+4 > len(src) {
				return nil, errDamaged
			}
			state = state<<32 | uint64(binary.LittleEndian.Uint32(src[read:]))
			read += 4
		}
		state, other = other, state
	}
	if state != floor || other != floor { // where the encoder began
		return nil, errDamaged
	}
	return src[read:], nil
}
