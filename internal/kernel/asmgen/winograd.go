//go:build tools

package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	points     = 6
	sliceBytes = 24
	// transformArguments are what all three transforms take.
	transformArguments = "dst, src *[6][]float32, dstGroups, srcGroups *int32, factors *float32, groups, first, width"
)

func winogradKernels() {
	inBothWidths("evaluateSIMD", transformArguments+", n int", func() { forEachLength(evaluate) })
	inBothWidths("combineSIMD", transformArguments+", n int", func() { forEachLength(combine) })
	inBothWidths("spreadSIMD", transformArguments+" int", spread)
}

// forEachLength emits a body for each value of the argument n.
func forEachLength(body func(n int)) {
	for n := 2; n < points-1; n++ {
		longer := label(fmt.Sprint("over", n, "x"))
		CMPQ(slot("n"), U8(n))
		JNE(LabelRef(longer))
		body(n)
		leave()
		Label(longer)
	}
	body(points - 1)
}

// splatFactors puts each of the first factors in all lanes of a register.
func splatFactors(count int) []reg.VecVirtual {
	table := load("factors")
	factors := make([]reg.VecVirtual, count)
	for i := range factors {
		factors[i] = vector()
		VBROADCASTSS(Mem{Base: table, Disp: 4 * i}, factors[i])
	}
	return factors
}

// lines loads the first pointers of an array of slices, and returns the places at index i from each.
func lines(name string, count int, i reg.Register) []Mem {
	table := load(name)
	places := make([]Mem, count)
	for line := range places {
		pointer := GP64()
		MOVQ(Mem{Base: table, Disp: sliceBytes * line}, pointer)
		places[line] = element(pointer, i)
	}
	return places
}

// nextGroup sets i to the index of the next group's first column, and moves the named table on.
func nextGroup(name string, i reg.Register) {
	MOVQ(slot(name), i)
	MOVLQSX(Mem{Base: i}, i)
	ADDQ(slot("first"), i)
	ADDQ(U8(4), slot(name))
}

// eachPlace loops over the groups, and over the vectors of each. The lines and
// their two indices take every general register, so the rest stays on the stack.
func eachPlace(outputs, inputs int, body func(dst, src []Mem)) {
	to, from := GP64(), GP64()
	dst := lines("dst", outputs, to)
	src := lines("src", inputs, from)
	end := slot("factors") // which has been read
	group := label(fmt.Sprintf("group%dof%dx", outputs, inputs))
	place := label(fmt.Sprintf("place%dof%dx", outputs, inputs))
	Label(group)
	nextGroup("srcGroups", from)
	MOVQ(slot("width"), to)
	ADDQ(from, to)
	MOVQ(to, end)
	nextGroup("dstGroups", to)
	Label(place)
	body(dst, src)
	ADDQ(U8(lanes), to)
	ADDQ(U8(lanes), from)
	CMPQ(from, end)
	JLT(LabelRef(place))
	DECQ(slot("groups"))
	JNZ(LabelRef(group))
}

// writePair stores the values at the points q and −q.
func writePair(dst []Mem, pair int, even, odd reg.VecVirtual) {
	VMOVUPS(add(even, odd), dst[1+2*pair])
	VMOVUPS(sub(even, odd), dst[2+2*pair])
}

func evaluate(n int) {
	powers := splatFactors(8)
	eachPlace(points, n, func(dst, src []Mem) {
		x := make([]reg.VecVirtual, n)
		for j := range x {
			x[j] = read(src[j])
		}
		VMOVUPS(x[0], dst[0])
		VMOVUPS(x[n-1], dst[5])
		for pair := range 2 {
			q := powers[4*pair:]
			sums := [2]reg.VecVirtual{x[0], mul(q[0], x[1])}
			for j := 2; j < n; j++ {
				sums[j%2] = add(sums[j%2], mul(q[j-1], x[j]))
			}
			writePair(dst, pair, sums[0], sums[1])
		}
	})
}

func combine(n int) {
	powers := splatFactors(8)
	eachPlace(n, points, func(dst, src []Mem) {
		sumAndDifference := func(pair int) [2]reg.VecVirtual {
			plus, minus := read(src[1+2*pair]), read(src[2+2*pair])
			return [2]reg.VecVirtual{add(plus, minus), sub(plus, minus)}
		}
		lows := sumAndDifference(0)
		highs := sumAndDifference(1)
		VMOVUPS(add(add(lows[0], highs[0]), src[0]), dst[0])
		for j := 1; j < n; j++ {
			y := add(mul(powers[j-1], lows[j%2]), mul(powers[4+j-1], highs[j%2]))
			if j == n-1 {
				y = add(y, src[5])
			}
			VMOVUPS(y, dst[j])
		}
	})
}

// spread is done with the even inputs before it reads the odd ones, so that sixteen registers are enough.
func spread() {
	c := splatFactors(9)
	eachPlace(points, points, func(dst, src []Mem) {
		d2, d4 := read(src[2]), read(src[4])
		first := add(add(mul(c[8], d2), d4), src[0])
		VMOVUPS(first, dst[0])
		var evens [2]reg.VecVirtual
		for pair := range evens {
			evens[pair] = add(mul(c[4*pair+1], d2), mul(c[4*pair+3], d4))
		}
		d1, d3 := read(src[1]), read(src[3])
		VMOVUPS(add(add(mul(c[8], d3), d1), src[5]), dst[5])
		for pair, even := range evens {
			writePair(dst, pair, even, add(mul(c[4*pair], d1), mul(c[4*pair+2], d3)))
		}
	})
}
