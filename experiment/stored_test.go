package experiment_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
)

var addStored = flag.Bool("add-stored", false,
	"make the stored runs that testdata lacks; those that it has are never made again")

// storedRuns are run folders as earlier versions wrote them, with every kind of state that a checkpoint can hold.
var storedRuns = map[string]string{
	"format1-wavelet": "sharing.strategy=wavelet sharing.lower_bound=0.5 train.optimizer=adam train.lr=0.001 " +
		"log.shared=true",
	"format1-delta":  "sharing.strategy=delta train.momentum=0.5",
	"format1-choco":  "sharing.strategy=choco",
	"format1-drift":  "sharing.strategy=lowrank sharing.correction=0.2 sharing.outer_momentum=0.5 sharing.tracking=true",
	"format1-fedavg": "mode=fedavg federated.keep=0.2 federated.error_feedback=true",
	"format1-coded":  "mode=coded-train coded.stragglers=0 coded.delay=0 coded.models=2",
	"format1-fedadam": "mode=fedavg federated.optimizer=adam federated.proximal=0.1 train.warmup=6 train.restart=true " +
		"train.crop=2 train.flip=true",
}

// storedRun is what the stored runs have in common. Their data is the built-in set, so that they name no file.
const storedRun = "data.path= nodes=2 model.hidden=1 train.batch=16 train.lr=0.05 eval.samples=200 graph.kind=regular "

// A run that was stored after round 4 must reach what the release gives for 8 rounds without a break.
func TestStoredRunsStillOpenAndResume(t *testing.T) {
	pins := openPins(t)
	usePortableKernels(t)
	for name, assignments := range storedRuns {
		t.Run(name, func(t *testing.T) {
			stored := filepath.Join("testdata", name)
			if _, err := os.Stat(stored); err != nil && *addStored {
				_, err := experiment.Run(t.Context(), configOf(t, storedRun+assignments), experiment.Options{Out: stored})
				check(t, err)
			}
			configFile := filepath.Join(stored, "config.toml")
			config, err := configs.Load(configFile)
			check(t, err)
			config.Rounds = 8
			out := t.TempDir()
			check(t, os.CopyFS(out, os.DirFS(stored)))

			var notices []string
			summary, err := experiment.Run(t.Context(), config, experiment.Options{
				Out: out, Resume: true, Notice: func(message string) { notices = append(notices, message) },
			})
			check(t, err)
			if summary.Status != "complete" || !slices.Contains(notices, "resuming after round 4") {
				t.Errorf("the checkpoints were not all used: the run is %s, and said %q", summary.Status, notices)
			}
			pins.expect(t, name, []string{configFile, "--set", "rounds=8"}, observeFolder(t, out), results)
		})
	}
}
