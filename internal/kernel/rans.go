package kernel

import "encoding/binary"

// RANS codes symbols from 0 to 3 with the range variant of asymmetric numeral systems. Each symbol owns a share of
// the numbers below RANSScale. Coding it multiplies a state by about RANSScale/share, and leaves the state's
// remainder by RANSScale within that share, which is how the decoder tells the symbol and undoes the step.
// Low words of 16 bits move out of the state, and back in, to keep it in range.
//
// The symbols of a call take turns at the states, so that as many can be worked on at once. The code is
// last in, first out: decode from the states that encoding ended with, and make the calls in the opposite order.
type RANS struct {
	// States has a power of two of them, each within [RANSFloor, RANSCeiling).
	States []uint32
	// Words holds the code from the byte At on. Encode moves At down, and Decode moves it up.
	Words []byte
	At    int
}

// The ranges of RANS. asmgen has the same numbers.
const (
	RANSContexts = 16
	RANSScale    = 1 << ransScaleBits
	RANSFloor    = 1 << 15
	RANSCeiling  = RANSFloor << 16

	ransScaleBits = 13
)

// RANSRoom returns the bytes of Words that coding n symbols may touch: a word for each, and a vector more.
func RANSRoom(n int) int { return 2 * (n + lanes) }

// Shares holds for each context where each symbol's share starts, from 0 on, and then RANSScale.
type Shares [RANSContexts][5]uint16

// byteTables returns the low and the high bytes of the three starts that vary, by context, for the assembly's shuffles.
func (s *Shares) byteTables() (tables [3][2][RANSContexts]uint8) {
	for context, starts := range s {
		for k := range tables {
			tables[k][0][context] = uint8(starts[k+1])
			tables[k][1][context] = uint8(starts[k+1] >> 8)
		}
	}
	return tables
}

// inAssembly returns how many of n symbols go to the assembly, which needs a vector of states.
func (r *RANS) inAssembly(n int) int {
	if len(r.States) < lanes {
		return 0
	}
	return inCodingAssembly(n, lanes)
}

// Encode codes each symbol by the shares of its context, among which it must have one. It needs RANSRoom below At.
func (r *RANS) Encode(symbols, contexts []uint8, shares *Shares) {
	contexts = contexts[:len(symbols)]
	states, at := r.States, r.At
	words := r.Words[:at]
	_ = words[at-RANSRoom(len(symbols))]
	n := r.inAssembly(len(symbols))
	for i := len(symbols) - 1; i >= n; i-- {
		starts := &shares[contexts[i]%RANSContexts]
		symbol := symbols[i] % 4
		start := uint32(starts[symbol])
		share := uint32(starts[symbol+1]) - start
		lane := &states[i&(len(states)-1)]
		state := *lane
		if state/(RANSCeiling/RANSScale) >= share { // the step would take it out of range
			at -= 2
			binary.LittleEndian.PutUint16(words[at:], uint16(state))
			state >>= 16
		}
		// This is (state/share)·scale + start + state%share, without the remainder.
		*lane = state + start + state/share*(RANSScale-share)
	}
	if n > 0 {
		tables := shares.byteTables()
		at = ransEncodeSIMD(&symbols[0], &contexts[0], n, &states[0], len(states)-1, &words[0], at,
			&tables[0][0][0], &packWords[0][0])
	}
	r.At = at
}

// Decode undoes Encode. It needs RANSRoom from At on. Any words decode to something, and leave the states in range.
func (r *RANS) Decode(symbols, contexts []uint8, shares *Shares) {
	contexts = contexts[:len(symbols)]
	states, words, at := r.States, r.Words, r.At
	_ = words[at:][RANSRoom(len(symbols))-1]
	n := r.inAssembly(len(symbols))
	if n > 0 {
		tables := shares.byteTables()
		at = ransDecodeSIMD(&symbols[0], &contexts[0], n, &states[0], len(states)-1, &words[0], at,
			&tables[0][0][0], &spreadWords[0][0])
	}
	for i := n; i < len(symbols); i++ {
		starts := &shares[contexts[i]%RANSContexts]
		lane := &states[i&(len(states)-1)]
		slot := *lane % RANSScale
		symbol := symbolAt(starts, slot)
		symbols[i] = uint8(symbol)
		start := uint32(starts[symbol])
		share := uint32(starts[symbol+1]) - start
		state := share*(*lane/RANSScale) + slot - start
		if state < RANSFloor {
			state = state<<16 | uint32(binary.LittleEndian.Uint16(words[at:]))
			at += 2
		}
		*lane = state
	}
	r.At = at
}

// symbolAt returns the symbol whose share holds a slot. It counts the later shares by their borrows, which takes no branch.
func symbolAt(starts *[5]uint16, slot uint32) uint32 {
	later := (slot-uint32(starts[1]))>>31 + (slot-uint32(starts[2]))>>31 + (slot-uint32(starts[3]))>>31
	return (3 - later) % 4 // the remainder changes nothing, and spares a bounds check
}

// These are the assembly's byte shuffles, by the set of lanes that move a word. packWords gathers those lanes' words
// at the end of eight, and spreadWords deals the first words of eight to the low halves of those lanes.
var packWords, spreadWords = wordShuffles()

func wordShuffles() (pack *[1 << lanes][2 * lanes]uint8, spread *[1 << lanes][4 * lanes]uint8) {
	const toZero = 0x80
	pack, spread = new([1 << lanes][2 * lanes]uint8), new([1 << lanes][4 * lanes]uint8)
	for set := range 1 << lanes {
		var sources []uint8
		for lane := range uint8(lanes) {
			control := spread[set][4*lane:][:4]
			copy(control, []uint8{toZero, toZero, toZero, toZero})
			if set>>lane&1 == 1 {
				copy(control, []uint8{uint8(len(sources)), uint8(len(sources) + 1)})
				sources = append(sources, 2*lane, 2*lane+1)
			}
		}
		copy(pack[set][2*lanes-len(sources):], sources)
	}
	return pack, spread
}
