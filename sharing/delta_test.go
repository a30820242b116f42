package sharing

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/sharing/internal/deltacode"
)

func normalVector(r *rand.Rand, n int) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(r.NormFloat64())
	}
	return x
}

// Each trial's step falls half way between two floats, where the order of the sums decides how it rounds.
func TestTheStepIsThatOfSumsTakenInOrder(t *testing.T) {
	const n = 1003
	r := rand.New(rand.NewPCG(1, 2))
	for trial := range 100 {
		x, previous := normalVector(r, n), normalVector(r, n)
		sum := 0.0
		for i := range x {
			u := float64(x[i] - previous[i])
			sum += u * u
		}
		rms := math.Sqrt(sum / n)
		s := stepped{step: (1 + float64(2*trial+1)*0x1p-24) / rms, previous: previous}
		if got, want := s.stepFor(x, x), float32(s.step*rms); got != want {
			t.Fatalf("trial %d: the step is %v, want %v", trial, got, want)
		}
	}
}

// Nodes of one plan take each other's changes from a memo. Those of different plans, as on different machines, decode them.
func TestDeltaGivesTheSameModelsInOneProcessAsInSeveral(t *testing.T) {
	const nodes, size = 3, 20_003
	setup := Setup{Initial: make([]float32, size), Options: map[string]any{"step": 2.0, "dead_zone": 0.0, "shrink": 0.0, "gain": 1.0}}
	run := func(memoOf func(node int) *deltacode.Memo) (models [nodes][]float32) {
		r := rand.New(rand.NewPCG(1, 2))
		var strategies [nodes]*delta
		for node := range nodes {
			setup.Node = node
			strategies[node] = newDelta(setup, memoOf(node))
			models[node] = make([]float32, size)
		}
		for round := range 5 {
			var sent []Message
			for node, s := range strategies {
				kernel.Add(models[node], models[node], normalVector(r, size))
				payload, _ := s.Share(nil, round, models[node])
				sent = append(sent, Message{From: node, Weight: 1. / nodes, Payload: payload})
			}
			for node, s := range strategies {
				if err := s.Merge(round, models[node], slices.Delete(slices.Clone(sent), node, node+1)); err != nil {
					t.Fatal(err)
				}
			}
		}
		return models
	}
	common := deltacode.NewMemo()
	together := run(func(int) *deltacode.Memo { return common })
	apart := run(func(int) *deltacode.Memo { return deltacode.NewMemo() })
	if !slices.EqualFunc(together[:], apart[:], slices.Equal) {
		t.Error("the models differ")
	}
}

// plainMove is the rule of docs/sharing.md for one entry, which returns the public copy's new value.
func plainMove(d *delta, x, public, step float32) float32 {
	if max(x-public, public-x) < step*float32(0.5+d.deadZone) {
		return public
	}
	steps := float64((x - public) / step)
	q := float32(min(max(1, math.Floor(math.Abs(steps)+0.5-d.deadZone)), deltacode.MaxMagnitude))
	return public + float32(float32(math.Copysign(float64(q-d.shrink), steps))*step)
}

func TestDeltaMovesACopyByThePlainRuleEvenAtItsThresholds(t *testing.T) {
	golden.OnEveryPath(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 2))
		for trial := range 200 {
			d := &delta{deadZone: []float64{0, 1, r.Float64()}[trial%3], shrink: r.Float32()}
			step := float32(math.Exp(5 * r.NormFloat64()))
			x := []float32{0, math.MaxFloat32, -math.MaxFloat32}
			for _, multiple := range []float64{0.5, 1.5, 2.5, deltacode.MaxMagnitude - 0.5} {
				threshold := math.Float32bits(step * float32(multiple+d.deadZone))
				for bits := threshold - 4; bits <= threshold+4; bits++ {
					x = append(x, math.Float32frombits(bits), -math.Float32frombits(bits))
				}
			}
			public := slices.Repeat([]float32{float32(math.Copysign(0, -1))}, len(x))
			c := &publicCopy{values: slices.Clone(public), context: deltacode.NewContext([]int{len(x)})}
			var change deltacode.Vector
			d.quantise(&change, x, public, step)
			d.apply(c, &change, step)
			for i, got := range c.values {
				if want := plainMove(d, x[i], public[i], step); math.Float32bits(got) != math.Float32bits(want) {
					t.Fatalf("trial %d: %v in steps of %v comes to %v, want %v", trial, x[i], step, got, want)
				}
			}
		}
	})
}
