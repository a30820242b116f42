package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
)

// tiny is a config that runs in a moment.
const tiny = "nodes = 4\nrounds = 10\nmodel.hidden = [8]\ntrain.steps = 2\n"

func TestANewUsersFirstCommands(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if list := starling(t, dir, "init").expect(0); !strings.Contains(list, "wavelet ") {
		t.Error(list)
	}
	writeFile(t, dir, "my.toml", starling(t, dir, "init", "topk").expect(0))
	quick := set("rounds=30", "model.name=linear")
	plan := starling(t, dir, append([]string{"check", "my.toml"}, quick...)...).expect(0)
	if !strings.Contains(plan, "7,850 parameters") {
		t.Error(plan)
	}
	out := starling(t, dir, append([]string{"run", "my.toml"}, quick...)...).expect(0, "round 30/30  accuracy")
	if !strings.Contains(out, "complete: 16 nodes") {
		t.Error(out)
	}
	runs, _ := filepath.Glob(filepath.Join(dir, "runs", "my-*"))
	var score struct{ Accuracy, Loss float64 }
	err := json.Unmarshal([]byte(starling(t, dir, "eval", runs[0]+"/nodes/5/model.safetensors", "--json").expect(0)), &score)
	n := readSummary(t, runs[0], "").Nodes[5]
	if err != nil || score.Accuracy != *n.Accuracy || score.Loss != *n.Loss || score.Accuracy < 60 {
		t.Errorf("eval gives %+v, and the run %v; error %v", score, *n.Accuracy, err)
	}
	var speed struct {
		Rate float64 `json:"samples_per_second"`
	}
	if err := json.Unmarshal([]byte(starling(t, dir, "bench", "cnn:2", "--time", "1ms").expect(0)), &speed); err != nil ||
		speed.Rate <= 0 {
		t.Error(speed, err)
	}
	if kernel.Active() != kernel.Portable {
		var core struct {
			Peak float64 `json:"peak_gflops"`
		}
		err := json.Unmarshal([]byte(starling(t, dir, "bench", "peak", "--time", "1ms").expect(0)), &core)
		if err != nil || core.Peak <= 0 {
			t.Error(core, err)
		}
	}
}

func TestBadUsageAndInputExitWith2AndLeaveNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "typo.toml", "\xef\xbb\xbf[sharing]\r\nalhpa = 0.1\r\n")
	for args, want := range map[string]string{
		"run typo.toml":               `starling: typo.toml:2: unknown key "sharing.alhpa"; did you mean "sharing.alpha"?`,
		"run quickstrat":              `did you mean "quickstart"?`,
		"run absent.toml":             "absent.toml: no such file",
		"run --set nodes=1000000":     "at most 100000",
		"run --set data.name=cifar10": "starling data get cifar10",
		"run --resume":                "--out",
		"run --machine 1":             "there is no machine 1",
		"run cluster --out x":         "--machine 0 to 1",
		"run --colour":                "unknown flag",
		"rnu":                         "Did you mean",
		"eval":                        "usage: starling eval MODEL",
		"eval typo.toml":              "not a safetensors file",
		"bench mlp":                   "MODEL:BATCH",
		"data get cifar":              `did you mean "cifar10"`,
		"keygen typo.toml":            "exists already",
	} {
		starling(t, dir, strings.Fields(args)...).expect(2, want)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestDivergenceExitsWith1(t *testing.T) {
	t.Parallel()
	starling(
		t,
		t.TempDir(),
		append([]string{"run"}, set("train.lr=1e9", "nodes=2")...)...).expect(1, "diverged in round", "lower train.lr")
}

func TestKeygenWritesAPrivateFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	starling(t, dir, "keygen", "a").expect(0)
	starling(t, dir, "keygen", "b").expect(0)
	a, _ := os.ReadFile(filepath.Join(dir, "a"))
	b, _ := os.ReadFile(filepath.Join(dir, "b"))
	info, _ := os.Stat(filepath.Join(dir, "a"))
	if string(a) == string(b) || len(a) < 32 || filepath.Separator == '/' && info.Mode().Perm() != 0o600 {
		t.Errorf("secrets %q and %q, mode %v", a, b, info.Mode())
	}
}
