//go:build tools

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	ransScaleBits = 13
	ransScale     = 1 << ransScaleBits
	ransFloor     = 1 << 15
	ransStateBits = 31
)

// coder holds the arguments that the two routines have in common. The states stay in memory, so that one loop serves
// any number of them. Its turns depend on each other only through at, so the processor overlaps them.
type coder struct {
	constants
	symbols, contexts, states, lastLane, words, at, shuffles reg.Register
	tables                                                   [6]reg.VecVirtual
}

func (c constants) startCoder(name string) *coder {
	function(name, "(symbols, contexts *uint8, n int, states *uint32, lastLane int, words *uint8, at int, "+
		"tables, shuffles *uint8) int")
	r := &coder{
		constants: c, symbols: load("symbols"), contexts: load("contexts"), states: load("states"),
		lastLane: load("lastLane"), words: load("words"), at: load("at"), shuffles: load("shuffles"),
	}
	tables := Mem{Base: load("tables")}
	for k := range r.tables {
		r.tables[k] = inBothHalves(tables.Offset(16 * k))
	}
	return r
}

func (r *coder) finish() {
	Store(r.at, ReturnIndex(0))
	leave()
}

// statesOf addresses the states of the eight symbols from i on.
func (r *coder) statesOf(i reg.Register) Mem {
	lane := GP64()
	MOVQ(i, lane)
	ANDQ(r.lastLane, lane)
	return element(r.states, lane)
}

// starts returns where the shares of the symbols 1, 2 and 3 start, for the eight contexts from i on.
func (r *coder) starts(i reg.Register) (starts [3]reg.VecVirtual) {
	context := and(unary(VPMOVZXBD, byteAt(r.contexts, i)), r.bits(15))
	// A shuffle's byte of 0x80 gives zero.
	toLowByte := binary(VORPS, context, r.bits(0x80808000))
	toHighByte := binary(VORPS, binary(VPSLLD, context, U8(8)), r.bits(0x80800080))
	for k := range starts {
		starts[k] = binary(VORPS, binary(VPSHUFB, r.tables[2*k], toLowByte), binary(VPSHUFB, r.tables[2*k+1], toHighByte))
	}
	return starts
}

// shareOf returns the start and the size of each lane's share. below gives the lanes whose symbol is less than k + 1.
func (r *coder) shareOf(starts [3]reg.VecVirtual, below func(k int) reg.VecVirtual) (start, share reg.VecVirtual) {
	lanes := below(2)
	start = choose(lanes, starts[1], starts[2])
	end := choose(lanes, starts[2], read(r.bits(ransScale)))
	lanes = below(1)
	start = choose(lanes, starts[0], start)
	end = choose(lanes, starts[1], end)
	lanes = below(0)
	start = binary(VANDNPS, lanes, start)
	end = choose(lanes, starts[0], end)
	return start, binary(VPSUBD, end, start)
}

// shuffleFor returns the place of the shuffle for the lanes of a mask, in a table whose rows have 2^rowBits
// bytes, and the number of bytes that those lanes move.
func (r *coder) shuffleFor(mask reg.VecVirtual, rowBits U8) (shuffle Mem, bytes reg.Register) {
	set, count := GP64(), GP64()
	VMOVMSKPS(mask, set.As32())
	POPCNTL(set.As32(), count.As32())
	ADDQ(count, count)
	SHLQ(rowBits, set)
	return byteAt(r.shuffles, set), count
}

// shiftOf returns 16 in the lanes of a mask, and 0 in the others.
func (r *coder) shiftOf(mask reg.VecVirtual) reg.VecVirtual { return and(mask, r.bits(16)) }

func (c constants) ransEncode() {
	r := c.startCoder("ransEncodeSIMD")
	i := load("n")
	Label("block")
	SUBQ(U8(8), i)
	symbol := and(unary(VPMOVZXBD, byteAt(r.symbols, i)), c.bits(3))
	start, share := r.shareOf(r.starts(i), func(k int) reg.VecVirtual { return exceeds(read(c.bits(uint32(k+1))), symbol) })
	states := r.statesOf(i)
	state := read(states)

	tooGreat := exceeds(binary(VPSRLD, state, U8(ransStateBits-ransScaleBits)), binary(VPSUBD, share, c.bits(1)))
	low := and(state, c.bits(0xffff))
	words := XMM()
	VEXTRACTI128(U8(1), low, words)
	VPACKUSDW(words, low.AsX(), words)
	shuffle, bytes := r.shuffleFor(tooGreat, 4)
	VPSHUFB(shuffle, words, words)
	VMOVDQU(words, byteAt(r.words, r.at).Offset(-16))
	SUBQ(bytes, r.at)
	state = binary(VPSRLVD, state, r.shiftOf(tooGreat))

	// The quotient is below 2¹⁸, so in floats it is off by far less than a half. Rounded to the nearest, it
	// is therefore right or one too great, and then the remainder is negative.
	quotient := unary(VCVTPS2DQ, binary(VDIVPS, unary(VCVTDQ2PS, state), unary(VCVTDQ2PS, share)))
	remainder := binary(VPSUBD, state, binary(VPMULLD, quotient, share))
	correction := and(binary(VPSRAD, remainder, U8(31)), binary(VPSUBD, share, c.bits(ransScale)))
	state = binary(VPADDD, binary(VPSLLD, quotient, U8(ransScaleBits)), start)
	VMOVDQU(binary(VPADDD, binary(VPADDD, state, remainder), correction), states)
	TESTQ(i, i)
	JNE(LabelRef("block"))
	r.finish()
}

func (c constants) ransDecode() {
	r := c.startCoder("ransDecodeSIMD")
	eachBlockOf(8, func(i reg.Register) {
		starts := r.starts(i)
		states := r.statesOf(i)
		slot := and(read(states), c.bits(ransScale-1))
		symbol := read(c.bits(3))
		start, share := r.shareOf(starts, func(k int) reg.VecVirtual {
			below := exceeds(starts[k], slot)
			symbol = binary(VPADDD, symbol, below) // a mask is −1
			return below
		})
		packed := XMM()
		VEXTRACTI128(U8(1), symbol, packed)
		VPACKUSDW(packed, symbol.AsX(), packed)
		VPACKUSWB(packed, packed, packed)
		VMOVQ(packed, byteAt(r.symbols, i))

		product := binary(VPMULLD, binary(VPSRLD, read(states), U8(ransScaleBits)), share)
		state := binary(VPADDD, product, binary(VPSUBD, slot, start))
		tooSmall := exceeds(read(c.bits(ransFloor)), state)
		shuffle, bytes := r.shuffleFor(tooSmall, 5)
		words := binary(VPSHUFB, inBothHalves(byteAt(r.words, r.at)), shuffle)
		ADDQ(bytes, r.at)
		VMOVDQU(binary(VORPS, binary(VPSLLVD, state, r.shiftOf(tooSmall)), words), states)
	})
	r.finish()
}
