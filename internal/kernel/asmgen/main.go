//go:build tools

// Command asmgen writes package kernel's amd64 assembly. Run it with go generate.
// The Go twins in that package say what each routine computes.
package main

import (
	"flag"
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Predicates of VCMPPS.
const (
	equal     = U8(0x00)
	unordered = U8(0x03) // either side is NaN
	unequal   = U8(0x04) // or either side is NaN
	greater   = U8(0x1e)
)

func main() {
	coding := flag.Bool("coding", false, "write the routines of delta's coder, which only amd64 has")
	flag.Parse()
	if *coding {
		codingKernels()
		return
	}
	ConstraintExpr("amd64,!purego arm64,!purego") // the declarations serve the NEON routines too
	products()
	spin()
	outerKernels()
	vectorKernels()
	columnKernels()
	poolKernels()
	waveletKernels()
	transpose()
	winogradKernels()
	addGaussian()
	Generate()
}

// function starts a routine.
func function(name, signature string) {
	TEXT(name, NOSPLIT, "func"+signature)
	Pragma("noescape")
}

// lanes is the width of the vectors that the helpers here emit.
var lanes = 8

// vector returns a new register of the current width.
func vector() reg.VecVirtual {
	if lanes == 16 {
		return ZMM()
	}
	return YMM()
}

// label keeps the two bodies of a routine apart.
func label(name string) string { return fmt.Sprint(name, lanes) }

// inBothWidths emits a routine with an AVX2 body and an AVX-512 one. Its last argument, zmm, chooses.
func inBothWidths(name, arguments string, body func()) {
	function(name, "("+arguments+", zmm bool)")
	CMPB(slot("zmm"), U8(0))
	JNE(LabelRef("wide"))
	body()
	leave()
	Label("wide")
	lanes = 16
	body()
	leave()
	lanes = 8
}

// leave ends a routine, clearing the upper halves so that Go's SSE code runs at full speed.
func leave() {
	VZEROUPPER()
	RET()
}

// load puts an integer or pointer argument in a register.
func load(name string) reg.Register { return Load(Param(name), GP64()) }

// slot returns an argument's place on the stack.
func slot(name string) Mem {
	argument, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return argument.Addr
}

// splat puts a float argument in every lane.
func splat(name string) reg.VecVirtual {
	v := vector()
	VBROADCASTSS(slot(name), v)
	return v
}

// zero returns a new register that holds zeros.
func zero() reg.VecVirtual {
	v := YMM()
	if lanes == 16 {
		v = ZMM()
		VPXORD(v, v, v)
		return v
	}
	VXORPS(v, v, v)
	return v
}

// read loads a vector into a new register.
func read(from Mem) reg.VecVirtual {
	v := vector()
	VMOVUPS(from, v)
	return v
}

// binary emits an instruction and returns the new register that holds a ∘ b.
func binary(instruction func(...Op), a reg.VecVirtual, b Op) reg.VecVirtual {
	v := vector()
	instruction(b, a, v)
	return v
}

func add(a reg.VecVirtual, b Op) reg.VecVirtual { return binary(VADDPS, a, b) }
func sub(a reg.VecVirtual, b Op) reg.VecVirtual { return binary(VSUBPS, a, b) }
func mul(a reg.VecVirtual, b Op) reg.VecVirtual { return binary(VMULPS, a, b) }
func and(a reg.VecVirtual, b Op) reg.VecVirtual { return binary(VANDPS, a, b) }

// compare returns a mask with all bits set in the lanes where a and b meet the predicate. It is for AVX2.
func compare(a reg.VecVirtual, predicate U8, b Op) reg.VecVirtual {
	v := YMM()
	VCMPPS(predicate, b, a, v)
	return v
}

// pick returns the control byte of a shuffle that takes these four elements: two bits each, the first lowest.
func pick(a, b, c, d U8) U8 { return a | b<<2 | c<<4 | d<<6 }

// element addresses the float at base[i].
func element(base, i reg.Register) Mem { return Mem{Base: base, Index: i, Scale: 4} }
