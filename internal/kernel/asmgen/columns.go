package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// eachColumnBlock loops over blocks of eight columns, given the first one's index.
// The last block is moved left to fit, so it may repeat some columns.
func eachColumnBlock(columns reg.Register, body func(c reg.Register)) {
	c, last := GP64(), GP64()
	XORQ(c, c)
	LEAQ(Mem{Base: columns, Disp: -8}, last)
	Label("block")
	CMPQ(c, last)
	CMOVQGT(last, c)
	body(c)
	ADDQ(U8(8), c)
	CMPQ(c, columns)
	JLT(LabelRef("block"))
}

// eachRow loops down the block that starts at column c, given the index of each row's first element.
func eachRow(c, columns reg.Register, body func(i reg.Register)) {
	i, left := GP64(), load("rows")
	MOVQ(c, i)
	Label("row")
	body(i)
	ADDQ(columns, i)
	DECQ(left)
	JNZ(LabelRef("row"))
}

func perColumn(name string, c reg.Register) reg.VecVirtual { return read(element(load(name), c)) }

func columnKernels() {
	columnSum()
	columnDot()
	affine()
	affine2()
}

func columnSum() {
	function("columnSumAVX2", "(dst, x *float32, rows, columns int)")
	x, columns := load("x"), load("columns")
	eachColumnBlock(columns, func(c reg.Register) {
		sum := zero()
		eachRow(c, columns, func(i reg.Register) { VADDPS(element(x, i), sum, sum) })
		VMOVUPS(sum, element(load("dst"), c))
	})
	leave()
}

func columnDot() {
	function("columnDotAVX2", "(dst, a, aMean, b, bMean *float32, rows, columns int)")
	a, b, columns := load("a"), load("b"), load("columns")
	eachColumnBlock(columns, func(c reg.Register) {
		sum, aMean, bMean := zero(), perColumn("aMean", c), perColumn("bMean", c)
		eachRow(c, columns, func(i reg.Register) {
			VADDPS(mul(sub(read(element(a, i)), aMean), sub(read(element(b, i)), bMean)), sum, sum)
		})
		VMOVUPS(sum, element(load("dst"), c))
	})
	leave()
}

func affine() {
	function("affineAVX2", "(dst, x, scale, shift *float32, rows, columns int)")
	dst, x, columns := load("dst"), load("x"), load("columns")
	eachColumnBlock(columns, func(c reg.Register) {
		scale, shift := perColumn("scale", c), perColumn("shift", c)
		eachRow(c, columns, func(i reg.Register) {
			VMOVUPS(add(mul(scale, element(x, i)), shift), element(dst, i))
		})
	})
	leave()
}

func affine2() {
	function("affine2AVX2", "(dst, a, aScale, b, bScale, shift *float32, rows, columns int)")
	dst, a, b, columns := load("dst"), load("a"), load("b"), load("columns")
	eachColumnBlock(columns, func(c reg.Register) {
		aScale, bScale, shift := perColumn("aScale", c), perColumn("bScale", c), perColumn("shift", c)
		eachRow(c, columns, func(i reg.Register) {
			VMOVUPS(add(add(mul(aScale, element(a, i)), mul(bScale, element(b, i))), shift), element(dst, i))
		})
	})
	leave()
}
