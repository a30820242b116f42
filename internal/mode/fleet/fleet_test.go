package fleet

import (
	"math"
	"testing"
	"time"

	"github.com/starling-learn/starling/configs"
)

func fleetOf(nodes int, faults configs.Faults) Fleet {
	c := configs.Default()
	c.Faults = faults
	return New(c, nodes)
}

func TestTheShareOfSlowNodesIsTheNearestAndNeverNone(t *testing.T) {
	for _, c := range []struct {
		nodes, want int
		share       float64
	}{{16, 4, 0.25}, {3, 1, 0.33}, {16, 1, 0.001}, {16, 0, 0}, {5, 5, 1}} {
		f := fleetOf(c.nodes, configs.Faults{Slow: c.share, Slowdown: 7})
		slow := 0
		for id := range c.nodes + 1 {
			if f.RoundTime(id) == 700*time.Millisecond {
				slow++
			}
		}
		if slow != c.want || f.Slowdown(c.nodes) != 1 {
			t.Errorf("%+v: %d are slow", c, slow)
		}
	}
}

func TestMessagesAreLostAtTheStatedRate(t *testing.T) {
	f := fleetOf(4, configs.Faults{Drop: 0.1})
	const rounds = 10_000
	var lost, lostBothWays float64
	for round := range rounds {
		if f.Drops(0, 1, round) {
			lost++
		}
		if f.Drops(0, 1, round) && f.Drops(1, 0, round) {
			lostBothWays++
		}
		if f.Drops(4, 5, round) {
			t.Fatal("one between two hubs was lost")
		}
	}
	if math.Abs(lost/rounds-0.1) > 0.01 || math.Abs(lostBothWays/rounds-0.01) > 0.004 {
		t.Errorf("%v were lost, and %v both ways", lost, lostBothWays)
	}
}

func TestNodesAreAwayForTheStatedShareAndSpells(t *testing.T) {
	for _, share := range []float64{0.05, 0.2, 0.9} {
		f := fleetOf(1000, configs.Faults{Churn: share, Away: time.Second})
		var atOnce float64
		for id := range 1000 {
			if f.Back(id, time.Minute) > time.Minute {
				atOnce++
			}
		}
		// A spell is noticed half a step late, and one that is shorter than a step may not be.
		const step = 100 * time.Millisecond
		var away, now time.Duration
		const spells = 500
		for count := 0; count < spells; now += step {
			if back := f.Back(3, now); back > now {
				away += back - now + step/2
				now = back
				count++
			}
		}
		meanSpell := away.Seconds() / spells
		overTime := away.Seconds() / now.Seconds()
		if math.Abs(atOnce/1000-share) > 0.04 || math.Abs(overTime-share) > 0.04 || math.Abs(meanSpell-1) > 0.1 {
			t.Errorf("churn %v: %v of 1000 at once, %v of the time, in spells of %v s", share, atOnce, overTime, meanSpell)
		}
	}
}

func TestATinyChurnAndAHubAreNeverAway(t *testing.T) {
	rare := fleetOf(2, configs.Faults{Churn: 1e-300, Away: 24 * time.Hour})
	often := fleetOf(2, configs.Faults{Churn: 0.999999, Away: time.Millisecond})
	if rare.Back(0, time.Hour) != time.Hour || often.Back(2, time.Hour) != time.Hour || often.Back(1, time.Hour) == time.Hour {
		t.Error("the wrong one is away")
	}
}
