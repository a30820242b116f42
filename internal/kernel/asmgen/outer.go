//go:build tools

package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A panel has from minPanel to maxPanel vectors. Package kernel has the same numbers.
const (
	minPanel = 7
	maxPanel = 14
)

func outerKernels() {
	nonZero()
	const arguments = "c, a, panel *float32, masks *uint32, " +
		"rows, aStep, bStep, cStep, columns, mode int, minusRate, decay float32"
	inBothWidths("outerSIMD", arguments, func() {
		for vectors := minPanel; vectors <= maxPanel; vectors++ {
			wider := label(fmt.Sprint("wider", vectors, "x"))
			CMPQ(slot("columns"), U32(uint32(vectors*lanes)))
			JGT(LabelRef(wider))
			newPanelRow(vectors).generate()
			leave()
			Label(wider)
		}
	})
}

// nonZero goes through the terms from the last, and shifts each one's bit in from the right.
func nonZero() {
	function("nonZeroSIMD", "(masks *uint32, a *float32, rows, terms int)")
	masks, a, rows := load("masks"), load("a"), load("rows")
	none := zero()
	eachColumnBlock(rows, func(m reg.Register) {
		bits := zero()
		i := load("terms")
		DECQ(i)
		IMULQ(rows, i)
		ADDQ(m, i)
		Label("term")
		VPADDD(bits, bits, bits)
		VPSUBD(compare(none, unequal, element(a, i)), bits, bits) // true is −1
		SUBQ(rows, i)
		JGE(LabelRef("term"))
		VMOVUPS(bits, element(masks, m))
	})
	leave()
}

// panelRow is one row of a panel of the result, which stays in registers while its terms are added.
type panelRow struct {
	sums []reg.VecVirtual
	c    reg.Register
	last reg.Register // the column of the last vector, which is moved left to end with the panel
}

func newPanelRow(vectors int) panelRow {
	p := panelRow{c: load("c"), last: load("columns")}
	SUBQ(U8(uint8(lanes)), p.last)
	for range vectors {
		p.sums = append(p.sums, vector())
	}
	return p
}

func (p panelRow) label(name string) string { return label(fmt.Sprint(name, len(p.sums), "x")) }

// result returns the place of a vector in c.
func (p panelRow) result(v int) Mem {
	if v == len(p.sums)-1 {
		return element(p.c, p.last)
	}
	return Mem{Base: p.c, Disp: 4 * lanes * v}
}

// generate emits the loop over the rows. The mode says whether to store (0), add (1), descend (2) or also decay (3).
func (p panelRow) generate() {
	a, masks, rows, cStep := load("a"), load("masks"), load("rows"), load("cStep")
	aStep, bStep, panel, mode := load("aStep"), load("bStep"), load("panel"), load("mode")
	SHLQ(U8(2), bStep)
	SHLQ(U8(2), cStep)
	Label(p.label("row"))
	// Rows are too far apart for the processor to foresee, so this asks for the fourth from here.
	for at := 0; at < 4*lanes*len(p.sums)+32; at += 64 {
		PREFETCHT0(Mem{Base: p.c, Index: cStep, Scale: 4, Disp: at})
	}
	p.start(mode)
	p.accumulate(a, aStep, panel, bStep, masks)
	CMPQ(mode, U8(2))
	JLT(LabelRef(p.label("store")))
	JEQ(LabelRef(p.label("descend")))
	p.addDecay()
	Label(p.label("descend"))
	p.descend()
	// The last two vectors may overlap. They then agree, as nothing is stored until all has been read.
	Label(p.label("store"))
	for v, sum := range p.sums {
		VMOVUPS(sum, p.result(v))
	}
	ADDQ(cStep, p.c)
	ADDQ(U8(4), a)
	ADDQ(U8(4), masks)
	DECQ(rows)
	JNZ(LabelRef(p.label("row")))
}

// setZero needs no more of AVX-512 than its foundation.
func setZero(v reg.VecVirtual) {
	if lanes == 16 {
		VPXORD(v, v, v)
		return
	}
	VXORPS(v, v, v)
}

func (p panelRow) start(mode reg.Register) {
	for _, sum := range p.sums {
		setZero(sum)
	}
	CMPQ(mode, U8(1))
	JNE(LabelRef(p.label("started")))
	for v, sum := range p.sums {
		VMOVUPS(p.result(v), sum)
	}
	Label(p.label("started"))
}

// accumulate adds the terms whose bits are set in the row's mask, from the lowest.
func (p panelRow) accumulate(a, aStep, panel, bStep, masks reg.Register) {
	mask, k, row := GP64(), GP64(), GP64()
	MOVL(Mem{Base: masks}, mask.As32())
	TESTQ(mask, mask)
	JZ(LabelRef(p.label("summed")))
	Label(p.label("term"))
	TZCNTQ(mask, k) // a processor without it takes it for BSF, which gives the same here
	MOVQ(k, row)
	IMULQ(bStep, row)
	ADDQ(panel, row)
	IMULQ(aStep, k)
	scalar := vector()
	VBROADCASTSS(element(a, k), scalar)
	for v, sum := range p.sums {
		VFMADD231PS(Mem{Base: row, Disp: 4 * lanes * v}, scalar, sum)
	}
	LEAQ(Mem{Base: mask, Disp: -1}, k)
	ANDQ(k, mask) // clears the lowest bit
	JNZ(LabelRef(p.label("term")))
	Label(p.label("summed"))
}

// addDecay turns each sum g into g + decay·w.
func (p panelRow) addDecay() {
	decay := splat("decay")
	for v, sum := range p.sums {
		VADDPS(mul(decay, p.result(v)), sum, sum)
	}
}

// descend turns each sum g into w − rate·g, as w + (−rate)·g, which has the same bits and needs no register for w.
func (p panelRow) descend() {
	factor := splat("minusRate")
	for v, sum := range p.sums {
		VMULPS(factor, sum, sum)
		VADDPS(p.result(v), sum, sum)
	}
}
