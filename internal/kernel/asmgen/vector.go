//go:build tools

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// eachVector loops over n floats, a positive multiple of eight. The body addresses
// the current eight of a pointer argument as at[name].
func eachVector(pointers []string, body func(at map[string]Mem)) {
	n := load("n")
	i := GP64()
	at := map[string]Mem{}
	for _, name := range pointers {
		at[name] = element(load(name), i)
	}
	XORQ(i, i)
	Label("vector")
	body(at)
	ADDQ(U8(8), i)
	CMPQ(i, n)
	JLT(LabelRef("vector"))
}

func vectorKernels() {
	gate()
	sum()
	addDifference()
	nonFiniteLanes()
	sgd()
	momentum()
	adam()
	order()
}

func gate() {
	function("gateSIMD", "(dst, v, by *float32, n int)")
	floor := zero()
	eachVector([]string{"dst", "v", "by"}, func(at map[string]Mem) {
		VMOVUPS(and(compare(read(at["by"]), greater, floor), at["v"]), at["dst"])
	})
	leave()
}

// order takes the second operand of each instruction where the two are equal, so zeros keep their places and signs.
func order() {
	function("orderSIMD", "(low, high *float32, n int)")
	eachVector([]string{"low", "high"}, func(at map[string]Mem) {
		low, high := read(at["low"]), read(at["high"])
		VMOVUPS(binary(VMINPS, high, low), at["low"])
		VMOVUPS(binary(VMAXPS, low, high), at["high"])
	})
	leave()
}

func sum() {
	function("addSIMD", "(dst, a, b *float32, n int)")
	eachVector([]string{"dst", "a", "b"}, func(at map[string]Mem) { VMOVUPS(add(read(at["a"]), at["b"]), at["dst"]) })
	leave()
}

func addDifference() {
	function("addDifferenceSIMD", "(dst, a, b *float32, n int, weight float32)")
	weight := splat("weight")
	eachVector([]string{"dst", "a", "b"}, func(at map[string]Mem) {
		VMOVUPS(add(mul(sub(read(at["a"]), at["b"]), weight), at["dst"]), at["dst"])
	})
	leave()
}

// nonFiniteLanes relies on x − x being +0 for every finite x, and NaN otherwise.
func nonFiniteLanes() {
	function("nonFiniteLanesSIMD", "(x *float32, n int) uint32")
	seen := zero()
	eachVector([]string{"x"}, func(at map[string]Mem) {
		x := read(at["x"])
		VORPS(sub(x, x), seen, seen)
	})
	bits := GP32()
	VMOVMSKPS(compare(seen, unordered, seen), bits)
	Store(bits, ReturnIndex(0))
	leave()
}

func sgd() {
	function("sgdSIMD", "(w, grad *float32, n int, rate, decay float32)")
	rate, decay := splat("rate"), splat("decay")
	eachVector([]string{"w", "grad"}, func(at map[string]Mem) {
		w := read(at["w"])
		VMOVUPS(sub(w, mul(add(mul(w, decay), at["grad"]), rate)), at["w"])
	})
	leave()
}

func momentum() {
	function("momentumSIMD", "(w, grad, v *float32, n int, rate, decay, momentum float32)")
	rate, decay, momentum := splat("rate"), splat("decay"), splat("momentum")
	eachVector([]string{"w", "grad", "v"}, func(at map[string]Mem) {
		w := read(at["w"])
		v := add(mul(momentum, at["v"]), add(mul(w, decay), at["grad"]))
		VMOVUPS(v, at["v"])
		VMOVUPS(sub(w, mul(v, rate)), at["w"])
	})
	leave()
}

func adam() {
	function("adamSIMD", "(w, grad, m, v *float32, n int, rate, decay, gain1, gain2, correction, epsilon float32)")
	rate, decay, gain1, gain2 := splat("rate"), splat("decay"), splat("gain1"), splat("gain2")
	correction, epsilon := splat("correction"), splat("epsilon")
	eachVector([]string{"w", "grad", "m", "v"}, func(at map[string]Mem) {
		w := read(at["w"])
		m := read(at["m"])
		v := read(at["v"])
		d := add(mul(w, decay), at["grad"])
		m = add(m, mul(sub(d, m), gain1))
		v = add(v, mul(sub(mul(d, d), v), gain2))
		VMOVUPS(m, at["m"])
		VMOVUPS(v, at["v"])
		root := YMM()
		VSQRTPS(v, root)
		VMOVUPS(sub(w, binary(VDIVPS, mul(m, rate), add(mul(root, correction), epsilon))), at["w"])
	})
	leave()
}
