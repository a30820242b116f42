//go:build tools

package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func products() {
	for _, t := range []tile{
		{rows: 8, vectors: 2, lanes: 16, masked: true},
		{rows: 8, vectors: 1, lanes: 16, masked: true},
		{rows: 6, vectors: 2, lanes: 8},
		{rows: 4, vectors: 2, lanes: 8},
		{rows: 8, vectors: 1, lanes: 8, masked: true},
		{rows: 8, vectors: 1, lanes: 8, masked: true, even: true},
		{rows: 6, vectors: 2, lanes: 8, even: true},
	} {
		t.generate()
	}
}

// tile is a block of the result that stays in registers while all its terms are added.
type tile struct {
	rows, vectors, lanes int
	masked               bool // whether the last vector of a row may be partial
	even                 bool // whether the terms are next to each other in a, and evenly spaced in b, so that no table is read for them

	mask reg.Register
	sums [][]reg.VecVirtual
}

// generate emits the routine, which computes count tiles, one under the other.
func (t *tile) generate() {
	name := "product"
	if t.even {
		name = "evenProduct"
	}
	function(fmt.Sprintf("%s%dx%d", name, t.rows, t.vectors*t.lanes),
		"(c, a, b, bias *float32, cRows, aRows, aCols, bRows *int32, count, terms, from int, mask *int32)")
	t.loadMask()
	t.sums = make([][]reg.VecVirtual, t.rows)
	for m := range t.sums {
		t.sums[m] = t.registers()
	}
	// The inner loop needs nearly every general register, so the outer one counts on the stack.
	Label("tile")
	t.start()
	t.accumulate()
	t.eachResult(t.store)
	ADDQ(U8(4*t.rows), slot("cRows"))
	ADDQ(U8(4*t.rows), slot("aRows"))
	DECQ(slot("count"))
	JNZ(LabelRef("tile"))
	leave()
}

func (t *tile) register() reg.VecVirtual {
	if t.lanes == 16 {
		return ZMM()
	}
	return YMM()
}

// registers returns new registers for one row of the tile.
func (t *tile) registers() []reg.VecVirtual {
	row := make([]reg.VecVirtual, t.vectors)
	for v := range row {
		row[v] = t.register()
	}
	return row
}

func (t *tile) loadMask() {
	switch {
	case !t.masked:
	case t.lanes == 16:
		t.mask = K()
		KMOVW(Mem{Base: load("mask")}, t.mask)
	default:
		t.mask = read(Mem{Base: load("mask")})
	}
}

// load reads a row. The mask keeps it from touching memory past a partial vector.
func (t *tile) load(row []reg.VecVirtual, from Mem) {
	for v, r := range row {
		at := from.Offset(4 * t.lanes * v)
		switch {
		case !t.masked || v < t.vectors-1:
			VMOVUPS(at, r)
		case t.lanes == 16:
			VMOVUPS_Z(at, t.mask, r)
		default:
			VMASKMOVPS(at, t.mask, r)
		}
	}
}

// store writes a row, under the same mask.
func (t *tile) store(row []reg.VecVirtual, to Mem) {
	for v, r := range row {
		at := to.Offset(4 * t.lanes * v)
		switch {
		case !t.masked || v < t.vectors-1:
			VMOVUPS(r, at)
		case t.lanes == 16:
			VMOVUPS(r, t.mask, at)
		default:
			VMASKMOVPS(r, t.mask, at)
		}
	}
}

// eachResult visits every row of sums with its place in c.
func (t *tile) eachResult(visit func([]reg.VecVirtual, Mem)) {
	c := load("c")
	table := load("cRows")
	offset := GP64()
	for m, row := range t.sums {
		MOVLQSX(Mem{Base: table, Disp: 4 * m}, offset)
		visit(row, element(c, offset))
	}
}

// start sets the sums to zero (from = 0), the bias (1) or the result so far (2).
func (t *tile) start() {
	CMPQ(slot("from"), U8(1))
	JEQ(LabelRef("bias"))
	JGT(LabelRef("result"))
	for _, row := range t.sums {
		for _, sum := range row {
			if t.lanes == 16 {
				VPXORD(sum, sum, sum)
			} else {
				VXORPS(sum, sum, sum)
			}
		}
	}
	JMP(LabelRef("started"))

	Label("bias")
	t.load(t.sums[0], Mem{Base: load("bias")})
	for _, row := range t.sums[1:] {
		for v, sum := range row {
			VMOVAPS(t.sums[0][v], sum)
		}
	}
	JMP(LabelRef("started"))

	Label("result")
	t.eachResult(t.load)
	Label("started")
}

// accumulate adds the terms in order. Each loads one row of b, and multiplies it by one value of a for each row.
func (t *tile) accumulate() {
	a, table := load("a"), load("aRows")
	rows := make([]reg.Register, t.rows)
	for m := range rows {
		rows[m] = GP64()
		MOVLQSX(Mem{Base: table, Disp: 4 * m}, rows[m])
		LEAQ(element(a, rows[m]), rows[m])
	}
	if t.even {
		t.evenTerms(rows)
		return
	}
	b := load("b")
	aCols := load("aCols")
	bRows := load("bRows")
	k := load("terms")
	offset := GP64()
	// k climbs from −terms to 0, so that its increment is also the loop's test.
	LEAQ(element(aCols, k), aCols)
	LEAQ(element(bRows, k), bRows)
	NEGQ(k)

	Label("term")
	factors := t.registers()
	MOVLQSX(element(bRows, k), offset)
	t.load(factors, element(b, offset))
	MOVLQSX(element(aCols, k), offset)
	t.addTerm(factors, rows, offset)
	INCQ(k)
	JNZ(LabelRef("term"))
}

// evenTerms is the loop over the terms where aCols is 0, 1, 2 and so on, and bRows is a multiple of that.
func (t *tile) evenTerms(rows []reg.Register) {
	b := load("b")
	step := load("bRows")
	MOVLQSX(Mem{Base: step, Disp: 4}, step)
	SHLQ(U8(2), step)
	k := load("terms")
	for _, row := range rows {
		LEAQ(element(row, k), row)
	}
	NEGQ(k)

	Label("term")
	factors := t.registers()
	t.load(factors, Mem{Base: b})
	t.addTerm(factors, rows, k)
	ADDQ(step, b)
	INCQ(k)
	JNZ(LabelRef("term"))
}

func (t *tile) addTerm(factors []reg.VecVirtual, rows []reg.Register, column reg.Register) {
	for m, row := range t.sums {
		scalar := t.register()
		VBROADCASTSS(element(rows[m], column), scalar)
		for v, sum := range row {
			VFMADD231PS(factors[v], scalar, sum)
		}
	}
}

// spin keeps twelve sums going, which is more than any processor needs to hide a multiply-add's latency.
func spin() {
	inBothWidths("spinSIMD", "rounds int", func() {
		rounds := load("rounds")
		factor := zero()
		var sums [12]reg.VecVirtual
		for i := range sums {
			sums[i] = zero()
		}
		Label(label("round"))
		for _, sum := range sums {
			VFMADD231PS(factor, factor, sum)
		}
		DECQ(rounds)
		JNZ(LabelRef(label("round")))
	})
}
