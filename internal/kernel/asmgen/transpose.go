package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// transpose turns eight rows of src into eight columns of dst, an 8×8 block at a time.
func transpose() {
	function("transposeSIMD", "(dst, src *float32, rows, columns int)")
	dst, src, rows, columns := load("dst"), load("src"), load("rows"), load("columns")
	eachColumnBlock(columns, func(c reg.Register) {
		var block, pairs, quads [8]reg.VecVirtual
		i := GP64()
		MOVQ(c, i)
		for r := range block {
			block[r] = read(element(src, i))
			ADDQ(columns, i)
		}
		for r := 0; r < 8; r += 2 {
			pairs[r], pairs[r+1] = binary(VUNPCKLPS, block[r], block[r+1]), binary(VUNPCKHPS, block[r], block[r+1])
		}
		for r := range quads {
			first := r&4 + r>>1&1
			quads[r] = YMM()
			VSHUFPS([]U8{0x44, 0xee}[r&1], pairs[first+2], pairs[first], quads[r])
		}
		MOVQ(c, i)
		IMULQ(rows, i)
		for r := range 8 {
			column := YMM()
			VPERM2F128([]U8{0x20, 0x31}[r/4], quads[r%4+4], quads[r%4], column)
			VMOVUPS(column, element(dst, i))
			ADDQ(rows, i)
		}
	})
	leave()
}
