package indexcode

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRoundTripAtEveryDensity(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var indices []int32
		next := 0
		usual := 1 << r.IntN(20)
		for range r.IntN(60) {
			next += r.IntN([]int{usual, usual, usual, 1 << r.IntN(24)}[r.IntN(4)])
			indices = append(indices, int32(next))
			next++
		}
		code := Append([]byte{0xff}, indices)[1:]
		got := make([]int32, len(indices))
		if err := Decode(got, code, next); err != nil || !slices.Equal(got, indices) {
			t.Fatalf("%v came back as %v, %v", indices, got, err)
		}
		if len(code) == 0 {
			continue
		}
		cut := code[:len(code)-1]
		if Decode(got, code, next-1) == nil || Decode(got, cut, next) == nil || Decode(got, append(code, 0), next) == nil {
			t.Fatalf("%v: a low limit, a cut or a tail was accepted", indices)
		}
	}
}

func TestATenthCostsUnderFiveBitsEach(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var indices []int32
	for i := range int32(200_000) {
		if r.IntN(10) == 0 {
			indices = append(indices, i)
		}
	}
	if bits := 8 * float64(len(Append(nil, indices))) / float64(len(indices)); bits > 4.85 {
		t.Errorf("%.2f bits an index", bits)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Append(nil, []int32{0, 5, 6, 900}), uint8(4), uint32(1000))
	f.Fuzz(func(t *testing.T, code []byte, count uint8, limit uint32) {
		indices := make([]int32, count)
		again := make([]int32, count)
		if Decode(indices, code, int(limit>>1)) != nil {
			return
		}
		for i, index := range indices {
			if index < 0 || uint32(index) >= limit>>1 || i > 0 && index <= indices[i-1] {
				t.Fatalf("decoded %v", indices)
			}
		}
		if err := Decode(again, Append(nil, indices), int(limit>>1)); err != nil || !slices.Equal(again, indices) {
			t.Fatalf("%v came back as %v, %v", indices, again, err)
		}
	})
}
