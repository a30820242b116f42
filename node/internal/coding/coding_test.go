package coding

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/starling-learn/starling/internal/numeric/golden"
)

func expectNear(t *testing.T, what string, got, want []float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(1, math.Abs(b)) }) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func flat(cube [][][]float64) []float64 { return slices.Concat(slices.Concat(cube...)...) }

func newCode(t *testing.T, n, s, delay int) *Code {
	t.Helper()
	c, err := NewCode(n, s, delay)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// message is what a worker sends in the last slot of a block, given the block's gradients by slot and part.
func (c *Code) message(gradients [][][]float64, worker int) []float64 {
	m := make([]float64, len(gradients[0][0]))
	for l, parts := range gradients {
		for _, p := range c.Parts(worker) {
			floats.AddScaled(m, c.Coefficient(len(gradients)-1-l, p, worker), parts[p])
		}
	}
	return m
}

func (c *Code) expectSums(t *testing.T, b Block, w *Weights, gradients [][][]float64) {
	t.Helper()
	var messages [][]float64
	for i, workers := range b {
		for _, j := range workers {
			messages = append(messages, c.message(gradients[:i+1], j))
		}
	}
	for l := range b {
		want := Combine(slices.Repeat([]float64{1}, c.N), gradients[l])
		expectNear(t, "sum", Combine(slices.Concat(w.Of[l]...), messages), want)
	}
}

type codeVector struct {
	N, S, T   int
	X         [][]float64   `json:"X_row_worker"`
	Y         [][]float64   `json:"Y_age_worker"`
	G         [][][]float64 `json:"G_age_part_worker"`
	Gradients [][][]float64 `json:"gradients_slot_part_dim"`
	Erased    [][]int       `json:"erased_slot_worker"`
	Starts    []int         `json:"block_start_by_slot"`
	Messages  [][][]float64 `json:"messages_slot_worker_dim"`
	DecodedAt []int         `json:"decoded_at_slot"`
	Gains     []float64     `json:"gain_by_block"`
}

type vectors struct {
	Cauchy  codeVector   `json:"cauchy_gradient_code"`
	General []codeVector `json:"general_gradient_codes"`
	Berrut  []struct {
		K, N       int
		Queries    [][]float64
		Coinciding [][2]int    `json:"coinciding_query_worker_pairs"`
		Coded      [][]float64 `json:"coded_queries"`
		Outputs    [][]float64 `json:"worker_outputs"`
		Returned   []int
		Decoded    [][]float64
	}
	Locator []struct {
		K, E, N  int
		Returned []int
		Outputs  [][]float64 `json:"outputs_of_returned"`
		Corrupt  []int       `json:"corrupt_workers"`
		Residual float64     `json:"subset_best_residual"`
		Decoded  [][]float64 `json:"decoded_without_corrupt"`
	} `json:"error_locator"`
}

func load(t *testing.T) (v vectors) {
	golden.Load(t, "testdata/coding.json", &v)
	if len(v.General) == 0 || len(v.Berrut) == 0 || len(v.Locator) == 0 {
		t.Fatal("cases are missing")
	}
	return v
}

func TestGradientCodeVectors(t *testing.T) {
	v := load(t)
	cauchy := &Code{N: 4, S: 2, T: 2, x: v.Cauchy.X, y: v.Cauchy.Y}
	if err := cauchy.solve(); err != nil {
		t.Fatal(err)
	}
	v.Cauchy.check(t, cauchy)
	for _, general := range v.General {
		general.check(t, newCode(t, general.N, general.S, general.T))
	}
}

func (v codeVector) check(t *testing.T, c *Code) {
	expectNear(t, "X", slices.Concat(c.x...), slices.Concat(v.X...))
	expectNear(t, "Y", slices.Concat(c.y...), slices.Concat(v.Y...))
	expectNear(t, "G", flat(c.g), flat(v.G))
	var block Block
	var gains []float64
	for slot, erased := range v.Erased {
		first := slot - len(block)
		block = append(block, nil)
		for j := range c.N {
			expectNear(t, "message", c.message(v.Gradients[first:slot+1], j), v.Messages[slot][j])
			if erased[j] == 0 {
				block[len(block)-1] = append(block[len(block)-1], j)
			}
		}
		verdict, w := c.Judge(block, Outlook{Remaining: len(v.Erased) - first, Pending: 1})
		want := Leave
		if v.DecodedAt[slot] == slot {
			want = Decode
		}
		if first != v.Starts[slot] || verdict != want {
			t.Fatalf("slot %d: the block starts at %d, and the verdict is %d", slot, first, verdict)
		}
		if verdict == Decode {
			c.expectSums(t, block, w, v.Gradients[first:slot+1])
			gains = append(gains, w.Gain)
			block = nil
		}
	}
	expectNear(t, "gains", gains, v.Gains)
}

func randomParts(r *rand.Rand, n int) [][]float64 {
	return table(n, 3, func(int, int) float64 { return r.NormFloat64() })
}

func TestEveryAdmittedPatternDecodes(t *testing.T) {
	c := newCode(t, 4, 2, 2)
	r := rand.New(rand.NewPCG(1, 2))
	admitted := 0
	for lost := range uint(1 << 12) {
		if bits.OnesCount(lost) > 6 {
			continue
		}
		var block Block
		var gradients [][][]float64
		for {
			var arrived []int
			for j := range 4 {
				if bit := uint(1) << (4*len(block) + j); lost&bit == 0 {
					arrived = append(arrived, j)
				}
			}
			block = append(block, arrived)
			gradients = append(gradients, randomParts(r, 4))
			verdict, w := c.Judge(block, Outlook{Remaining: 100, Pending: 1})
			if verdict == Decode {
				c.expectSums(t, block, w, gradients)
				admitted++
				break
			}
			if verdict != Leave {
				t.Fatalf("the master waits at %v", block)
			}
		}
	}
	if admitted != 2510 {
		t.Errorf("%d patterns", admitted)
	}
}

// simulate runs slots in which workers straggle, and some are dead.
// Every sum must be right to 1e-9, the last as the first.
func simulate(t *testing.T, c *Code, slots, dead int) (waits int) {
	r := rand.New(rand.NewPCG(3, 4))
	var block Block
	var gradients [][][]float64
	for slot := range slots {
		var prompt, late []int
		for j := dead; j < c.N; j++ {
			if r.Float64() < 0.3 {
				late = append(late, j)
			} else {
				prompt = append(prompt, j)
			}
		}
		block = append(block, prompt)
		gradients = append(gradients, randomParts(r, c.N))
		judge := func() (Verdict, *Weights) {
			return c.Judge(block, Outlook{Remaining: slots - slot - 1 + len(block), Dead: dead, Pending: len(late)})
		}
		verdict, w := judge()
		if verdict == Wait {
			waits++
		}
		for verdict == Wait {
			block[len(block)-1] = append(block[len(block)-1], late[0])
			late = late[1:]
			verdict, w = judge()
		}
		if verdict == Reissue {
			t.Fatalf("slot %d cannot close: %v", slot, block)
		}
		if verdict == Decode {
			c.expectSums(t, block, w, gradients)
			block = nil
			gradients = nil
		}
	}
	if block != nil {
		t.Error("the last block is open")
	}
	return waits
}

func TestLongRunsStayExactAndRarelyWait(t *testing.T) {
	for _, c := range []struct{ s, delay, least, most int }{{2, 2, 70, 150}, {2, 0, 730, 930}, {0, 0, 7400, 7800}} {
		if waits := simulate(t, newCode(t, 4, c.s, c.delay), 10_000, 0); waits < c.least || waits > c.most {
			t.Errorf("%+v: %d waits", c, waits)
		}
	}
}

func TestEverySizeOfCodeSurvivesItsDeadWorkers(t *testing.T) {
	for n := 1; n <= MaxWorkers; n++ {
		for s := range n {
			c := newCode(t, n, s, (n+s)%(MaxDelay+1))
			simulate(t, c, 12, s/2)
			simulate(t, c, 6, s)
		}
	}
}

func TestABlockThatCannotCloseIsReissued(t *testing.T) {
	// The first slot was left with nothing, and then two workers died.
	verdict, _ := newCode(t, 4, 2, 2).Judge(Block{{}, {0, 1}}, Outlook{Remaining: 9, Dead: 2})
	if verdict != Reissue {
		t.Errorf("verdict %d", verdict)
	}
	singular := &Code{N: 2, S: 1, T: 0, y: [][]float64{{0, 1}}}
	if err := singular.solve(); err != nil {
		t.Fatal(err)
	}
	for pending, want := range []Verdict{Reissue, Wait} {
		if verdict, _ := singular.Judge(Block{{0}}, Outlook{Remaining: 9, Pending: pending}); verdict != want {
			t.Errorf("a useless message with %d pending: verdict %d", pending, verdict)
		}
	}
}

func TestBerrutVectors(t *testing.T) {
	v := load(t)
	for _, c := range v.Berrut {
		b := NewBerrut(c.K, c.N)
		var answers [][]float64
		for i := range c.N {
			expectNear(t, "coded query", Combine(b.Encoder(i), c.Queries), c.Coded[i])
			if slices.Contains(c.Returned, i) {
				answers = append(answers, c.Outputs[i])
			}
			for j := range c.K {
				if b.Coincide(j, i) != slices.Contains(c.Coinciding, [2]int{j, i}) {
					t.Errorf("K %d, N %d: query %d and worker %d", c.K, c.N, j, i)
				}
			}
		}
		for j := range c.K {
			expectNear(t, "estimate", Combine(b.Decoder(j, c.Returned), answers), c.Decoded[j])
		}
	}
	for _, c := range v.Locator {
		b := NewBerrut(c.K, c.N)
		suspects, residual := b.Locate(c.Returned, c.Outputs, c.E)
		expectNear(t, "residual", []float64{residual}, []float64{c.Residual})
		for i, position := range slices.Backward(suspects) {
			if c.Returned[position] != c.Corrupt[i] {
				t.Fatalf("suspects %v", suspects)
			}
			c.Returned = slices.Delete(c.Returned, position, position+1)
			c.Outputs = slices.Delete(c.Outputs, position, position+1)
		}
		for j := range c.K {
			expectNear(t, "estimate", Combine(b.Decoder(j, c.Returned), c.Outputs), c.Decoded[j])
		}
	}
}
