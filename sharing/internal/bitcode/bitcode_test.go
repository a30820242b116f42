package bitcode

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestBitsAndCountsSurviveCoding(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		counts := []int32{1, MaxCount}
		for range r.IntN(300) {
			counts = append(counts, 1+r.Int32N(MaxCount)>>r.IntN(countBits))
		}
		var chance Chance
		var model Counts
		e := NewEncoder(nil)
		for _, n := range counts {
			e.Put(&chance, n%7 == 0)
			e.PutCount(&model, n)
		}
		code := e.Finish()

		chance, model = 0, Counts{}
		d := NewDecoder(code)
		for i, n := range counts {
			bit := d.Get(&chance)
			if got := d.GetCount(&model); got != n || bit != (n%7 == 0) {
				t.Fatalf("number %d is %d after %v, not %d", i, got, bit, n)
			}
		}
		if !d.Finished() {
			t.Fatal("the decoder is not at the end")
		}
	}
}

func TestUnevenBitsCostLittleOverTheirEntropy(t *testing.T) {
	const n, p = 100_000, 0.1
	r := rand.New(rand.NewPCG(3, 4))
	var chance Chance
	e := NewEncoder(nil)
	for range n {
		e.Put(&chance, r.Float64() < p)
	}
	entropy := -n * (p*math.Log2(p) + (1-p)*math.Log2(1-p)) / 8
	if size := float64(len(e.Finish())); size > 1.05*entropy {
		t.Errorf("%v bytes, and the entropy is %v", size, entropy)
	}
}
