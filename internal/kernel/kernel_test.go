package kernel

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// on runs f with a path active.
func on(t testing.TB, path Path, f func()) {
	t.Helper()
	before := Active()
	if err := Use(path); err != nil {
		t.Fatal(err)
	}
	defer func() { active = before }()
	f()
}

// arena hands out random slices with guard cells around them.
type arena struct {
	*rand.Rand
	whole [][]float32
}

const (
	guardCells = 40
	guard      = 12345
)

func newArena(seed int) *arena { return &arena{Rand: rand.New(rand.NewPCG(uint64(seed), 1))} }

// floats draws from a few dozen values, so that ties and zeros are common.
func (a *arena) floats(n int) []float32 {
	whole := slices.Repeat([]float32{guard}, n+2*guardCells)
	for i := range n {
		whole[guardCells+i] = float32(a.IntN(41)-20) / 7
	}
	a.whole = append(a.whole, whole)
	return whole[guardCells : guardCells+n : guardCells+n]
}

func (a *arena) bits(t *testing.T) []uint32 {
	t.Helper()
	var bits []uint32
	for _, whole := range a.whole {
		for i, v := range whole {
			if (i < guardCells || i >= len(whole)-guardCells) && v != guard {
				t.Fatalf("guard cell %d of a slice of %d was overwritten", i-guardCells, len(whole)-2*guardCells)
			}
			bits = append(bits, math.Float32bits(v))
		}
	}
	return bits
}

func TestAssemblyGivesTheTwinsBits(t *testing.T) {
	kernels := map[string]func(a *arena, rows, n int){
		"Gate":       func(a *arena, _, n int) { Gate(a.floats(n), a.floats(n), a.floats(n)) },
		"Add":        func(a *arena, _, n int) { Add(a.floats(n), a.floats(n), a.floats(n)) },
		"SplitPairs": func(a *arena, _, n int) { SplitPairs(a.floats(n), a.floats(n), a.floats(2*n), 0.7) },
		"JoinPairs":  func(a *arena, _, n int) { JoinPairs(a.floats(2*n), a.floats(n), a.floats(n), 0.7) },
		"Split": func(a *arena, r, n int) {
			taps := 2 + r%4*2
			Split(a.floats(n), a.floats(n), a.floats(2*n+taps-2), a.floats(taps), a.floats(taps))
		},
		"Join": func(a *arena, r, n int) {
			pairs := 1 + r%4
			Join(a.floats(n), a.floats((n-1)/2+pairs), a.floats((n-1)/2+pairs), a.floats(2*pairs), a.floats(2*pairs))
		},
		"AddDifference": func(a *arena, _, n int) { AddDifference(a.floats(n), a.floats(n), a.floats(n), 0.3) },
		"SGD":           func(a *arena, _, n int) { SGD(a.floats(n), a.floats(n), 0.05, 0.01) },
		"Momentum":      func(a *arena, _, n int) { Momentum(a.floats(n), a.floats(n), a.floats(n), 0.05, 0.01, 0.9) },
		"Adam": func(a *arena, _, n int) {
			v := a.floats(n)
			Gate(v, v, v)
			Adam(a.floats(n), a.floats(n), a.floats(n), v, AdamStep{0.01, 0.02, 0.1, 0.001, 3, 1e-8})
		},
		"ColumnSum": func(a *arena, r, n int) { ColumnSum(a.floats(n), a.floats(r*n)) },
		"ColumnDot": func(a *arena, r, n int) {
			ColumnDot(a.floats(n), a.floats(r*n), a.floats(n), a.floats(r*n), a.floats(n))
		},
		"Affine": func(a *arena, r, n int) { Affine(a.floats(r*n), a.floats(r*n), a.floats(n), a.floats(n)) },
		"Affine2": func(a *arena, r, n int) {
			Affine2(a.floats(r*n), a.floats(r*n), a.floats(n), a.floats(r*n), a.floats(n), a.floats(n))
		},
		"Transpose": func(a *arena, r, n int) { Transpose(a.floats(r*n), a.floats(r*n), r, n) },
		"Pool and Unpool": func(a *arena, r, n int) {
			y := a.floats(r * n)
			top := a.floats(2 * r * n)
			bottom := a.floats(2 * r * n)
			floor := float32(-9 * (n % 2)) // 0 is ReLU, and −9 is below every value
			Pool(y, top, bottom, n, floor)
			Unpool(a.floats(2*r*n), a.floats(2*r*n), top, bottom, y, a.floats(r*n), n, floor)
		},
	}
	for name, run := range kernels {
		t.Run(name, func(t *testing.T) {
			for n := 1; n <= 75; n++ {
				for _, rows := range []int{1, 7, 8, 19} {
					results := map[Path][]uint32{}
					for _, path := range Paths() {
						a := newArena(n)
						on(t, path, func() { run(a, rows, n) })
						results[path] = a.bits(t)
					}
					for path, got := range results {
						if !slices.Equal(got, results[Portable]) {
							t.Fatalf("%s differs from the twin at %d×%d", path, rows, n)
						}
					}
				}
			}
		})
	}
}

func TestProductMatchesFloat64(t *testing.T) {
	for seed := range 300 {
		results := map[Path][]uint32{}
		for _, path := range Paths() {
			mem := newArena(seed)
			on(t, path, func() { checkProduct(t, mem, start(seed%3)) })
			results[path] = mem.bits(t)
		}
		if wide, ok := results[AVX512]; ok && !slices.Equal(wide, results[AVX2]) {
			t.Fatalf("seed %d: AVX-512 and AVX2 give different bits", seed)
		}
	}
}

func checkProduct(t *testing.T, mem *arena, from start) {
	t.Helper()
	rows := 1 + mem.IntN(110)
	terms := 1 + mem.IntN(20)
	width := 1 + mem.IntN(70)
	cRows := mem.Perm(rows)
	aRows := mem.Perm(rows)
	aCols := mem.Perm(terms)
	bRows := mem.Perm(terms)
	for m := range cRows {
		cRows[m] *= width + 1
	}
	p := Product{CRows: Table(cRows), ARows: Table(aRows), ACols: Table(aCols), BRows: Table(bRows), Width: width}
	c := mem.floats(rows*(width+1) - 1)
	a := mem.floats(rows + terms - 1)
	b := mem.floats(terms + width - 1)
	bias := mem.floats(width)
	want := slices.Clone(c)
	for m := range rows {
		for n := range width {
			sum := float64([]float32{0, bias[n], c[cRows[m]+n]}[from])
			for k := range terms {
				sum += float64(a[aRows[m]+aCols[k]]) * float64(b[bRows[k]+n])
			}
			want[cRows[m]+n] = float32(sum)
		}
	}
	switch from {
	case fromZero:
		p.Mul(c, a, b, nil)
	case fromBias:
		p.Mul(c, a, b, bias)
	case fromResult:
		p.MulAdd(c, a, b)
	}
	for i := range c {
		if math.Abs(float64(c[i]-want[i])) > 1e-4 {
			t.Fatalf("%s, %d×%d×%d: c[%d] = %v, want %v", Active(), rows, terms, width, i, c[i], want[i])
		}
	}
}

// The digest is the AVX2 kernels'. Processors with other kernels can then be held to the same bits.
func TestEveryAssemblyPathGivesTheSameBits(t *testing.T) {
	for _, path := range Paths() {
		digest := crc32.NewIEEE()
		for seed := range 30 {
			mem := newArena(seed)
			on(t, path, func() { checkProduct(t, mem, start(seed%3)) })
			_ = binary.Write(digest, binary.LittleEndian, mem.bits(t))
		}
		want := uint32(1839912237) // the twin's
		if SameBits(path, AVX2) {
			want = 2232421392
		}
		if digest.Sum32() != want {
			t.Errorf("%s: digest %d, want %d", path, digest.Sum32(), want)
		}
	}
}

func TestProductRefusesShortOperands(t *testing.T) {
	p := Product{CRows: Stride(4, 3), ARows: Stride(2, 3), ACols: Stride(1, 2), BRows: Stride(4, 2), Width: 4}
	for _, sizes := range [][3]int{{11, 6, 8}, {12, 5, 8}, {12, 6, 7}} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("operands of sizes %v were accepted", sizes)
				}
			}()
			p.Mul(make([]float32, sizes[0]), make([]float32, sizes[1]), make([]float32, sizes[2]), nil)
		}()
	}
}

func TestFinite(t *testing.T) {
	for _, path := range Paths() {
		on(t, path, func() {
			x := slices.Repeat([]float32{math.MaxFloat32, -math.MaxFloat32, 1e-45}, 7)
			if !Finite(x) || !Finite(nil) {
				t.Errorf("%s: finite values were refused", path)
			}
			for i := range x {
				for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
					y := slices.Clone(x)
					y[i] = float32(bad)
					if Finite(y) {
						t.Errorf("%s: %v at %d was missed", path, bad, i)
					}
				}
			}
		})
	}
}

func TestExp(t *testing.T) {
	for x := 0.0; x > -690; x -= 0.37 {
		if got, want := Exp(x), math.Exp(x); math.Abs(got-want) > 1e-12*want {
			t.Fatalf("Exp(%v) = %v, want %v", x, got, want)
		}
	}
	if Exp(math.Inf(-1)) != 0 || !math.IsNaN(Exp(math.NaN())) {
		t.Error("wrong at −∞ or NaN")
	}
}

func BenchmarkProduct(b *testing.B) {
	const rows, terms, width = 192, 288, 32
	mem := newArena(1)
	p := Product{Stride(width, rows), Stride(32, rows), Stride(1, terms), Stride(width, terms), width}
	c := make([]float32, rows*width)
	x := slices.Clone(mem.floats(rows*32 + terms))
	w := slices.Clone(mem.floats(terms * width))
	for _, path := range Paths() {
		b.Run(string(path), func(b *testing.B) {
			on(b, path, func() {
				for b.Loop() {
					p.Mul(c, x, w, nil)
				}
			})
			b.ReportMetric(2*rows*terms*width*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
		})
	}
}
