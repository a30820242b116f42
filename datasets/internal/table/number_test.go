package table

import (
	"math"
	"testing"
)

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"1,500", "-1.234,5", "0.125", "1e3", "1.5e3", "12,34,567", "+1.000", "1_000", "0x10"} {
		f.Add(seed)
	}
	for _, word := range []string{"TRUE", "false", "east", "Inf", "1 e3", "12 kg"} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		same := func(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
		fast, ok := parseNumber(cell)
		plain, plainOK := parseAnyNumber(cell)
		if ok != plainOK || ok && (!same(fast.point, plain.point) || !same(fast.comma, plain.comma)) {
			t.Errorf("%q is %v, and by the plain way %v", cell, fast, plain)
		}
	})
}
