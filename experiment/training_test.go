package experiment

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

func TestAugmentedRunsAndCoordinatorsOptimizersResumeExactlyOnOtherCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	const common = "rounds=4 eval.every=0 train.warmup=3 train.restart=true train.crop=1 train.flip=true "
	for _, c := range []string{
		"mode=gossip",
		"mode=fedavg federated.sample_rate=0.5 federated.proximal=0.1 federated.momentum=0.9",
		"mode=fedavg federated.optimizer=adam",
	} {
		runtime.GOMAXPROCS(1)
		want := mustRun(t, small(t, common+c), Options{})
		runtime.GOMAXPROCS(3)
		o := Options{Out: t.TempDir(), Resume: true}
		mustRun(t, small(t, common+c+" rounds=2"), o)
		expectSame(t, c, mustRun(t, small(t, common+c), o), want)
	}
}

// contentOf returns the names and the contents of all files in a folder.
func contentOf(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.WriteString(path + string(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func TestACosineRunResumesButCannotBeLengthened(t *testing.T) {
	const cosine = "train.schedule=cosine rounds=4 log.checkpoint_every=2 "
	o := Options{Out: t.TempDir(), Resume: true}
	mustRun(t, small(t, cosine), o)
	before := contentOf(t, o.Out)
	_, err := Run(t.Context(), small(t, cosine+"rounds=8"), o)
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), `train.schedule = "cosine"`) {
		t.Errorf("error %v", err)
	}
	if contentOf(t, o.Out) != before {
		t.Error("the refusal has changed the folder")
	}
	if s := mustRun(t, small(t, cosine), o); s.Status != runlog.Complete {
		t.Errorf("with the same rounds, the status is %v", s.Status)
	}
}

func TestAUsersLearnerGetsACoordinatorsOptimizerButNoProximalTerm(t *testing.T) {
	const fedAvg = "mode=fedavg model.name=drifter rounds=2 "
	plain := mustRun(t, small(t, fedAvg), drifters(behaving))
	withMomentum := mustRun(t, small(t, fedAvg+"federated.momentum=0.9"), drifters(behaving))
	if withMomentum.Coordinator.ModelSHA256 == plain.Coordinator.ModelSHA256 {
		t.Error("federated.momentum makes no difference")
	}
	_, err := Check(small(t, fedAvg+"federated.proximal=0.1"), drifters(behaving))
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "federated.proximal changes the gradients") {
		t.Errorf("error %v", err)
	}
}

func TestADivergenceNamesTheKeysThatMayHaveCausedIt(t *testing.T) {
	const remedies = "train.lr=1e30 sharing.correction=0.1 sharing.outer_momentum=0.5 federated.momentum=0.5 "
	for settings, want := range map[string]string{
		"mode=gossip": "try a lower train.lr or sharing.correction or sharing.outer_momentum",
		"mode=fedavg": "try a lower train.lr or federated.lr",
	} {
		_, err := Run(t.Context(), small(t, remedies+settings), Options{Out: t.TempDir()})
		if err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: error %v", settings, err)
		}
	}
}
