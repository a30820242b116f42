//go:build tools

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// transpose turns eight rows of src into eight columns of dst, an 8×8 block at a time. It interleaves
// the rows in pairs, then in fours, and last joins the halves, since shuffles work only within a half.
func transpose() {
	function("transposeSIMD", "(dst, src *float32, dstStride, srcStride, columns int)")
	dst, src := load("dst"), load("src")
	dstStride, srcStride := load("dstStride"), load("srcStride")
	eachColumnBlock(load("columns"), func(c reg.Register) {
		var block, pairs, quads [8]reg.VecVirtual
		i := GP64()
		MOVQ(c, i)
		for r := range block {
			block[r] = read(element(src, i))
			ADDQ(srcStride, i)
		}
		for r := 0; r < 8; r += 2 {
			pairs[r] = binary(VUNPCKLPS, block[r], block[r+1])
			pairs[r+1] = binary(VUNPCKHPS, block[r], block[r+1])
		}
		// quads[r] has the columns r%4 and r%4+4 of the upper four rows if r < 4, and else of the lower four.
		lowOrHighPairs := []U8{pick(0, 1, 0, 1), pick(2, 3, 2, 3)}
		for r := range quads {
			first := r/4*4 + r%4/2
			quads[r] = YMM()
			VSHUFPS(lowOrHighPairs[r%2], pairs[first+2], pairs[first], quads[r])
		}
		lowOrHighHalves := []U8{0x20, 0x31}
		MOVQ(c, i)
		IMULQ(dstStride, i)
		for r := range 8 {
			column := YMM()
			VPERM2F128(lowOrHighHalves[r/4], quads[r%4+4], quads[r%4], column)
			VMOVUPS(column, element(dst, i))
			ADDQ(dstStride, i)
		}
	})
	leave()
}
