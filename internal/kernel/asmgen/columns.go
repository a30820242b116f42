//go:build tools

package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// eachColumnBlock loops over blocks of a vector's worth of columns, given the first one's index.
// The last block is moved left to fit, so it may repeat some columns.
func eachColumnBlock(columns reg.Register, body func(c reg.Register)) {
	c := GP64()
	XORQ(c, c)
	blocksFrom(c, columns, body)
}

// blocksFrom is eachColumnBlock from the column in c on.
func blocksFrom(c, columns reg.Register, body func(c reg.Register)) {
	last := GP64()
	LEAQ(Mem{Base: columns, Disp: -lanes}, last)
	Label(label("block"))
	CMPQ(c, last)
	CMOVQGT(last, c)
	body(c)
	ADDQ(U8(lanes), c)
	CMPQ(c, columns)
	JLT(LabelRef(label("block")))
}

// locator finds one vector of a block in an array, given the index of the block's first element.
type locator func(base, i reg.Register) Mem

// column emits what precedes the rows for one vector of columns, and returns what emits the rest.
type column func(c reg.Register, at locator) (row func(i reg.Register), end func())

// eachColumn walks down all columns. AVX2 takes several vectors side by side where it can, which
// uses whole cache lines and keeps the adder from waiting on one sum.
func eachColumn(columns reg.Register, vector column) {
	walk := func(c reg.Register, vectors int) {
		rows := make([]func(reg.Register), vectors)
		ends := make([]func(), vectors)
		for v := range vectors {
			at := func(base, i reg.Register) Mem { return element(base, i).Offset(4 * lanes * v) }
			rows[v], ends[v] = vector(c, at)
		}
		eachRow(fmt.Sprint(vectors), c, columns, func(i reg.Register) {
			for _, row := range rows {
				row(i)
			}
		})
		for _, end := range ends {
			end()
		}
	}
	c := GP64()
	XORQ(c, c)
	if lanes == 8 {
		for _, vectors := range []int{4, 2} {
			again := fmt.Sprint("group", vectors)
			narrower := fmt.Sprint("under", vectors)
			end := GP64()
			Label(again)
			LEAQ(Mem{Base: c, Disp: vectors * lanes}, end)
			CMPQ(end, columns)
			JGT(LabelRef(narrower))
			walk(c, vectors)
			ADDQ(U8(vectors*lanes), c)
			JMP(LabelRef(again))
			Label(narrower)
		}
		CMPQ(c, columns)
		JEQ(LabelRef("done"))
	}
	blocksFrom(c, columns, func(c reg.Register) { walk(c, 1) })
	if lanes == 8 {
		Label("done")
	}
}

// eachRow loops down the block that starts at column c, given the index of each row's first element.
func eachRow(name string, c, columns reg.Register, body func(i reg.Register)) {
	i := GP64()
	left := load("rows")
	top := label("row" + name + "x")
	MOVQ(c, i)
	Label(top)
	body(i)
	ADDQ(columns, i)
	DECQ(left)
	JNZ(LabelRef(top))
}

func columnKernels() {
	columnSum()
	columnDot()
	affine()
	affine2()
}

func columnSum() {
	inBothWidths("columnSumSIMD", "dst, x *float32, rows, columns int", func() {
		dst, x := load("dst"), load("x")
		eachColumn(load("columns"), func(c reg.Register, at locator) (func(reg.Register), func()) {
			sum := zero()
			return func(i reg.Register) { VADDPS(at(x, i), sum, sum) }, func() { VMOVUPS(sum, at(dst, c)) }
		})
	})
}

func columnDot() {
	inBothWidths("columnDotSIMD", "dst, a, aMean, b, bMean *float32, rows, columns int", func() {
		dst, a, b := load("dst"), load("a"), load("b")
		eachColumn(load("columns"), func(c reg.Register, at locator) (func(reg.Register), func()) {
			sum := zero()
			aMean := read(at(load("aMean"), c))
			bMean := read(at(load("bMean"), c))
			return func(i reg.Register) {
				VADDPS(mul(sub(read(at(a, i)), aMean), sub(read(at(b, i)), bMean)), sum, sum)
			}, func() { VMOVUPS(sum, at(dst, c)) }
		})
	})
}

func affine() {
	inBothWidths("affineSIMD", "dst, x, scale, shift *float32, rows, columns int", func() {
		dst, x := load("dst"), load("x")
		eachColumn(load("columns"), func(c reg.Register, at locator) (func(reg.Register), func()) {
			scale := read(at(load("scale"), c))
			shift := read(at(load("shift"), c))
			return func(i reg.Register) { VMOVUPS(add(mul(scale, at(x, i)), shift), at(dst, i)) }, func() {}
		})
	})
}

func affine2() {
	inBothWidths("affine2SIMD", "dst, a, aScale, b, bScale, shift *float32, rows, columns int", func() {
		dst, a, b := load("dst"), load("a"), load("b")
		eachColumn(load("columns"), func(c reg.Register, at locator) (func(reg.Register), func()) {
			aScale := read(at(load("aScale"), c))
			bScale := read(at(load("bScale"), c))
			shift := read(at(load("shift"), c))
			return func(i reg.Register) {
				VMOVUPS(add(add(mul(aScale, at(a, i)), mul(bScale, at(b, i))), shift), at(dst, i))
			}, func() {}
		})
	})
}
