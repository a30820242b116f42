package deltacode

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var planes = []int{1000, 1, 702}

func randomVector(r *rand.Rand, size int, density float64, largest int32) *Vector {
	v := new(Vector)
	for i := range int32(size) {
		if r.Float64() < density {
			magnitude := largest - r.Int32N(largest)>>r.IntN(2)
			sign := 2*r.Int32N(2) - 1
			v.Indices = append(v.Indices, i)
			v.Values = append(v.Values, sign*magnitude)
		}
	}
	return v
}

func TestASeriesSurvivesCodingAndDamageChangesNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	sender := NewContext(planes)
	receiver := NewContext(planes)
	var got Vector
	for round := range 200 {
		v := randomVector(r, 1703, []float64{0, 0.01, 0.3, 1}[round%4], []int32{1, 3, MaxMagnitude}[round%3])
		code := sender.Encode(nil, v)
		sender.Advance(v)
		if receiver.Decode(&got, code[:len(code)-1]) == nil || receiver.Decode(&got, append(code, 0)) == nil {
			t.Fatalf("round %d: a code of the wrong length was accepted", round)
		}
		err := receiver.Decode(&got, code)
		if err != nil || !slices.Equal(got.Indices, v.Indices) || !slices.Equal(got.Values, v.Values) {
			t.Fatalf("round %d: %v", round, err)
		}
		receiver.Advance(&got)
	}
}

func TestNoiseCostsLittleOverItsEntropy(t *testing.T) {
	const size, density = 100_000, 0.2
	r := rand.New(rand.NewPCG(1, 2))
	c := NewContext([]int{size / 2, size / 2})
	bytes := 0
	for range 20 {
		v := randomVector(r, size, density, 1)
		bytes = len(c.Encode(nil, v))
		c.Advance(v)
	}
	entropy := size * (density - density*math.Log2(density) - (1-density)*math.Log2(1-density)) / 8
	if float64(bytes) > 1.02*entropy {
		t.Errorf("%d bytes, where the entropy is %.0f", bytes, entropy)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(NewContext(planes).Encode(nil, randomVector(rand.New(rand.NewPCG(1, 2)), 1703, 0.05, 9)))
	f.Fuzz(func(t *testing.T, code []byte) {
		var v, again Vector
		c := NewContext(planes)
		if c.Decode(&v, code) != nil {
			return
		}
		err := c.Decode(&again, c.Encode(nil, &v))
		if err != nil || !slices.Equal(again.Values, v.Values) {
			t.Fatalf("%v does not survive coding", v.Values)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	c := NewContext([]int{200_000})
	v := randomVector(rand.New(rand.NewPCG(1, 2)), 200_000, 0.15, 1)
	code := c.Encode(nil, v)
	for b.Loop() {
		if err := c.Decode(v, code); err != nil {
			b.Fatal(err)
		}
	}
}
