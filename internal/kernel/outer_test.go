package kernel

import (
	"math"
	"slices"
	"testing"
)

// outerCase is random operands for an Outer, in which about half of a is zero, and one row of the result has no term.
type outerCase struct {
	rows, width, terms int
	a, b               []float32
}

func newOuterCase(mem *arena, width int) outerCase {
	c := outerCase{rows: 1 + mem.IntN(20), width: width, terms: 1 + mem.IntN(8)}
	switch width % 13 { // it shares no factor with a vector's length
	case 0:
		c.terms += 28 // around one group
	case 1:
		c.terms += 60
	case 2:
		c.rows += 250 // around one strip
		c.terms = 2
	}
	c.a = mem.floats(c.terms * c.rows)
	c.b = mem.floats(c.terms * width)
	Gate(c.a, c.a, mem.floats(len(c.a)))
	for k := range c.terms {
		c.a[k*c.rows+c.rows/2] = 0
	}
	return c
}

func (c outerCase) set(mem *arena) *Outer {
	o := NewOuter(c.rows, c.width, c.terms+mem.IntN(3))
	o.Set(c.a, c.b, mem.floats(o.Scratch()))
	return o
}

// product skips nothing.
func (c outerCase) product() []float32 {
	result := make([]float32, c.rows*c.width)
	p := Product{Stride(c.width, c.rows), Stride(1, c.rows), Stride(c.rows, c.terms), Stride(c.width, c.terms), c.width}
	p.Mul(result, c.a, c.b, nil)
	return result
}

func sameFloats(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool {
		return math.Float32bits(x) == math.Float32bits(y) || math.IsNaN(float64(x)) && math.IsNaN(float64(y))
	})
}

// The widths give every size of panel, in both lengths of vector, with every ragged end.
func TestOuterGivesTheProductsBits(t *testing.T) {
	for _, path := range Paths() {
		for width := 50; width < 260; width++ {
			mem := newArena(width)
			on(t, path, func() { checkOuter(t, mem, newOuterCase(mem, width)) })
			mem.bits(t)
		}
	}
}

func checkOuter(t *testing.T, mem *arena, c outerCase) {
	t.Helper()
	if c.width%5 == 0 {
		c.b[mem.IntN(len(c.b))] = float32(math.Inf(1))
	}
	want := c.product()
	o := c.set(mem)
	got := mem.floats(len(want))
	split := mem.IntN(c.rows)
	o.Mul(got[split*c.width:], split)
	o.Mul(got[:split*c.width], 0)
	if !sameFloats(got, want) {
		t.Fatalf("%s, %d×%d×%d: the sums differ", Active(), c.rows, c.terms, c.width)
	}

	decay := float32(mem.IntN(2)) / 100
	w := mem.floats(len(want))
	stepped := slices.Clone(w)
	if o.SGD(w[split*c.width:], split, 0.05, decay) && o.SGD(w[:split*c.width], 0, 0.05, decay) {
		SGD(stepped, want, 0.05, decay)
	} else if (Active() == AVX2 || Active() == AVX512) && c.width >= 56 && c.terms <= 32 {
		t.Fatalf("%s, %d×%d×%d: no step was taken", Active(), c.rows, c.terms, c.width)
	}
	if !sameFloats(w, stepped) {
		t.Fatalf("%s, %d×%d×%d: the weights differ at the decay %v", Active(), c.rows, c.terms, c.width, decay)
	}
}

// Evenly spaced terms have routines of their own. The same offsets in a table go through the general ones.
func TestEvenlySpacedTermsGiveTheSameBits(t *testing.T) {
	for _, path := range Paths() {
		for seed := range 100 {
			mem := newArena(seed)
			rows := 1 + mem.IntN(30)
			terms := 1 + mem.IntN(9)
			width := 1 + mem.IntN(40)
			a := mem.floats(rows * terms)
			b := mem.floats(terms * width)
			got := mem.floats(rows * width)
			want := slices.Clone(got)
			even := Product{Stride(width, rows), Stride(terms, rows), Stride(1, terms), Stride(width, terms), width}
			listed := even
			listed.ACols = Table([]int{0, 1, 2, 3, 4, 5, 6, 7, 8}[:terms])
			on(t, path, func() {
				even.MulAdd(got, a, b)
				listed.MulAdd(want, a, b)
			})
			mem.bits(t)
			if !sameFloats(got, want) {
				t.Fatalf("%s differs at %d×%d×%d", path, rows, terms, width)
			}
		}
	}
}
