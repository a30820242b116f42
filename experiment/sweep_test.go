package experiment_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	sweepplan "github.com/starling-learn/starling/internal/runlog/plan"
)

func sweptConfig(t *testing.T, assignments string) *configs.Config {
	t.Helper()
	c := configs.Default()
	const base = "nodes=2 rounds=2 model.name=linear eval.samples=10 network.transport=memory "
	for assignment := range strings.FieldsSeq(base + assignments) {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func TestSweepComparesAFinishedRunByWhatWasAsked(t *testing.T) {
	o := experiment.Options{Out: t.TempDir()}
	sweep := func(assignments string) error {
		const coded = "mode=coded-train coded.stragglers=0 coded.delay=0 coded.models=2 "
		_, err := experiment.Sweep(t.Context(), sweptConfig(t, coded+assignments), experiment.Grid{Seeds: 1}, o)
		return err
	}
	// The first does the run. The others find it, although it has filled in coded.lrs.
	for _, same := range []string{"", "", "coded.lrs=0.01,0.1", "network.patience=1s"} {
		if err := sweep(same); err != nil {
			t.Fatalf("with %q: %v", same, err)
		}
	}
	for other, want := range map[string]string{
		"coded.lrs=0.01,0.2": "coded.lrs is [0.01, 0.2] here and [0.01, 0.1] there",
		"network.latency=1s": "network.latency",
		"data.classes=0,1":   `data.classes is ["0", "1"] here and unset there`,
	} {
		if err := sweep(other); !errors.Is(err, experiment.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q: error %v, want %q", other, err, want)
		}
	}
}

func TestSweepThatIsStoppedReturnsWhatHasFinished(t *testing.T) {
	o := experiment.Options{Out: filepath.Join(t.TempDir(), "grid")}
	config := sweptConfig(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The stop may come too late for so short a second run, but never for the third.
	grid := experiment.Grid{Vary: []string{"rounds=2,3,4"}, Seeds: 1, Starting: func(number, _ int, _ string) {
		if number == 2 {
			cancel()
		}
	}}
	result, err := experiment.Sweep(ctx, config, grid, o)
	if !errors.Is(err, experiment.ErrInterrupted) || result.Rows[0].Runs != 1 || result.Rows[2].Runs != 0 {
		t.Fatalf("got %+v and %v", result, err)
	}
	result, err = experiment.Sweep(t.Context(), config, grid, o)
	if err != nil || result.Rows[2].Runs != 1 || result.Rows[2].Loss.N != 1 {
		t.Fatalf("going on gave %+v and %v", result, err)
	}

	o.Out += "-never"
	_, err = experiment.Sweep(ctx, config, grid, o)
	if !errors.Is(err, experiment.ErrInterrupted) || errors.Is(err, experiment.ErrRefused) {
		t.Errorf("a sweep that was stopped before it started gave %v", err)
	}
	if _, err := os.Stat(o.Out); err == nil {
		t.Error("a sweep that never started left a folder")
	}
}

func TestAStoredSweepIsLengthened(t *testing.T) {
	dir, config := storedSweep(t)
	config.Rounds = 8
	grid := experiment.Grid{Vary: []string{"train.lr=0.1"}, Seeds: 1}
	_, err := experiment.Sweep(t.Context(), config, grid, experiment.Options{Out: dir})
	check(t, err)
	// The first release gives this hash for 8 rounds.
	got := summaryIn(t, filepath.Join(dir, "train.lr=0.1", "seed-1")).Nodes[0].ModelSHA256
	if !strings.HasPrefix(got, "fcaa3a2f2b871518") {
		t.Errorf("the model's hash is %s", got)
	}
}

func TestAStoredStudyOpensAndNeedsNoRun(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "format2-study"))))
	out := filepath.Join(dir, "sweep")
	stored, err := sweepplan.Read(out)
	check(t, err)
	if stored.Format != 2 || stored.View.Baseline != "FedAvg" || !stored.Cells[0].Trial || stored.Cells[1].Edge == nil {
		t.Errorf("read %+v", stored)
	}

	config, study, err := experiment.LoadStudy(filepath.Join(dir, "study.toml"))
	check(t, err)
	grid := experiment.Grid{Study: study, Starting: func(_, _ int, name string) { t.Errorf("%s is run again", name) }}
	_, err = experiment.Sweep(t.Context(), config, grid, experiment.Options{Out: out})
	check(t, err)
	again, err := sweepplan.Read(out)
	check(t, err)
	if !reflect.DeepEqual(again.Cells, stored.Cells) {
		t.Errorf("the cells were %+v, and are now %+v", stored.Cells, again.Cells)
	}
}
