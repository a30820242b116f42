//go:build tools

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

// group is four vectors that get each instruction in turn. The transform is one long chain of dependent
// instructions, and with fewer vectors the processor would mostly wait.
type group [4]reg.VecVirtual

func readGroup(from Mem) (g group) {
	for i := range g {
		g[i] = read(from.Offset(32 * i))
	}
	return g
}

func (g group) write(to Mem) {
	for i, v := range g {
		VMOVUPS(v, to.Offset(32*i))
	}
}

// with applies an instruction to every vector, with the same second operand.
func (g group) with(instruction func(...Op), b Mem) group {
	operand := read(b)
	for i, v := range g {
		g[i] = binary(instruction, v, operand)
	}
	return g
}

func (g group) shift(instruction func(...Op), bits U8) group {
	for i, v := range g {
		g[i] = binary(instruction, v, bits)
	}
	return g
}

func (g group) zip(instruction func(...Op), h group) group {
	for i, v := range g {
		g[i] = binary(instruction, v, h[i])
	}
	return g
}

// zipAt is zip with a group in memory.
func (g group) zipAt(instruction func(...Op), at Mem) group {
	for i, v := range g {
		g[i] = binary(instruction, v, at.Offset(32*i))
	}
	return g
}

func (g group) unary(instruction func(...Op)) group {
	for i, v := range g {
		g[i] = vector()
		instruction(v, g[i])
	}
	return g
}

// polynomials evaluates several of one degree at x, side by side.
func (c constants) polynomials(x group, coefficients ...[]float32) []group {
	sums := make([]group, len(coefficients))
	for p, each := range coefficients {
		sums[p] = x.with(VMULPS, c.float(each[0])).with(VADDPS, c.float(each[1]))
	}
	for power := 2; power < len(coefficients[0]); power++ {
		for p := range sums {
			sums[p] = sums[p].zip(VMULPS, x)
		}
		for p, each := range coefficients {
			sums[p] = sums[p].with(VADDPS, c.float(each[power]))
		}
	}
	return sums
}

// maxGaussians is the most values that one call makes. Package kernel has the same number.
const maxGaussians = 1024

// addGaussian makes three passes, so that each has a short chain, and the division and the root have other work beside
// them. The first leaves the signed deviation in place of a block's first words, and the angle in place of the others.
func addGaussian() {
	TEXT("addGaussianSIMD", 0, "func(dst *float32, random *byte, n int, deviation float32)")
	Pragma("noescape")
	c := constants{}
	n := load("n")
	i := GP64()
	spare := GP64()
	LEAQ(AllocLocal(4*maxGaussians+32).Offset(31), spare)
	ANDQ(I8(-32), spare) // aligned with the vectors
	dst := element(load("dst"), i)
	first := element(load("random"), i)
	second := first.Offset(128)
	ratios := element(spare, i)
	exponents := ratios.Offset(128)
	eachBlock := func(name string, body func()) {
		XORQ(i, i)
		Label(name)
		body()
		ADDQ(U8(64), i)
		CMPQ(i, n)
		JLT(LabelRef(name))
	}
	eachBlock("ratios", func() {
		c.splitUniform(exponents, ratios, first, second)
		angle := readGroup(second).shift(VPSRAD, 8).unary(VCVTDQ2PS)
		angle.with(VADDPS, c.float(0.5)).with(VMULPS, c.float(math.Pi/(1<<24))).write(second)
		deviation := splat("deviation")
		readGroup(first).shift(VPSLLD, 31).zip(VXORPS, group{deviation, deviation, deviation, deviation}).write(first)
	})
	squares := ratios // of the radii
	eachBlock("squares", func() {
		x := readGroup(ratios)
		series := c.polynomials(x.zip(VMULPS, x), []float32{-0.824059572, -1.33311197, -4})[0]
		series.zip(VMULPS, x).zipAt(VADDPS, exponents).write(squares)
	})
	eachBlock("values", func() {
		readGroup(squares).unary(VSQRTPS).zipAt(VMULPS, first).write(first)
		angle := readGroup(second)
		both := c.polynomials(angle.zip(VMULPS, angle),
			[]float32{2.31943553e-05, -0.00138559259, 0.0416639893, -0.499999323, 1},
			[]float32{2.60005218e-06, -0.00019806614, 0.00833301728, -0.166666571, 1})
		cosine := both[0]
		sine := both[1].zipAt(VMULPS, second)
		cosine.zipAt(VMULPS, first).zipAt(VADDPS, dst).write(dst)
		sine.zipAt(VMULPS, first).zipAt(VADDPS, dst.Offset(128)).write(dst.Offset(128))
	})
	leave()
}

// splitUniform is the twin's gaussianRadius up to its x. It also stores what the exponent adds to the square.
func (c constants) splitUniform(exponents, ratios, first, second Mem) {
	const rootHalf = 0x3f3504f3
	// The last place of 2¹⁵ is worth 1/256, so this is (low byte + 0.5)/256 without a conversion.
	fraction := readGroup(second).with(VANDPS, c.bits(0xff)).with(VORPS, c.float(1<<15))
	fraction = fraction.with(VSUBPS, c.float(1<<15-1./512))
	scaled := readGroup(first).shift(VPSRLD, 1).unary(VCVTDQ2PS).zip(VADDPS, fraction)
	shifted := scaled.with(VPSUBD, c.bits(rootHalf+31<<23))
	m := shifted.with(VANDPS, c.bits(1<<23-1)).with(VPADDD, c.bits(rootHalf))
	m.with(VSUBPS, c.float(1)).zip(VDIVPS, m.with(VADDPS, c.float(1))).write(ratios)
	shifted.shift(VPSRAD, 23).unary(VCVTDQ2PS).with(VMULPS, c.float(-2*math.Ln2)).write(exponents)
}
