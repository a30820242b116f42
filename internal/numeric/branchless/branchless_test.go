package branchless

import (
	"math"
	"testing"
)

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func TestComparisonsAgainstTheirPlainForms(t *testing.T) {
	edges := []uint32{0, 1, 2, 1 << 30, 1<<31 - 2, 1<<31 - 1}
	for _, a := range edges {
		for _, b := range edges {
			got := [3]int{Less(a, b), AtLeast(a, b), Equal(a, b)}
			want := [3]int{oneIf(a < b), oneIf(a >= b), oneIf(a == b)}
			if got != want {
				t.Errorf("%d and %d: got %v, want %v", a, b, got, want)
			}
		}
	}
}

func TestSignsAgainstTheirPlainForms(t *testing.T) {
	for _, v := range []int32{math.MinInt32, -2, -1, 0, 1, math.MaxInt32} {
		negative := int32(oneIf(v < 0))
		if IsNegative(v) != negative || Sign(v) != 1-2*negative || FloatSign(float32(v)) != 1-2*negative {
			t.Errorf("%d: got %d, %d and %d", v, IsNegative(v), Sign(v), FloatSign(float32(v)))
		}
		if got := math.Float32frombits(Magnitude(float32(v))); float64(got) != math.Abs(float64(float32(v))) {
			t.Errorf("the magnitude of %d is %v", v, got)
		}
	}
}
