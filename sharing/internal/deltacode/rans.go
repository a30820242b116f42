package deltacode

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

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

// table holds where each symbol's share of the scale starts, by context, and then the end.
type table [contexts][8]uint32

// A count is sent like a float: five bits of exponent and three of mantissa.
func packCount(n uint32) uint8 {
	shift := max(0, bits.Len32(n)-4)
	return uint8(uint32(shift)<<3 + n>>shift)
}

func unpackCount(b uint8) uint64 {
	if b < 16 {
		return 2 * uint64(b)
	}
	return (2*uint64(b&7|8) + 1) << (b>>3 - 1)
}

func newTable(packed []byte) (t table) {
	for context := range t {
		counts, total := packed[context*symbols:][:symbols], uint64(1)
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
		counts[i&1][(contextOf[history[i]]*symbols+s)%(contexts*symbols)]++
	}
	for i, n := range counts[0] {
		dst = append(dst, packCount(n+counts[1][i]))
	}
	t, words := newTable(dst[len(dst)-contexts*symbols:]), words[:0]

	// rANS is last in, first out.
	state, other := uint64(floor), uint64(floor)
	for i := len(plane) - 1; i >= 0; i-- {
		starts, s := &t[contextOf[history[i]]%contexts], plane[i]%symbols
		start, share := uint64(starts[s]), uint64(starts[s+1]-starts[s])
		if state >= share<<(63-scaleBits) {
			words, state = append(words, uint32(state)), state>>32
		}
		state, other = other, state+start+state/share*(scale-share)
	}
	dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, other), state)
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
	state, other := binary.LittleEndian.Uint64(src[planeHead-16:]), binary.LittleEndian.Uint64(src[planeHead-8:])
	read := planeHead
	for i, h := range history[:len(plane)] {
		starts, slot := &t[contextOf[h]%contexts], uint32(state%scale)
		s := (3 - (slot-starts[1])>>31 - (slot-starts[2])>>31 - (slot-starts[3])>>31) % symbols
		plane[i] = uint8(s)
		if state = uint64(starts[s+1]-starts[s])*(state/scale) + uint64(slot-starts[s]); state < floor {
			if read+4 > len(src) {
				return nil, errDamaged
			}
			state, read = state<<32|uint64(binary.LittleEndian.Uint32(src[read:])), read+4
		}
		state, other = other, state
	}
	if state != floor || other != floor {
		return nil, errDamaged
	}
	return src[read:], nil
}
