package kernel_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/golden"
)

func drawn[T any](n int, draw func() T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = draw()
	}
	return all
}

func TestTheKernelsOfGradesFollowTheirDefinitions(t *testing.T) {
	const unit, large, guard = 0.5, 1.5, 77
	amounts := [4]float32{0.125, 7, 0.3, -0.3}
	var firstSums []float64
	golden.OnEveryPath(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 2))
		quarter := func() float32 { return float32(r.IntN(13)-6) / 4 } // so that many are at a threshold
		anyByte := func() uint8 { return uint8(r.Uint32()) }
		table := [128]uint8(drawn(128, anyByte))
		var sums []float64
		for n := range 100 {
			a, b, src := drawn(n, quarter), drawn(n, quarter), drawn(n, anyByte)
			grades, found := slices.Repeat([]uint8{guard}, n+1), slices.Repeat([]uint8{guard}, n+1)
			moved := append(slices.Clone(a), guard)
			kernel.Grade(grades[:n], a, b, math.Float32bits(unit), math.Float32bits(large))
			kernel.AddByGrade(moved[:n], src, &amounts)
			kernel.Translate(found[:n], src, &table)
			if grades[n] != guard || moved[n] != guard || found[n] != guard {
				t.Fatalf("a kernel writes past the end of %d", n)
			}
			for i := range n {
				want := uint8(kernel.GradeZero)
				switch d := a[i] - b[i]; {
				case d >= large || d <= -large:
					want = kernel.GradeLarge
				case d >= unit:
					want = kernel.GradePlus
				case d <= -unit:
					want = kernel.GradeMinus
				}
				if grades[i] != want || moved[i] != a[i]+amounts[src[i]%4] || found[i] != table[src[i]%128] {
					t.Fatalf("entry %d of %d: the grade %d, the sum %v, the byte %d", i, n, grades[i], moved[i], found[i])
				}
			}

			x := drawn(n, func() float32 { return float32(r.NormFloat64()) })
			fromA, fromB, fromZero := kernel.SquaredDistances(x, a, b)
			sums = append(sums, fromA, fromB, fromZero)
			for k, other := range [][]float32{a, b, make([]float32, n)} {
				want := 0.0
				for i := range x {
					want += math.Pow(float64(x[i]-other[i]), 2)
				}
				if got := sums[3*n+k]; !(math.Abs(got-want) <= 1e-13*want) {
					t.Fatalf("distance %d of %d values is %v, want %v", k, n, got, want)
				}
			}
		}
		if firstSums == nil {
			firstSums = sums
		}
		if !slices.Equal(sums, firstSums) {
			t.Error("the paths' sums differ")
		}
	})
}

func TestTheKernelsOfHistoriesTakeEveryPairOfBytes(t *testing.T) {
	golden.OnEveryPath(t, func(t *testing.T) {
		const n = 4*256 + 24 // the last are left to the twin
		var grades, histories []uint8
		for i := range n + 1 {
			grades = append(grades, uint8(i%4))
			histories = append(histories, uint8(i/4*37))
		}
		flipped, advanced := make([]uint8, n+1), slices.Clone(histories)
		kernel.FlipSigns(flipped[:n], grades, histories)
		kernel.AdvanceHistories(advanced[:n], grades)
		if flipped[n] != 0 || advanced[n] != histories[n] {
			t.Error("a kernel writes past the end")
		}
		for i, history := range histories[:n] {
			wantFlipped, wantAdvanced := grades[i], history/128*128+min(history%128+1, 127)
			if grades[i] >= kernel.GradePlus {
				wantAdvanced = (grades[i] - kernel.GradePlus) * 128
				if history >= 128 {
					wantFlipped = kernel.GradePlus + kernel.GradeMinus - grades[i]
				}
			}
			if flipped[i] != wantFlipped || advanced[i] != wantAdvanced {
				t.Fatalf("the grade %d and the history %#x give %d and %#x", grades[i], history, flipped[i], advanced[i])
			}
		}
	})
}

// randomShares has shares of every size, with many of 0, of 1 and of the whole scale.
func randomShares(r *rand.Rand) *kernel.Shares {
	var shares kernel.Shares
	for context := range shares {
		starts := drawn(3, func() uint16 {
			return uint16([]int{0, 1, kernel.RANSScale - 1, kernel.RANSScale, r.IntN(kernel.RANSScale)}[min(4, r.IntN(7))])
		})
		slices.Sort(starts)
		shares[context] = [5]uint16{0, starts[0], starts[1], starts[2], kernel.RANSScale}
	}
	return &shares
}

// textbookCode is rANS as it is usually written down, in 64 bits and with the remainder.
func textbookCode(states []uint32, symbols, contexts []uint8, shares *kernel.Shares) (words []byte) {
	for i, s := range slices.Backward(symbols) {
		starts := shares[contexts[i]]
		share := uint64(starts[s+1] - starts[s])
		x := uint64(states[i%len(states)])
		if x/share*kernel.RANSScale >= kernel.RANSCeiling {
			words = append(words, byte(x>>8), byte(x))
			x >>= 16
		}
		states[i%len(states)] = uint32(x/share*kernel.RANSScale + x%share + uint64(starts[s]))
	}
	slices.Reverse(words)
	return words
}

func TestRANSGivesTheTextbooksCodeAndUndoesIt(t *testing.T) {
	golden.OnEveryPath(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 2))
		for trial := range 300 {
			n := r.IntN(3000) >> r.IntN(10)
			shares := randomShares(r)
			contexts := drawn(n, func() uint8 { return uint8(r.IntN(kernel.RANSContexts)) })
			symbols := make([]uint8, n)
			for i, context := range contexts {
				s := r.IntN(4) // rare ones as often as common ones, so that most lanes move words
				for shares[context][s] == shares[context][s+1] {
					s = r.IntN(4)
				}
				symbols[i] = uint8(s)
			}
			first := drawn(1<<(trial%7), func() uint32 {
				return kernel.RANSFloor + r.Uint32N(kernel.RANSCeiling-kernel.RANSFloor)>>r.IntN(20)
			})
			wantStates := slices.Clone(first)
			want := textbookCode(wantStates, symbols, contexts, shares)

			room := kernel.RANSRoom(n)
			whole := make([]byte, 1+2*room)
			whole[0] = 77
			coder := kernel.RANS{States: slices.Clone(first), Words: whole[1:], At: room}
			coder.Encode(symbols, contexts, shares)
			if !bytes.Equal(coder.Words[coder.At:room], want) || !slices.Equal(coder.States, wantStates) || whole[0] != 77 {
				t.Fatalf("trial %d: the code of %d symbols is wrong, or passes its room", trial, n)
			}
			got := slices.Repeat([]uint8{77}, n+1)
			coder.Decode(got[:n], contexts, shares)
			if !bytes.Equal(got, append(symbols, 77)) || !slices.Equal(coder.States, first) || coder.At != room {
				t.Fatalf("trial %d: %d symbols do not survive coding", trial, n)
			}
		}
	})
}
