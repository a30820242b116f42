package cluster

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/porttest"
	"github.com/starling-learn/starling/internal/transport/p2p"
	"github.com/starling-learn/starling/mapping"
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
				s.silent(other)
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
				s.hear(other, all[other].outbox[r.IntN(len(all[other].outbox))])
			}
			// What a dead machine saved but never announced may be dropped by the others. What all have announced may not.
			common, anchor := NewestCommon([][]int{all[0].disk, all[1].disk, all[2].disk}), min(all[0].own().Anchor, all[1].own().Anchor, all[2].own().Anchor)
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

func TestMachinesThatDrainedApartDoNotWaitForEachOther(t *testing.T) {
	early, late := newAgreement(0, 2, 10), newAgreement(1, 2, 11)
	for other, a := range []*agreement{late, early} {
		a.silent(other)
		a.stop(Stop{})
		a.own().Sequence++
	}
	early.hear(1, *late.own())
	late.hear(0, *early.own())
	if early.awaitsEnd(1) || !late.awaitsEnd(0) {
		t.Errorf("early %+v, late %+v", early, late)
	}
}

func TestACheckpointIsTakenAboutOnceAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{SaveInterval: time.Minute}, 1)
		defer c.Close()
		if err := c.Ready(t.Context(), Start{}); err != nil {
			t.Fatal(err)
		}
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

// meet brings two machines together over libp2p.
func meet(t *testing.T, hellos [2]Hello) (starts [2]Start, errs [2]error, notices []string) {
	port := porttest.Reserve(t, 2)
	var both sync.WaitGroup
	var mu sync.Mutex
	for m := range 2 {
		network, err := p2p.Listen(p2p.Options{
			Secret: []byte("test"), Places: []p2p.Place{{Machine: 0}, {Machine: 1}}, Machine: m, Linked: func(int, int) bool { return false },
			Addresses: []mapping.Address{{Host: "127.0.0.1", FirstPort: port}, {Host: "127.0.0.1", FirstPort: port + 1}},
		})
		if err != nil {
			t.Fatal(err)
		}
		c := New(Options{Machine: m, Addresses: []string{"a", "b"}, Network: network, Timeout: time.Minute, StartTimeout: time.Minute, Notify: func(s string) {
			mu.Lock()
			defer mu.Unlock()
			notices = append(notices, s)
		}}, 1)
		t.Cleanup(func() {
			c.Close()
			_ = network.Close()
		})
		both.Go(func() { starts[m], errs[m] = c.Meet(t.Context(), hellos[m]) })
	}
	both.Wait()
	return starts, errs, notices
}

func TestTheBarrierNamesWhatDiffers(t *testing.T) {
	for want, hellos := range map[string][2]Hello{
		"speaks protocol version":     {{Version: 1}, {Version: 2}},
		"train.lr is 0.":              {{Settings: map[string]string{"train.lr": "0.1"}}, {Settings: map[string]string{"train.lr": "0.2"}}},
		"machine 1 (b) lacks nodes/1": {{Holdings: Holdings{Checkpoints: []int{5}, Saved: true}}, {Holdings: Holdings{Lacks: "nodes/1"}}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, errs, _ := meet(t, hellos)
			for _, err := range errs {
				if _, mismatch := errors.AsType[MismatchError](err); !mismatch || !strings.Contains(err.Error(), want) {
					t.Errorf("error %v", err)
				}
			}
		})
	}
}

func TestAllRollBackToTheNewestCommonRoundAndKernelsGetAWarning(t *testing.T) {
	starts, errs, notices := meet(t, [2]Hello{
		{Holdings: Holdings{Checkpoints: []int{5, 10, 15}}, Kernel: kernel.AVX2}, {Holdings: Holdings{Checkpoints: []int{5, 10, 20}}, Kernel: kernel.Portable},
	})
	if starts != [2]Start{{Round: 10}, {Round: 10}} || errs != [2]error{} || strings.Count(strings.Join(notices, ""), "differ in rounding") != 2 {
		t.Error(starts, errs, notices)
	}
}
