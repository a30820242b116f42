package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func waveletKernels() {
	splitPairs()
	joinPairs()
	split()
	join()
}

// middleSwapped exchanges the two middle pairs of lanes. Shuffles work within halves, and this makes up for that.
func middleSwapped(v Op) reg.VecVirtual {
	swapped := YMM()
	VPERMPD(U8(0xd8), v, swapped)
	return swapped
}

// doubled addresses an array that moves twice as fast as the loop.
func doubled(at Mem) Mem {
	at.Scale = 8
	return at
}

// unzip reads sixteen floats as the even and the odd ones, with their middles swapped.
func unzip(from Mem) (even, odd reg.VecVirtual) {
	low, high, even, odd := read(from), read(from.Offset(32)), YMM(), YMM()
	VSHUFPS(U8(0x88), high, low, even)
	VSHUFPS(U8(0xdd), high, low, odd)
	return even, odd
}

// zip undoes unzip.
func zip(to Mem, even, odd reg.VecVirtual) {
	VMOVUPS(binary(VUNPCKLPS, even, odd), to)
	VMOVUPS(binary(VUNPCKHPS, even, odd), to.Offset(32))
}

func splitPairs() {
	function("splitPairsSIMD", "(sums, differences, x *float32, n int, gain float32)")
	gain := splat("gain")
	eachVector([]string{"sums", "differences", "x"}, func(at map[string]Mem) {
		even, odd := unzip(doubled(at["x"]))
		VMOVUPS(middleSwapped(mul(add(even, odd), gain)), at["sums"])
		VMOVUPS(middleSwapped(mul(sub(even, odd), gain)), at["differences"])
	})
	leave()
}

func joinPairs() {
	function("joinPairsSIMD", "(x, sums, differences *float32, n int, gain float32)")
	gain := splat("gain")
	eachVector([]string{"x", "sums", "differences"}, func(at map[string]Mem) {
		sums, differences := middleSwapped(at["sums"]), middleSwapped(at["differences"])
		zip(doubled(at["x"]), mul(add(sums, differences), gain), mul(sub(sums, differences), gain))
	})
	leave()
}

// eachTapPair loops over the filters two taps at a time. The body gets the pair's index, and the taps in every lane.
func eachTapPair(body func(j reg.Register, low, high [2]reg.VecVirtual)) {
	filters, j := []reg.Register{load("low"), load("high")}, GP64()
	XORQ(j, j)
	Label("pair")
	var taps [2][2]reg.VecVirtual
	for f, filter := range filters {
		for i := range taps[f] {
			taps[f][i] = YMM()
			VBROADCASTSS(doubled(element(filter, j)).Offset(4*i), taps[f][i])
		}
	}
	body(j, taps[0], taps[1])
	INCQ(j)
	CMPQ(j, slot("pairs"))
	JLT(LabelRef("pair"))
}

func address(of Mem) reg.Register {
	r := GP64()
	LEAQ(of, r)
	return r
}

func split() {
	function("splitSIMD", "(a, d, x, low, high *float32, n, pairs int)")
	eachVector([]string{"a", "d", "x"}, func(at map[string]Mem) {
		a, d := zero(), zero()
		x := address(doubled(element(address(doubled(at["x"])), load("pairs"))))
		eachTapPair(func(_ reg.Register, low, high [2]reg.VecVirtual) {
			SUBQ(U8(8), x)
			even, odd := unzip(Mem{Base: x})
			for i, v := range []reg.VecVirtual{odd, even} {
				VADDPS(mul(v, low[i]), a, a)
				VADDPS(mul(v, high[i]), d, d)
			}
		})
		VMOVUPS(middleSwapped(a), at["a"])
		VMOVUPS(middleSwapped(d), at["d"])
	})
	leave()
}

func join() {
	function("joinSIMD", "(x, a, d, low, high *float32, n, pairs int)")
	eachVector([]string{"x", "a", "d"}, func(at map[string]Mem) {
		even, odd, aAt, dAt := zero(), zero(), address(at["a"]), address(at["d"])
		eachTapPair(func(j reg.Register, low, high [2]reg.VecVirtual) {
			a, d := read(element(aAt, j)), read(element(dAt, j))
			VADDPS(add(mul(a, low[1]), mul(d, high[1])), even, even)
			VADDPS(add(mul(a, low[0]), mul(d, high[0])), odd, odd)
		})
		zip(doubled(at["x"]), middleSwapped(even), middleSwapped(odd))
	})
	leave()
}
