package experiment

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/runlog"
)

var addStored = flag.Bool("add-stored", false, "make the stored runs that testdata lacks; those that it has are never made again")

// storedRuns are run folders as earlier versions wrote them, with every kind of state that a checkpoint can hold.
var storedRuns = map[string]string{
	"format1-wavelet": "sharing.strategy=wavelet sharing.lower_bound=0.5 train.optimizer=adam train.lr=0.001 log.shared=true",
	"format1-delta":   "sharing.strategy=delta train.momentum=0.5",
	"format1-choco":   "sharing.strategy=choco",
	"format1-fedavg":  "mode=fedavg federated.keep=0.2 federated.error_feedback=true",
	"format1-coded":   "mode=coded-train coded.stragglers=0 coded.delay=0 coded.models=2",
}

func TestStoredRunsStillOpenAndResume(t *testing.T) {
	defer func(before kernel.Path) { _ = kernel.Use(before) }(kernel.Active())
	if err := kernel.Use(kernel.Portable); err != nil { // it gives the same bits on every machine
		t.Fatal(err)
	}
	for name, assignments := range storedRuns {
		stored, out := filepath.Join("testdata", name), t.TempDir()
		if _, err := os.Stat(stored); err != nil && *addStored {
			mustRun(t, small(t, "nodes=2 rounds=4 eval.every=2 model.hidden=1 "+assignments), Options{Out: stored})
		}
		config, err := configs.Load(filepath.Join(stored, runlog.ConfigFile))
		if err != nil {
			t.Fatal(err)
		}
		if s, err := runlog.ReadSummary(stored); err != nil || s.Rounds != 4 || len(s.Nodes) != 2 || os.CopyFS(out, os.DirFS(stored)) != nil {
			t.Fatalf("%s: summary %+v, error %v", name, s, err)
		}
		config.Rounds = 8
		resumed, fresh := false, t.TempDir()
		got := mustRun(t, config, Options{Out: out, Resume: true, Notice: func(s string) { resumed = resumed || s == "resuming after round 4" }})
		if want := mustRun(t, config, Options{Out: fresh}); !resumed {
			t.Errorf("%s: the checkpoint was not used", name)
		} else if config.Mode != "coded-train" {
			expectSame(t, name, got, want)
		} else {
			const file = "model-1.safetensors"
			expectClose(t, loadParams(t, out, runlog.Coordinator, file), loadParams(t, fresh, runlog.Coordinator, file), 1e-6)
			expectClose(t, loadParams(t, stored, runlog.Coordinator, file), loadParams(t, fresh, runlog.Coordinator, file), 0.5)
		}
	}
}
