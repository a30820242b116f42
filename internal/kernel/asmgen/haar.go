package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// middleSwapped exchanges the two middle pairs of lanes. Shuffles work within halves, and this makes up for that.
func middleSwapped(v Op) reg.VecVirtual {
	swapped := YMM()
	VPERMPD(U8(0xd8), v, swapped)
	return swapped
}

// paired addresses the sixteen floats of an array that moves twice as fast as the loop.
func paired(at Mem) (low, high Mem) {
	at.Scale = 8
	return at, at.Offset(32)
}

func haarKernels() {
	function("splitPairsAVX2", "(sums, differences, x *float32, n int, gain float32)")
	gain := splat("gain")
	eachVector([]string{"sums", "differences", "x"}, func(at map[string]Mem) {
		lowAt, highAt := paired(at["x"])
		low, high, even, odd := read(lowAt), read(highAt), YMM(), YMM()
		VSHUFPS(U8(0x88), high, low, even)
		VSHUFPS(U8(0xdd), high, low, odd)
		VMOVUPS(middleSwapped(mul(add(even, odd), gain)), at["sums"])
		VMOVUPS(middleSwapped(mul(sub(even, odd), gain)), at["differences"])
	})
	leave()

	function("joinPairsAVX2", "(x, sums, differences *float32, n int, gain float32)")
	gain = splat("gain")
	eachVector([]string{"x", "sums", "differences"}, func(at map[string]Mem) {
		sums, differences := middleSwapped(at["sums"]), middleSwapped(at["differences"])
		even, odd := mul(add(sums, differences), gain), mul(sub(sums, differences), gain)
		low, high := paired(at["x"])
		VMOVUPS(binary(VUNPCKLPS, even, odd), low)
		VMOVUPS(binary(VUNPCKHPS, even, odd), high)
	})
	leave()
}
