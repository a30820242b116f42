package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// eachColumnBlock loops over blocks of a vector's worth of columns, given the first one's index.
// The last block is moved left to fit, so it may repeat some columns.
func eachColumnBlock(columns reg.Register, body func(c reg.Register)) {
	c, last := GP64(), GP64()
	XORQ(c, c)
	LEAQ(Mem{Base: columns, Disp: -lanes}, last)
	Label(label("block"))
	CMPQ(c, last)
	CMOVQGT(last, c)
	body(c)
	ADDQ(U8(lanes), c)
	CMPQ(c, columns)
	JLT(LabelRef(label("block")))
}

// eachRow loops down the block that starts at column c, given the index of each row's first element.
func eachRow(c, columns reg.Register, body func(i reg.Register)) {
	i, left := GP64(), load("rows")
	MOVQ(c, i)
	Label(label("row"))
	body(i)
	ADDQ(columns, i)
	DECQ(left)
	JNZ(LabelRef(label("row")))
}

func perColumn(name string, c reg.Register) reg.VecVirtual { return read(element(load(name), c)) }

func columnKernels() {
	columnSum()
	columnDot()
	affine()
	affine2()
}

func columnSum() {
	inBothWidths("columnSumSIMD", "dst, x *float32, rows, columns int", func() {
		x, columns := load("x"), load("columns")
		eachColumnBlock(columns, func(c reg.Register) {
			sum := zero()
			eachRow(c, columns, func(i reg.Register) { VADDPS(element(x, i), sum, sum) })
			VMOVUPS(sum, element(load("dst"), c))
		})
	})
}

func columnDot() {
	inBothWidths("columnDotSIMD", "dst, a, aMean, b, bMean *float32, rows, columns int", func() {
		a, b, columns := load("a"), load("b"), load("columns")
		eachColumnBlock(columns, func(c reg.Register) {
			sum, aMean, bMean := zero(), perColumn("aMean", c), perColumn("bMean", c)
			eachRow(c, columns, func(i reg.Register) {
				VADDPS(mul(sub(read(element(a, i)), aMean), sub(read(element(b, i)), bMean)), sum, sum)
			})
			VMOVUPS(sum, element(load("dst"), c))
		})
	})
}

func affine() {
	inBothWidths("affineSIMD", "dst, x, scale, shift *float32, rows, columns int", func() {
		dst, x, columns := load("dst"), load("x"), load("columns")
		eachColumnBlock(columns, func(c reg.Register) {
			scale, shift := perColumn("scale", c), perColumn("shift", c)
			eachRow(c, columns, func(i reg.Register) {
				VMOVUPS(add(mul(scale, element(x, i)), shift), element(dst, i))
			})
		})
	})
}

func affine2() {
	inBothWidths("affine2SIMD", "dst, a, aScale, b, bScale, shift *float32, rows, columns int", func() {
		dst, a, b, columns := load("dst"), load("a"), load("b"), load("columns")
		eachColumnBlock(columns, func(c reg.Register) {
			aScale, bScale, shift := perColumn("aScale", c), perColumn("bScale", c), perColumn("shift", c)
			eachRow(c, columns, func(i reg.Register) {
				VMOVUPS(add(add(mul(aScale, element(a, i)), mul(bScale, element(b, i))), shift), element(dst, i))
			})
		})
	})
}
