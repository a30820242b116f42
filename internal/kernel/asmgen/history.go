//go:build tools

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// AVX2 shifts no lanes of under 16 bits. What the shifts here carry from one byte to the next is masked off or ignored.

func (c constants) bytes(each uint32) reg.VecVirtual { return read(c.bits(each * 0x01010101)) }

func (c constants) flipSigns() {
	function("flipSignsSIMD", "(dst, grades, histories *uint8, n int)")
	dst, grades, histories := load("dst"), load("grades"), load("histories")
	one := c.bytes(1)
	eachBlockOf(32, func(i reg.Register) {
		grade := read(byteAt(grades, i))
		units := and(binary(VPSRLW, grade, U8(1)), one)
		flips := and(units, binary(VPSRLW, read(byteAt(histories, i)), U8(7)))
		VMOVDQU(binary(VXORPS, grade, flips), byteAt(dst, i))
	})
	leave()
}

func (c constants) advanceHistories() {
	function("advanceHistoriesSIMD", "(histories, grades *uint8, n int)")
	histories, grades := load("histories"), load("grades")
	one, oldest, negative := c.bytes(1), c.bytes(0x7f), c.bytes(0x80)
	eachBlockOf(32, func(i reg.Register) {
		history := read(byteAt(histories, i))
		age := binary(VPMINUB, binary(VPADDB, and(history, oldest), one), oldest)
		aged := binary(VORPS, age, and(history, negative))
		grade := read(byteAt(grades, i))
		fresh := and(binary(VPSLLW, grade, U8(7)), negative)
		VPBLENDVB(binary(VPSLLW, grade, U8(6)), fresh, aged, aged) // it goes by each byte's top bit
		VMOVDQU(aged, byteAt(histories, i))
	})
	leave()
}
