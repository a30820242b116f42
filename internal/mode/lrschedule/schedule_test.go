package lrschedule

import (
	"math"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

func TestACosineFollowsItsFormulaAndNeverReachesZero(t *testing.T) {
	r := rng.New(1, "schedules")
	for range 2000 {
		c := configs.Default()
		c.Train.Schedule = "cosine"
		c.Train.LRSteps = []int{1} // which it is to ignore
		c.Rounds = 1 + r.IntN(int(math.Pow10(1+r.IntN(8))))
		c.Train.Warmup = r.IntN(c.Rounds)
		falling := c.Rounds - c.Train.Warmup
		done := r.IntN(falling)
		s := Of(c)
		want := 0.3 * (1 + math.Cos(math.Pi*float64(done)/float64(falling))) / 2
		if got := s.Rate(0.3, c.Train.Warmup+done); math.Abs(got-want) > 1e-15 {
			t.Fatalf("%+v: after %d rounds of the cosine, the rate is %v, want %v", s, done, got, want)
		}
		if last := s.Rate(0.3, c.Rounds-1); !(last > 0) || s.Rate(0.3, c.Rounds) != last || !(s.Rate(0.3, 0) > 0) {
			t.Fatalf("%+v: the rates are %v at first, %v at last and %v then", s, s.Rate(0.3, 0), last, s.Rate(0.3, c.Rounds))
		}
	}
}

func TestOnlyACosineThatTheRunUsesForbidsLengthening(t *testing.T) {
	for assignments, refused := range map[string]bool{
		"rounds=20 train.schedule=cosine":                          true,
		"rounds=20 train.schedule=cosine mode=coded-train":         true,
		"rounds=10 train.schedule=cosine":                          false,
		"rounds=20 train.warmup=15":                                false,
		"rounds=20 train.schedule=cosine python.learner=task:make": false,
	} {
		c := configs.Default()
		for assignment := range strings.FieldsSeq(assignments) {
			if err := c.Set(assignment); err != nil {
				t.Fatal(err)
			}
		}
		if err := CheckLengthening(c, 10); (err != nil) != refused {
			t.Errorf("%s: error %v", assignments, err)
		}
	}
}
