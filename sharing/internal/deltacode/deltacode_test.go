package deltacode

import (
	"bytes"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/golden"
)

// These come to two planes, whose ends are not at multiples of eight.
var parts = []int{1000, 1, minPlane + 702, minPlane + 3}

const partsSize = 2*minPlane + 1706

func randomVector(r *rand.Rand, size int, density float64, largest int32) *Vector {
	v := new(Vector)
	v.Resize(size)
	for i := range int32(size) {
		if r.Float64() >= density {
			continue
		}
		magnitude := largest - r.Int32N(largest)>>r.IntN(2)
		isNegative := r.Int32N(2)
		v.Grades[i] = kernel.GradePlus + uint8(isNegative)
		if magnitude > 1 {
			v.Grades[i] = kernel.GradeLarge
			v.Large = append(v.Large, Entry{i, (1 - 2*isNegative) * magnitude})
		}
	}
	return v
}

func equal(a, b *Vector) bool {
	return bytes.Equal(a.Grades, b.Grades) && slices.Equal(a.Large, b.Large)
}

func TestASeriesSurvivesCodingAndDamageChangesNothing(t *testing.T) {
	golden.OnEveryPath(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 2))
		sender := NewContext(parts)
		receiver := NewContext(parts)
		var got Vector
		var room Room
		var checksum uint32
		for round := range 15 {
			v := randomVector(r, partsSize, []float64{0, 0.01, 0.1, 0.3, 1}[round%5], []int32{1, 3, MaxMagnitude}[round%3])
			code := sender.Encode(nil, v, &room)
			sender.Advance(v)
			checksum = crc32.Update(checksum, crc32.IEEETable, code)
			for _, wrong := range [][]byte{code[:len(code)-1], code[:len(code)/2], append(code, 0)} {
				if receiver.Decode(&got, wrong, &room) == nil {
					t.Fatalf("round %d: a code of the wrong length was accepted", round)
				}
			}
			if err := receiver.Decode(&got, code, &room); err != nil || !equal(&got, v) {
				t.Fatalf("round %d: %v", round, err)
			}
			receiver.Advance(&got)
		}
		if checksum != 0xe20b7ee0 {
			t.Errorf("the codes' checksum is %#x: a new code needs a new wire.Version", checksum)
		}
	})
}

func TestASymbolThatTheSampleLacksSurvives(t *testing.T) {
	c := NewContext([]int{minSampled})
	c.history[sampleRun+1] = 0 // and so does a context
	var v, got Vector
	v.Resize(minSampled)
	v.Grades[sampleRun] = kernel.GradeMinus
	v.Grades[sampleRun+1] = kernel.GradePlus
	if err := c.Decode(&got, c.Encode(nil, &v, new(Room)), new(Room)); err != nil || !equal(&got, &v) {
		t.Errorf("the vector differs, or has the error %v", err)
	}
}

// Checkpoints hold the histories, so what their bytes mean cannot change.
func TestAHistoryIsTheLastSignAndItsAge(t *testing.T) {
	const size = 203
	r := rand.New(rand.NewPCG(1, 2))
	c := NewContext([]int{size})
	want := slices.Repeat([]uint8{127}, size)
	for round := range 400 {
		v := randomVector(r, size, 0.01, 2)
		c.Advance(v)
		for i, grade := range v.Grades {
			switch {
			case grade == kernel.GradePlus:
				want[i] = 0
			case grade == kernel.GradeMinus:
				want[i] = 128
			case want[i]%128 < 127:
				want[i]++
			}
		}
		for _, e := range v.Large {
			want[e.Index] = map[bool]uint8{false: 0, true: 128}[e.Value < 0]
		}
		if !bytes.Equal(c.State()[:size], want) {
			t.Fatalf("round %d: the histories are %v, want %v", round, c.State(), want)
		}
	}
}

func TestNoiseCostsLittleOverItsEntropy(t *testing.T) {
	const size = 100_000
	for _, density := range []float64{0.2, 0.03} {
		r := rand.New(rand.NewPCG(1, 2))
		c := NewContext([]int{size})
		length := 0
		for range 10 {
			v := randomVector(r, size, density, 1)
			length = len(c.Encode(nil, v, new(Room))) - tableSize
			c.Advance(v)
		}
		entropy := size * (density - density*math.Log2(density) - (1-density)*math.Log2(1-density)) / 8
		if float64(length) > 1.02*entropy {
			t.Errorf("%d bytes, where the entropy is %.0f", length, entropy)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, density := range []float64{0.01, 0.2} { // few states, and enough for the assembly
		f.Add(NewContext(parts).Encode(nil, randomVector(rand.New(rand.NewPCG(1, 2)), partsSize, density, 2), new(Room)))
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		var v, again Vector
		var room Room
		c := NewContext(parts)
		if c.Decode(&v, code, &room) != nil {
			return
		}
		if c.Decode(&again, c.Encode(nil, &v, &room), &room) != nil || !equal(&again, &v) {
			t.Fatal("the vector does not survive coding")
		}
	})
}

func BenchmarkCoding(b *testing.B) {
	c := NewContext([]int{200_000})
	v := randomVector(rand.New(rand.NewPCG(1, 2)), 200_000, 0.15, 1)
	var room Room
	code := c.Encode(nil, v, &room)
	b.Run("Encode", func(b *testing.B) {
		for b.Loop() {
			code = c.Encode(code[:0], v, &room)
		}
	})
	b.Run("Decode", func(b *testing.B) {
		for b.Loop() {
			if err := c.Decode(v, code, &room); err != nil {
				b.Fatal(err)
			}
		}
	})
}
