package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// constants holds vectors in read-only memory, by the bits of a lane. The routine has more of them than there are registers.
type constants map[uint32]Mem

func (c constants) bits(lane uint32) Mem {
	if _, declared := c[lane]; !declared {
		c[lane] = GLOBL(fmt.Sprintf("lanes%08x", lane), RODATA|NOPTR)
		for at := 0; at < 32; at += 8 {
			DATA(at, U64(uint64(lane)<<32|uint64(lane)))
		}
	}
	return c[lane]
}

func (c constants) float(lane float32) Mem { return c.bits(math.Float32bits(lane)) }

// pair is two vectors that get each instruction in turn. The transform is one long chain of dependent
// instructions, and with a single vector the processor would mostly wait.
type pair [2]reg.VecVirtual

func readPair(from Mem) pair { return pair{read(from), read(from.Offset(32))} }

// with applies an instruction to both vectors, with the same second operand.
func (p pair) with(instruction func(...Op), b Op) pair {
	return pair{binary(instruction, p[0], b), binary(instruction, p[1], b)}
}

func (p pair) zip(instruction func(...Op), q pair) pair {
	return pair{binary(instruction, p[0], q[0]), binary(instruction, p[1], q[1])}
}

func (p pair) unary(instruction func(...Op)) pair {
	result := pair{vector(), vector()}
	instruction(p[0], result[0])
	instruction(p[1], result[1])
	return result
}

func (p pair) addTo(dst Mem) {
	VMOVUPS(add(p[0], dst), dst)
	VMOVUPS(add(p[1], dst.Offset(32)), dst.Offset(32))
}

func (c constants) polynomial(x pair, coefficients ...float32) pair {
	sum := x.with(VMULPS, c.float(coefficients[0])).with(VADDPS, c.float(coefficients[1]))
	for _, next := range coefficients[2:] {
		sum = sum.zip(VMULPS, x).with(VADDPS, c.float(next))
	}
	return sum
}

// addGaussian makes two passes, so that each has a short chain. The first leaves the radii in place of their words.
func addGaussian() {
	function("addGaussianSIMD", "(dst *float32, random *byte, n int, deviation float32)")
	c := constants{}
	deviation := splat("deviation")
	n := load("n")
	i := GP64()
	dst := element(load("dst"), i)
	first := element(load("random"), i)
	second := first.Offset(64)
	eachBlock := func(name string, body func()) {
		XORQ(i, i)
		Label(name)
		body()
		ADDQ(U8(32), i)
		CMPQ(i, n)
		JLT(LabelRef(name))
	}
	eachBlock("radii", func() {
		a := readPair(first)
		radius := c.gaussianRadius(a, readPair(second)).with(VMULPS, deviation).zip(VXORPS, a.with(VPSLLD, U8(31)))
		VMOVUPS(radius[0], first)
		VMOVUPS(radius[1], first.Offset(32))
	})
	eachBlock("angles", func() {
		angle := readPair(second).with(VPSRAD, U8(8)).unary(VCVTDQ2PS)
		angle = angle.with(VADDPS, c.float(0.5)).with(VMULPS, c.float(math.Pi/(1<<24)))
		square := angle.zip(VMULPS, angle)
		cosine := c.polynomial(square, 1./479001600, -1./3628800, 1./40320, -1./720, 1./24, -1./2, 1)
		sine := c.polynomial(square, -1./39916800, 1./362880, -1./5040, 1./120, -1./6, 1).zip(VMULPS, angle)
		radius := readPair(first)
		radius.zip(VMULPS, cosine).addTo(dst)
		radius.zip(VMULPS, sine).addTo(dst.Offset(64))
	})
	leave()
}

func (c constants) gaussianRadius(a, b pair) pair {
	const rootHalf = 0x3f3504f3
	fraction := b.with(VANDPS, c.bits(0xff)).unary(VCVTDQ2PS).with(VADDPS, c.float(0.5)).with(VMULPS, c.float(1./256))
	scaled := a.with(VPSRLD, U8(1)).unary(VCVTDQ2PS).zip(VADDPS, fraction)
	shifted := scaled.with(VPSUBD, c.bits(rootHalf))
	exponent := shifted.with(VPSRAD, U8(23)).with(VPSUBD, c.bits(31)).unary(VCVTDQ2PS)
	m := shifted.with(VANDPS, c.bits(1<<23-1)).with(VPADDD, c.bits(rootHalf))
	x := m.with(VSUBPS, c.float(1)).zip(VDIVPS, m.with(VADDPS, c.float(1)))
	series := c.polynomial(x.zip(VMULPS, x), -4./9, -4./7, -4./5, -4./3, -4)
	return series.zip(VMULPS, x).zip(VADDPS, exponent.with(VMULPS, c.float(-2*math.Ln2))).unary(VSQRTPS)
}
