package experiment_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/experiment"
)

func TestASweepGoesByDuration(t *testing.T) {
	const base = "network.clock=virtual sharing.synchronous=false faults.slow=0.5 faults.slowdown=3 eval.every=1 "
	out := t.TempDir()
	sweep := func(assignments, keep string) (row experiment.SweepRow, started int, err error) {
		grid := experiment.Grid{Seeds: 1, Target: new(1.5), Keep: keep, Starting: func(int, int, string) { started++ }}
		result, err := experiment.Sweep(t.Context(), sweptConfig(t, base+assignments), grid, experiment.Options{Out: out})
		if err != nil {
			return row, started, err
		}
		return result.Rows[0], started, nil
	}
	for _, step := range []struct {
		set, keep string
		started   int
		seconds   float64
	}{
		{"rounds=99 duration=300ms", "", 1, 0.3},
		{"rounds=99 duration=300ms", "logs", 0, 0.3},
		{"rounds=99 duration=600ms", "", 1, 0.6}, // from the start, as there is no checkpoint
		{"rounds=99 duration=300ms", "", 0, 0.3},
	} {
		row, started, err := sweep(step.set, step.keep)
		check(t, err)
		if started != step.started || row.Seconds.Mean != step.seconds || !row.Simulated || row.SecondsToTarget.Mean != 0.3 {
			t.Fatalf("%+v: %d runs gave %+v", step, started, row)
		}
	}

	out = t.TempDir()
	for _, set := range []string{"rounds=99 duration=100ms", "rounds=99 duration=250ms"} {
		_, _, err := sweep(set, "")
		check(t, err)
	}
	// The slow node had passed 250 ms already, and the fast one had not.
	nodes := summaryIn(t, filepath.Join(out, "seed-1")).Nodes
	if most := max(nodes[0].Rounds, nodes[1].Rounds); most != 3 {
		t.Errorf("the fast node has done %d rounds", most)
	}
	_, _, err := sweep("rounds=99 duration=200ms", "")
	if !errors.Is(err, experiment.ErrRefused) || !strings.Contains(err.Error(), `duration is "200ms" here and "250ms" there`) {
		t.Errorf("a shorter duration gives %v", err)
	}
}

func TestCheckCountsTheRoundsThatFitTheDuration(t *testing.T) {
	describe := func(assignments string) string {
		text, err := experiment.Check(sweptConfig(t, "network.clock=virtual "+assignments), experiment.Options{})
		check(t, err)
		return text
	}
	traffic := func(text string) string {
		_, rest, _ := strings.Cut(text[strings.Index(text, "\ntraffic"):], "about ")
		total, _, _ := strings.Cut(rest, " in all")
		return total
	}
	timed := describe("rounds=1000 duration=10s faults.slow=0.5")
	if want := traffic(describe("rounds=10")); traffic(timed) != want || strings.Contains(timed, "raise rounds") {
		t.Errorf("want %s and no note:\n%s", want, timed)
	}
	if text := describe("rounds=10 duration=10s"); !strings.Contains(text, "rounds = 10 ends the run before the duration") {
		t.Errorf("no note in:\n%s", text)
	}
}

func TestTheBuiltInStudyPassesItsChecks(t *testing.T) {
	config, study, err := experiment.LoadStudy("unequal")
	check(t, err)
	text, err := experiment.CheckSweep(t.Context(), config, experiment.Grid{Study: study}, experiment.Options{})
	check(t, err)
	if !strings.Contains(text, "4 cells") || strings.Contains(text, "note") {
		t.Error(text)
	}
}
