package wavelet

import (
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/golden"
)

func near(got, want []float32) bool {
	return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 })
}

func TestAgainstPyWavelets(t *testing.T) {
	var vectors struct {
		Cases []struct {
			Wavelet                 string
			Level                   int
			Bands                   []int `json:"band_sizes"`
			X, Coefficients, Edited []float32
			Inverse                 []float32 `json:"inverse_of_edited"`
		}
	}
	golden.Load(t, "testdata/wavelet.json", &vectors)
	if len(vectors.Cases) == 0 {
		t.Fatal("no cases")
	}
	for _, c := range vectors.Cases {
		w, err := New(c.Wavelet, c.Level, len(c.X))
		if err != nil {
			t.Fatal(err)
		}
		coefficients := make([]float32, w.Len())
		x := make([]float32, len(c.X))
		scratch := make([]float32, w.ScratchLen())
		w.Forward(coefficients, c.X, scratch)
		w.Inverse(x, c.Edited, scratch)
		if !slices.Equal(w.Bands(), c.Bands) || !near(coefficients, c.Coefficients) || !near(x, c.Inverse) {
			t.Errorf("%s, level %d, length %d: bands %v, coefficients %v, inverse %v",
				c.Wavelet, c.Level, len(c.X), w.Bands(), coefficients, x)
		}
	}
}

func TestInverseUndoesForward(t *testing.T) {
	if len(Names()) != len(lowPass) {
		t.Errorf("%v does not name every filter", Names())
	}
	for _, name := range Names() {
		for length := 1; length < 80; length++ {
			w, _ := New(name, length%7, length)
			x := make([]float32, length)
			back := make([]float32, length)
			for i := range x {
				x[i] = float32(golden.Noise(length, i))
			}
			c := make([]float32, w.Len())
			scratch := make([]float32, w.ScratchLen())
			w.Forward(c, x, scratch)
			w.Inverse(back, c, scratch)
			if !near(back, x) {
				t.Fatalf("%s, length %d: %v came back as %v", name, length, x, back)
			}
		}
	}
}
