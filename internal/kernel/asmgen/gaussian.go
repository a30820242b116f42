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

func (c constants) polynomial(x reg.VecVirtual, coefficients ...float32) reg.VecVirtual {
	sum := read(c.float(coefficients[0]))
	for _, next := range coefficients[1:] {
		sum = add(mul(sum, x), c.float(next))
	}
	return sum
}

// unary emits an instruction and returns the new register that holds its result.
func unary(instruction func(...Op), a reg.VecVirtual) reg.VecVirtual {
	v := vector()
	instruction(a, v)
	return v
}

func toFloat(integers reg.VecVirtual) reg.VecVirtual { return unary(VCVTDQ2PS, integers) }

func addGaussian() {
	function("addGaussianSIMD", "(dst *float32, random *byte, n int, deviation float32)")
	c := constants{}
	deviation := splat("deviation")
	n := load("n")
	i := GP64()
	dst := element(load("dst"), i)
	random := element(load("random"), i)
	XORQ(i, i)
	Label("block")
	a := read(random)
	b := read(random.Offset(32))
	radius := binary(VXORPS, mul(c.gaussianRadius(a, b), deviation), binary(VPSLLD, a, U8(31)))
	angle := mul(add(toFloat(binary(VPSRAD, b, U8(8))), c.float(0.5)), c.float(math.Pi/(1<<24)))
	square := mul(angle, angle)
	cosine := c.polynomial(square, 1./479001600, -1./3628800, 1./40320, -1./720, 1./24, -1./2, 1)
	sine := mul(c.polynomial(square, -1./39916800, 1./362880, -1./5040, 1./120, -1./6, 1), angle)
	VMOVUPS(add(mul(radius, cosine), dst), dst)
	VMOVUPS(add(mul(radius, sine), dst.Offset(32)), dst.Offset(32))
	ADDQ(U8(16), i)
	CMPQ(i, n)
	JLT(LabelRef("block"))
	leave()
}

func (c constants) gaussianRadius(a, b reg.VecVirtual) reg.VecVirtual {
	const rootHalf = 0x3f3504f3
	fraction := mul(add(toFloat(and(b, c.bits(0xff))), c.float(0.5)), c.float(1./256))
	scaled := add(toFloat(binary(VPSRLD, a, U8(1))), fraction)
	shifted := binary(VPSUBD, scaled, c.bits(rootHalf))
	exponent := toFloat(binary(VPSUBD, binary(VPSRAD, shifted, U8(23)), c.bits(31)))
	m := binary(VPADDD, and(shifted, c.bits(1<<23-1)), c.bits(rootHalf))
	x := binary(VDIVPS, sub(m, c.float(1)), add(m, c.float(1)))
	series := c.polynomial(mul(x, x), -4./9, -4./7, -4./5, -4./3, -4)
	return unary(VSQRTPS, add(mul(series, x), mul(exponent, c.float(-2*math.Ln2))))
}
