// Package lrschedule says how the learning rate changes from round to round.
package lrschedule

import (
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/configs"
)

// Schedule is a warm-up, and either a cosine or steps. The zero Schedule keeps the rate constant.
type Schedule struct {
	warmup int
	// horizon is the round at which the cosine reaches 0. Without a cosine it is 0.
	horizon int
	steps   []int
	decay   float64
}

// Of returns the schedule of a config's [train] table.
func Of(c *configs.Config) Schedule {
	t := &c.Train
	s := Schedule{warmup: t.Warmup}
	if t.Schedule == "cosine" {
		s.horizon = c.Rounds
	} else if c.Mode != "coded-train" { // train.lr_steps belongs to train.lr, which that mode does not use
		s.steps = t.LRSteps
		s.decay = t.LRDecay
	}
	return s
}

// Rate returns the rate of a round, counted from 0, given the full rate. It is 0 only if that is.
// A round past a cosine's end has the rate of the last.
func (s Schedule) Rate(full float64, round int) float64 {
	rate := full
	for _, step := range s.steps {
		if round >= step {
			rate *= s.decay
		}
	}
	switch {
	case round < s.warmup:
		return rate * float64(round+1) / float64(s.warmup+1)
	case s.horizon > s.warmup:
		// (1 + cos(π·done))/2 is sin²(π·left/2), which keeps its digits near the end.
		left := float64(max(1, s.horizon-round)) / float64(s.horizon-s.warmup)
		root := sine(math.Pi / 2 * left)
		return rate * min(1, root*root)
	}
	return rate
}

// sine returns sin(x) for x from 0 to π/2. Unlike math.Sin, whose products the
// compiler fuses with its sums on some processors, it gives the same bits everywhere.
func sine(x float64) float64 {
	sum := 1.0
	for n := 22.0; n > 0; n -= 2 { // the Taylor series, by Horner's rule
		sum = 1 - float64(sum*(x*x/(n*(n+1))))
	}
	return x * sum
}

// Fixed reports whether a run's rates depend on its number of rounds, which then cannot change.
func Fixed(c *configs.Config) bool {
	return slices.Contains(c.Settings(), configs.Setting{Key: "train.schedule", Value: `"cosine"`})
}

// CheckLengthening refuses to go on, under a config, with a run that was begun for another number of rounds,
// if that is Fixed. The result would be that of neither run.
func CheckLengthening(c *configs.Config, earlierRounds int) error {
	if c.Rounds == earlierRounds || !Fixed(c) {
		return nil
	}
	return fmt.Errorf(`rounds is %d here and %d in the earlier run, but under train.schedule = "cosine" each round's `+
		"rate depends on that number; keep rounds = %d, or start the longer run in another folder",
		c.Rounds, earlierRounds, earlierRounds)
}
