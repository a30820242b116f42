package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func keystreamKernels() {
	expandKey()
	keystream()
}

// expandKey is the key schedule of AES-128. Each word of a round's key is the XOR of the last
// key's words up to it, and of one that the processor derives from that key's last word.
func expandKey() {
	function("expandKeySIMD", "(roundKeys, key *byte)")
	roundKeys := Mem{Base: load("roundKeys")}
	key, derived, shifted := XMM(), XMM(), XMM()
	VMOVDQU(Mem{Base: load("key")}, key)
	VMOVDQU(key, roundKeys)
	for round, constant := range []U8{0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36} {
		VAESKEYGENASSIST(constant, key, derived)
		VPSHUFD(pick(3, 3, 3, 3), derived, derived)
		for _, bytes := range []U8{4, 8} {
			VPSLLDQ(bytes, key, shifted)
			VPXOR(shifted, key, key)
		}
		VPXOR(derived, key, key)
		VMOVDQU(key, roundKeys.Offset(16*(round+1)))
	}
	leave()
}

// quadwords declares a constant vector, and reads it.
func quadwords(name string, values ...U64) reg.VecVirtual {
	at := GLOBL(name, RODATA|NOPTR)
	for i, v := range values {
		DATA(8*i, v)
	}
	return read(at)
}

// keystream encrypts sixteen counters at a time, two in a register.
func keystream() {
	function("keystreamSIMD", "(dst, roundKeys *byte, counter uint64, n int)")
	dst, roundKeys, n := load("dst"), load("roundKeys"), load("n")
	// This shuffle makes a block of eight zeros and the low half's bytes, the highest first.
	const zeros, reversed = 0x8080808080808080, 0x0001020304050607
	bigEndian := quadwords("counterOrder", zeros, reversed, zeros, reversed)
	step := quadwords("counterStep", 2, 0, 2, 0)
	counters := YMM()
	VPBROADCASTQ(slot("counter"), counters)
	VPADDQ(quadwords("counterStart", 0, 0, 1, 0), counters, counters)

	Label("blocks")
	var blocks [8]reg.VecVirtual
	for i := range blocks {
		blocks[i] = binary(VPSHUFB, counters, bigEndian)
		VPADDQ(step, counters, counters)
	}
	for round := range 11 {
		instruction := VAESENC
		switch round {
		case 0:
			instruction = VPXOR
		case 10:
			instruction = VAESENCLAST
		}
		key := YMM()
		VBROADCASTI128(Mem{Base: roundKeys, Disp: 16 * round}, key)
		for _, block := range blocks {
			instruction(key, block, block)
		}
	}
	for i, block := range blocks {
		VMOVDQU(block, Mem{Base: dst, Disp: 32 * i})
	}
	ADDQ(U32(256), dst)
	SUBQ(U32(256), n)
	JNZ(LabelRef("blocks"))
	leave()
}
