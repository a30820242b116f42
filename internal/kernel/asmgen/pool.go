//go:build tools

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// eachWindow loops over pooling windows and, within one, over blocks of channels. The
// body gets the channel's index in the window's left pixel and in its right pixel.
// The pooled pointers move on by one pixel a window, and the unpooled ones by two.
func eachWindow(pooled, unpooled []reg.Register, body func(left, right reg.Register)) {
	channels := load("channels")
	Label(label("window"))
	eachColumnBlock(channels, func(left reg.Register) {
		right := GP64()
		LEAQ(Mem{Base: left, Index: channels, Scale: 1}, right)
		body(left, right)
	})
	for _, p := range pooled {
		LEAQ(element(p, channels), p)
	}
	for _, p := range unpooled {
		LEAQ(Mem{Base: p, Index: channels, Scale: 8}, p)
	}
	DECQ(slot("pixels"))
	JNZ(LabelRef(label("window")))
}

// corners returns a window's four inputs, in the order in which ties are settled.
func corners(top, bottom, left, right reg.Register) []Mem {
	return []Mem{element(top, left), element(top, right), element(bottom, left), element(bottom, right)}
}

func poolKernels() {
	pool()
	unpool()
}

func pool() {
	inBothWidths("poolSIMD", "dst, top, bottom *float32, pixels, channels int, floor float32", func() {
		dst := load("dst")
		top := load("top")
		bottom := load("bottom")
		floor := splat("floor")
		eachWindow([]reg.Register{dst}, []reg.Register{top, bottom}, func(left, right reg.Register) {
			best := floor
			for _, corner := range corners(top, bottom, left, right) {
				best = binary(VMAXPS, read(corner), best) // on a tie or NaN this keeps best, like the twin
			}
			VMOVUPS(best, element(dst, left))
		})
	})
}

// unpool offers the gradient to each corner in turn. A lane that one takes is zero for the rest, so the first wins.
func unpool() {
	const arguments = "dTop, dBottom, top, bottom, y, dy *float32, pixels, channels int, floor float32"
	inBothWidths("unpoolSIMD", arguments, func() {
		dTop, dBottom, top, bottom := load("dTop"), load("dBottom"), load("top"), load("bottom")
		y := load("y")
		dy := load("dy")
		floor := splat("floor")
		eachWindow([]reg.Register{y, dy}, []reg.Register{dTop, dBottom, top, bottom}, func(left, right reg.Register) {
			best := read(element(y, left))
			unclaimed, _ := divide(read(element(dy, left)), best, greater, floor)
			gradients := corners(dTop, dBottom, left, right)
			for i, corner := range corners(top, bottom, left, right) {
				var won reg.VecVirtual
				won, unclaimed = divide(unclaimed, best, equal, corner)
				VMOVUPS(won, gradients[i])
			}
		})
	})
}

// divide returns v in the lanes where a and b meet the predicate, and v in the others. The rest of each is zero.
func divide(v, a reg.VecVirtual, predicate U8, b Op) (where, elsewhere reg.VecVirtual) {
	if lanes == 8 {
		mask := compare(a, predicate, b)
		return and(mask, v), binary(VANDNPS, mask, v)
	}
	mask := K()
	where = ZMM()
	VCMPPS(predicate, b, a, mask)
	VMOVAPS_Z(v, mask, where)
	return where, binary(VPXORD, v, where)
}
