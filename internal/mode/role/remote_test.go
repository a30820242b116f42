package role

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learning"
)

type seated struct {
	learning.Remote
	seat chan struct{}
}

func (s seated) Seat() chan struct{} { return s.seat }

func TestARemoteLearnerTakesItsSeatAndNoCore(t *testing.T) {
	cores := NewCores(1)
	first, second := seated{seat: make(chan struct{}, 1)}, seated{seat: make(chan struct{}, 1)}
	ended, end := context.WithCancel(t.Context())
	end()
	err := cores.DoFor(t.Context(), first, func() error {
		if before := cores.Activity(); cores.Activity() <= before {
			t.Error("its work does not count as activity")
		}
		if err := cores.DoFor(ended, first, func() error { return nil }); !errors.Is(err, context.Canceled) {
			t.Error("two nodes had one seat")
		}
		return cores.DoFor(t.Context(), second, func() error { return cores.Do(t.Context(), func() error { return nil }) })
	})
	if idle := cores.Activity(); err != nil || cores.Activity() != idle {
		t.Errorf("the error is %v, or there is activity without work", err)
	}
}

func TestARemoteLearnerGivesUpItsSeatForTheWorkThatFollows(t *testing.T) {
	cores := NewCores(1)
	learner := seated{seat: make(chan struct{}, 1)}
	var taken [][2]int
	note := func() error {
		taken = append(taken, [2]int{len(learner.seat), len(cores.busy)})
		return nil
	}
	if err := cores.DoThen(t.Context(), learner, note, note); err != nil {
		t.Fatal(err)
	}
	if want := [][2]int{{1, 0}, {0, 1}}; !slices.Equal(taken, want) {
		t.Errorf("the seats and cores taken were %v, want %v", taken, want)
	}
}
