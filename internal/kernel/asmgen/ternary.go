//go:build tools

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func codingKernels() {
	ConstraintExpr("amd64,!purego")
	c := constants{}
	c.grade()
	addByGrade()
	c.translate()
	c.flipSigns()
	c.advanceHistories()
	squaredDistances()
	c.ransEncode()
	c.ransDecode()
	Generate()
}

// eachBlockOf loops over n elements, a positive multiple of size. The body gets the index of the first of them.
func eachBlockOf(size U8, body func(i reg.Register)) {
	n := load("n")
	i := GP64()
	XORQ(i, i)
	Label("block")
	body(i)
	ADDQ(size, i)
	CMPQ(i, n)
	JLT(LabelRef("block"))
}

// byteAt addresses the byte at base[i].
func byteAt(base, i reg.Register) Mem { return Mem{Base: base, Index: i, Scale: 1} }

// unary emits an instruction of one operand, and returns the new register that holds its result.
func unary(instruction func(...Op), a Op) reg.VecVirtual {
	v := YMM()
	instruction(a, v)
	return v
}

// inBothHalves loads sixteen bytes into each half of a register, as a table for VPSHUFB.
func inBothHalves(from Mem) reg.VecVirtual {
	v := YMM()
	VBROADCASTI128(from, v)
	return v
}

// exceeds returns a mask with all bits set in the lanes where a > b, as signed whole numbers.
func exceeds(a reg.VecVirtual, b Op) reg.VecVirtual { return binary(VPCMPGTD, a, b) }

// choose returns a in the lanes of the mask, and b in the others.
func choose(mask reg.VecVirtual, a Op, b reg.VecVirtual) reg.VecVirtual {
	v := YMM()
	VBLENDVPS(mask, a, b, v)
	return v
}

// grade takes the greatest magnitudes that are zero and a unit, as AVX2 compares only for "greater".
func (c constants) grade() {
	function("gradeSIMD", "(dst *uint8, a, b *float32, n int, lastZero, lastUnit uint32)")
	dst, a, b := load("dst"), load("a"), load("b")
	lastZero, lastUnit := splat("lastZero"), splat("lastUnit")
	// Packing works within each half of a register, which leaves the groups of four bytes in this order.
	places := GLOBL("packedOrder", RODATA|NOPTR)
	for k, place := range []U32{0, 4, 1, 5, 2, 6, 3, 7} {
		DATA(4*k, place)
	}
	order := read(places)
	eachBlockOf(32, func(i reg.Register) {
		eight := func(k int) reg.VecVirtual {
			d := sub(read(element(a, i).Offset(32*k)), element(b, i).Offset(32*k))
			magnitude := and(d, c.bits(1<<31-1))
			unit := binary(VORPS, binary(VPSRLD, d, U8(31)), c.bits(2))
			return choose(exceeds(magnitude, lastUnit), c.bits(1), and(unit, exceeds(magnitude, lastZero)))
		}
		packed := binary(VPACKUSWB, binary(VPACKUSDW, eight(0), eight(1)), binary(VPACKUSDW, eight(2), eight(3)))
		VMOVDQU(binary(VPERMD, order, packed), byteAt(dst, i))
	})
	leave()
}

func addByGrade() {
	function("addByGradeSIMD", "(dst *float32, grades *uint8, n int, amounts *float32)")
	dst, grades := load("dst"), load("grades")
	amounts := inBothHalves(Mem{Base: load("amounts")})
	eachBlockOf(8, func(i reg.Register) {
		amount := binary(VPERMILPS, amounts, unary(VPMOVZXBD, byteAt(grades, i)))
		VMOVUPS(add(read(element(dst, i)), amount), element(dst, i))
	})
	leave()
}

// translate looks each byte up in the table's eight rows of sixteen. A shuffle gives zero for a negative index, so
// only the byte's own row and those before it count. Each is held as its XOR with the one before, so those cancel.
func (c constants) translate() {
	function("translateSIMD", "(dst, src *uint8, n int, table *uint8)")
	dst, src := load("dst"), load("src")
	table := Mem{Base: load("table")}
	rows := []reg.VecVirtual{inBothHalves(table)}
	for at := 16; at < 128; at += 16 {
		rows = append(rows, binary(VXORPS, inBothHalves(table.Offset(at)), inBothHalves(table.Offset(at-16))))
	}
	sixteen := c.bytes(16)
	eachBlockOf(32, func(i reg.Register) {
		index := and(read(byteAt(src, i)), c.bits(0x7f7f7f7f))
		found := binary(VPSHUFB, rows[0], index)
		for _, row := range rows[1:] {
			index = binary(VPSUBB, index, sixteen)
			found = binary(VXORPS, found, binary(VPSHUFB, row, index))
		}
		VMOVDQU(found, byteAt(dst, i))
	})
	leave()
}

func squaredDistances() {
	function("squaredDistancesSIMD", "(sums *float64, x, a, b *float32, n int)")
	x, a, b := load("x"), load("a"), load("b")
	var sums [6]reg.VecVirtual // two for each distance
	for k := range sums {
		sums[k] = zero()
	}
	eachBlockOf(8, func(i reg.Register) {
		own := read(element(x, i))
		for k, d := range []reg.VecVirtual{sub(own, element(a, i)), sub(own, element(b, i)), own} {
			upper := XMM()
			VEXTRACTF128(U8(1), d, upper)
			for half, four := range []Op{d.AsX(), upper} {
				wide := unary(VCVTPS2PD, four)
				VFMADD231PD(wide, wide, sums[2*k+half])
			}
		}
	})
	dst := Mem{Base: load("sums")}
	for k, sum := range sums {
		VMOVUPD(sum, dst.Offset(32*k))
	}
	leave()
}
