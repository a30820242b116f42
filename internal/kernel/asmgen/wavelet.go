//go:build tools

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
	VPERMPD(pick(0, 2, 1, 3), v, swapped)
	return swapped
}

// doubled addresses an array that moves twice as fast as the loop.
func doubled(at Mem) Mem {
	at.Scale = 8
	return at
}

// unzip reads sixteen floats as the even and the odd ones, with their middles swapped.
func unzip(from Mem) (even, odd reg.VecVirtual) {
	low := read(from)
	high := read(from.Offset(32))
	even, odd = YMM(), YMM()
	VSHUFPS(pick(0, 2, 0, 2), high, low, even)
	VSHUFPS(pick(1, 3, 1, 3), high, low, odd)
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
		sums := middleSwapped(at["sums"])
		differences := middleSwapped(at["differences"])
		zip(doubled(at["x"]), mul(add(sums, differences), gain), mul(sub(sums, differences), gain))
	})
	leave()
}

// eachTapPair loops over the filters two taps at a time. The body gets the pair's index, and the taps in every lane.
func eachTapPair(body func(j reg.Register, low, high [2]reg.VecVirtual)) {
	filters := []reg.Register{load("low"), load("high")}
	j := GP64()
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

// address puts the address of an operand in a new register.
func address(of Mem) reg.Register {
	r := GP64()
	LEAQ(of, r)
	return r
}

func split() {
	function("splitSIMD", "(a, d, x, low, high *float32, n, pairs int)")
	eachVector([]string{"a", "d", "x"}, func(at map[string]Mem) {
		a, d := zero(), zero()
		// The filters run backwards over x, so x starts just past the window and steps back a pair at a time.
		window := address(doubled(at["x"]))
		x := address(doubled(element(window, load("pairs"))))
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
		even, odd := zero(), zero()
		aAt := address(at["a"])
		dAt := address(at["d"])
		eachTapPair(func(j reg.Register, low, high [2]reg.VecVirtual) {
			a := read(element(aAt, j))
			d := read(element(dAt, j))
			VADDPS(add(mul(a, low[1]), mul(d, high[1])), even, even)
			VADDPS(add(mul(a, low[0]), mul(d, high[0])), odd, odd)
		})
		zip(doubled(at["x"]), middleSwapped(even), middleSwapped(odd))
	})
	leave()
}
