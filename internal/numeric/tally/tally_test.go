package tally

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// randomRanking draws normal scores around a centre. The positive ones lie one deviation higher.
func randomRanking(r *rand.Rand, samples int, centre, deviation float64) (ranking Ranking) {
	for i := range samples {
		score := centre + deviation*r.NormFloat64()
		if i%4 == 0 {
			ranking.Positive = append(ranking.Positive, float32(score+deviation))
		} else {
			ranking.Negative = append(ranking.Negative, float32(score))
		}
	}
	return ranking
}

func TestTheAUCCountsEveryPair(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		ranking := randomRanking(r, 2+r.IntN(40), 1<<23, 2) // where a float32 is a whole number, so that many tie
		wins := 0.0
		for _, positive := range ranking.Positive {
			for _, negative := range ranking.Negative {
				if positive > negative {
					wins++
				} else if positive == negative {
					wins += 0.5
				}
			}
		}
		want := wins / float64(len(ranking.Positive)*len(ranking.Negative))
		if got, _ := ranking.AUC(); math.Abs(got-want) > 1e-15 {
			t.Fatalf("%v has the AUC %v, want %v", ranking, got, want)
		}
	}
}

// With -v, this prints the table of docs/metrics.md.
func TestThePooledAUCIsWithinItsBound(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, c := range []struct {
		samples                  int
		centre, deviation, limit float64
	}{
		{100, 0, 2, 0.002}, {10_000, 0, 2, 0.0001}, {1000, 0, 0.05, 0.0005}, {1000, 0, 50, 0.0005},
		{1000, -4, 1, 0.0005}, {1000, -4, 0.05, 0.01},
	} {
		var worst, widest float64
		for range 20 {
			a, b := randomRanking(r, c.samples/5, c.centre, c.deviation), randomRanking(r, c.samples*4/5, c.centre, c.deviation)
			exact, _ := Ranking{slices.Concat(a.Negative, b.Negative), slices.Concat(a.Positive, b.Positive)}.AUC()
			got, bound, _ := a.Histogram().plus(b.Histogram()).auc()
			if miss := math.Abs(got - exact); miss > bound+1e-12 || miss > c.limit {
				t.Fatalf("%+v: the AUC is %v ± %v, and the exact one %v", c, got, bound, exact)
			}
			worst = max(worst, math.Abs(got-exact))
			widest = max(widest, bound)
		}
		t.Logf("%d samples at %v ± %v: largest error %.5f, largest bound %.5f", c.samples, c.centre, c.deviation, worst, widest)
	}
}

func TestBinsKeepTheOrderOfAllScores(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	scores := []float32{float32(math.Inf(-1)), 0, float32(math.Copysign(0, -1)), float32(math.Inf(1))}
	for range 5000 {
		scores = append(scores, float32(r.NormFloat64()*math.Exp(8*r.NormFloat64())))
	}
	slices.Sort(scores)
	var bins []int
	for _, score := range scores {
		bins = append(bins, binOf(score))
	}
	if !slices.IsSorted(bins) || bins[0] != -lastBin || bins[len(bins)-1] != lastBin {
		t.Errorf("the bins are out of order, or do not go from %d to %d", -lastBin, lastBin)
	}
}

func soundTally() *Tally {
	c := FromConfusion([][]int{{2, 1}, {0, 1}})
	c.Histograms = []Histogram{Ranking{Negative: []float32{-1, -1, 2}, Positive: []float32{3}}.Histogram()}
	return &Tally{Own: true, Classes: c}
}

func TestSummingLeavesItsPartsAlone(t *testing.T) {
	part := soundTally()
	sum := Sum([]*Tally{part, part, part})
	if err := sum.Check(2); err != nil || !reflect.DeepEqual(sum.Classes.Confusion, [][]int{{6, 3}, {0, 3}}) {
		t.Errorf("the sum is %+v: %v", sum.Classes, err)
	}
	if !reflect.DeepEqual(part, soundTally()) {
		t.Errorf("a part has become %+v", part.Classes)
	}
}

func TestImpossibleCountsAreRefused(t *testing.T) {
	for name, damage := range map[string]func(*Classes){
		"a class too many":        func(c *Classes) { c.Correct = append(c.Correct, 0) },
		"no samples":              func(c *Classes) { *c = *NewClasses(2) },
		"a negative count":        func(c *Classes) { *c = *FromConfusion([][]int{{5, -1}, {0, 1}}) },
		"a count that overflows":  func(c *Classes) { *c = *FromConfusion([][]int{{1 << 62, 0}, {0, 1}}) },
		"a prediction too many":   func(c *Classes) { *c = Classes{Actual: c.Actual, Predicted: []int{2, 3}, Correct: c.Correct} },
		"too many correct":        func(c *Classes) { *c = Classes{Actual: c.Actual, Predicted: c.Predicted, Correct: []int{3, 1}} },
		"another matrix":          func(c *Classes) { c.Confusion[1] = []int{1, 0} },
		"a short row":             func(c *Classes) { c.Confusion[1] = []int{1} },
		"a missing row":           func(c *Classes) { c.Confusion = c.Confusion[:1] },
		"an empty matrix":         func(c *Classes) { c.Confusion = [][]int{} },
		"no histogram in a list":  func(c *Classes) { c.Histograms = []Histogram{} },
		"bins out of order":       func(c *Classes) { slices.Reverse(c.Histograms[0]) },
		"a bin past the last":     func(c *Classes) { c.Histograms[0][2][0] = lastBin + 1 },
		"a bin with more samples": func(c *Classes) { c.Histograms[0][0][2]++ },
	} {
		damaged := soundTally()
		damage(damaged.Classes)
		if damaged.Check(2) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	for _, e := range []Errors{{}, {Samples: 1, Squared: -1}, {Samples: 1, Mean: math.NaN()}, {Samples: 1, Spread: 1e300}} {
		if (&Tally{Errors: &e}).Check(0) == nil {
			t.Errorf("%+v was accepted", e)
		}
	}
	if soundTally().Check(0) == nil || soundTally().Check(3) == nil || new(Tally).Check(0) == nil {
		t.Error("the tally of another task was accepted")
	}
}

func TestTheLargestTallyFitsItsLimit(t *testing.T) {
	for _, classes := range []int{2, 7, 500} {
		c := NewClasses(classes)
		for _, counts := range append([][]int{c.Actual, c.Predicted, c.Correct}, c.Confusion...) {
			copy(counts, slices.Repeat([]int{maxCount}, classes))
		}
		if classes <= MaxSquared {
			full := slices.Repeat(Histogram{{-lastBin, maxCount, maxCount}}, 2*lastBin+1)
			c.Histograms = slices.Repeat([]Histogram{full}, Rankings(classes))
		}
		if text, err := json.Marshal(Tally{Own: true, Classes: c}); err != nil || len(text) > MaxJSON(classes) {
			t.Errorf("%d classes take %d bytes, and the limit is %d: %v", classes, len(text), MaxJSON(classes), err)
		}
	}
}

// FuzzCheck holds that whatever passes the check can be pooled, and gives metrics within their ranges.
func FuzzCheck(f *testing.F) {
	text, _ := json.Marshal(soundTally())
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		other := new(Tally)
		if json.Unmarshal(text, other) != nil || other.Check(2) != nil {
			return
		}
		c := Sum([]*Tally{soundTally(), other}).Classes
		auc, _, _ := c.AUC()
		for _, share := range []float64{c.Accuracy() / 100, c.BalancedAccuracy() / 100, auc} {
			if !(share >= 0 && share <= 1+1e-9) {
				t.Errorf("%s gives the share %v", text, share)
			}
		}
	})
}
