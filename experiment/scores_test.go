package experiment

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

func TestAUsersMetricsArePooledByTheirWeightsUnderGossip(t *testing.T) {
	// The ids 0, 1 and 2 have the weights 1, 2 and 3.
	s := onMachines(t, "model.name=drifter nodes=3 rounds=2", withOut(t, drifters(behaving)), 1, 2)
	if math.Abs(s.Metrics["id"]-8.0/6) > 1e-12 || !s.Pooled || s.Site.Metrics["id"] != 0 {
		t.Errorf("the run has the metrics %v, and machine 0 %v", s.Metrics, s.Site.Metrics)
	}
}

func withOut(t *testing.T, o Options) Options {
	o.Out = t.TempDir()
	return o
}

func modelIn(t *testing.T, out string, node any, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(runlog.NodeDir(out, node), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestAUsersLearnerGetsTheFinalModelOnEveryMachine(t *testing.T) {
	o := withOut(t, drifters(behaving))
	onMachines(t, "model.name=drifter mode=fedavg nodes=3 rounds=2 federated.sample_rate=0.4", o, 1, 2)
	if modelIn(t, o.Out, 1, runlog.ModelFile) != modelIn(t, o.Out, runlog.Coordinator, runlog.ModelFile) {
		t.Error("machine 1 has another model than the coordinator")
	}
	// Its clients have tests of their own, which the coordinator's score, an id of 3, must not replace.
	own := (&runlog.Folder{Dir: o.Out}).Of(1).Summary()
	if got := own.Metrics["id"]; math.Abs(got-8.0/5) > 1e-12 {
		t.Errorf("machine 1 has the metrics %v", own.Metrics)
	}
}

func TestAScaleFLMachineGetsItsLargestLevel(t *testing.T) {
	o := withOut(t, Options{})
	s := onMachines(t, tinyScaleFL+"nodes=3 rounds=1 federated.levels=1,0,1 data.task=regression", o, 1, 2)
	if modelIn(t, o.Out, 2, runlog.ModelFile) != modelIn(t, o.Out, runlog.Coordinator, "level-1.safetensors") {
		t.Error("machine 1 has another model than level 1")
	}
	own := (&runlog.Folder{Dir: o.Out}).Of(1).Summary()
	if len(s.LevelRMSE) != 2 || s.LevelAccuracy != nil || own.Metrics["rmse"] != s.LevelRMSE[1] {
		t.Errorf("the levels have %v, and machine 1 %v", s.LevelRMSE, own.Metrics)
	}
}

// writeTinyImages returns a folder of IDX files, with 12 images of 8×8 for training and as many for testing.
func writeTinyImages(t testing.TB) string {
	t.Helper()
	images := []byte{0, 0, 8, 3, 0, 0, 0, 12, 0, 0, 0, 8, 0, 0, 0, 8}
	for i := range 12 * 64 {
		images = append(images, byte(i*i%251))
	}
	labels := []byte{0, 0, 8, 1, 0, 0, 0, 12, 0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5}
	dir := t.TempDir()
	for _, part := range []string{"train", "t10k"} {
		for suffix, content := range map[string][]byte{"-images-idx3-ubyte": images, "-labels-idx1-ubyte": labels} {
			if err := os.WriteFile(filepath.Join(dir, part+suffix), content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}
