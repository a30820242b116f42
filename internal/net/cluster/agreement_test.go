package cluster

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// simulated is a machine with one node, whose status messages are delayed, lost and reordered.
type simulated struct {
	*agreement
	round   int
	stopped bool
	disk    []int
	outbox  []status
}

func (s *simulated) step(every int) {
	save, stop, wait := s.pass(s.round)
	if s.stopped || wait {
		return
	}
	if (save || every > 0 && s.round%every == 0) && s.round > 0 {
		s.disk = append(slices.Clone(s.disk), s.round)
		s.setSaved(s.disk)
		s.disk = slices.DeleteFunc(slices.Clone(s.disk), func(round int) bool { return !s.keeps()(round) })
		s.setSaved(s.disk)
	}
	if s.stopped = stop; !stop {
		s.round++
	}
}

func TestMachinesStopTogetherAndAlwaysShareACheckpoint(t *testing.T) {
	for seed := range uint64(400) {
		r, every, victim := rand.New(rand.NewPCG(seed, 0)), int(seed%2*3), int(seed%5) // only 0 to 2 exist
		var all []*simulated
		for m := range 3 {
			all = append(all, &simulated{agreement: newAgreement(m, 3, 0)})
		}
		for tick := range 4000 {
			m, other := r.IntN(3), r.IntN(3)
			switch s, dead := all[m], func(m int) bool { return m == victim && tick > 600 }; {
			case dead(m):
			case dead(other) && tick > 700:
				s.drop(other)
			case tick%2 == 0:
				// Gossip keeps a node within a few rounds of the live ones.
				if !slices.ContainsFunc(all, func(o *simulated) bool { return s.live[o.self] && o.round < s.round-2 }) {
					s.step(every)
				}
			case tick%97 == 0:
				s.propose()
			case tick > 2000 && tick < 2040:
				s.stop(Stop{Reason: "test"})
			case other == m:
				s.own().Sequence++
				s.outbox = append(s.outbox[max(0, len(s.outbox)-3):], *s.own())
			case len(all[other].outbox) > 0:
				if heard := all[other].outbox[r.IntN(len(all[other].outbox))]; s.isNews(other, heard) {
					s.take(other, heard)
				}
			}
			// What a dead machine saved but never announced may be dropped by the others. What all have announced may not.
			common, anchor := newestCommon([][]int{all[0].disk, all[1].disk, all[2].disk}), min(all[0].own().Anchor, all[1].own().Anchor, all[2].own().Anchor)
			if common < anchor || every > 0 && tick > 600 && common == 0 {
				t.Fatalf("seed %d, tick %d: the common checkpoint is %d, and %d was announced", seed, tick, common, anchor)
			}
		}
		live := slices.DeleteFunc(all, func(s *simulated) bool { return s.self == victim })
		for _, s := range live {
			if !s.stopped || s.round != live[0].round || !slices.Contains(s.disk, s.round) || len(s.disk) > 30 {
				t.Fatalf("seed %d: machine %d is at %d with %v, and another at %d", seed, s.self, s.round, s.disk, live[0].round)
			}
		}
	}
}

func TestACheckpointIsTakenAboutOnceAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{
			SaveInterval: time.Minute, Timeout: time.Minute,
			Progress: func() Progress { return Progress{} }, Activity: func() int64 { return 0 },
		}, 1)
		defer c.Close()
		c.Begin(Start{})
		var saves []int
		for round := range 30 {
			if save, _, _ := c.Boundary(t.Context(), round); save {
				saves = append(saves, round)
			}
			time.Sleep(7 * time.Second)
		}
		if !slices.Equal(saves, []int{9, 18, 26}) {
			t.Errorf("saved at %v", saves)
		}
	})
}
