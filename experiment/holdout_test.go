package experiment_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
)

// storedSweep returns a copy of a sweep that the first release made from a table without a test set, and its config.
// The hashes in these tests are those that the same release gives.
func storedSweep(t *testing.T) (dir string, config *configs.Config) {
	t.Helper()
	usePortableKernels(t)
	dir = t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "format1-sweep"))))
	config, err := configs.Load(filepath.Join(dir, "c.toml"))
	check(t, err)
	return filepath.Join(dir, "sweep"), config
}

func TestAStoredRunGoesOnWithItsOldSplit(t *testing.T) {
	sweep, config := storedSweep(t)
	check(t, config.Set("train.lr=0.1"))
	o := experiment.Options{Out: filepath.Join(sweep, "train.lr=0.1", "seed-1"), Resume: true}

	newer := config.Clone()
	check(t, newer.Set("data.rules=2"))
	_, err := experiment.Run(t.Context(), newer, o)
	if err == nil || !strings.Contains(err.Error(), "data.rules is 2 here") {
		t.Errorf("a resume under other rules gives %v", err)
	}
	for _, config.Rounds = range []int{6, 8} { // the second resume reads what the first has recorded
		_, err = experiment.Run(t.Context(), config, o)
		check(t, err)
	}
	if got := summaryIn(t, o.Out).Nodes[0].ModelSHA256; !strings.HasPrefix(got, "fcaa3a2f2b871518") {
		t.Errorf("the model's hash is %s", got)
	}
}

func TestAStoredSweepGivesItsNewRunsTheOldSplit(t *testing.T) {
	for _, vary := range []string{"train.lr=0.1,0.2", "train.lr=0.2"} {
		sweep, config := storedSweep(t)
		for _, out := range []string{sweep, t.TempDir()} {
			_, err := experiment.Sweep(t.Context(), config, experiment.Grid{Vary: []string{vary}, Seeds: 1},
				experiment.Options{Out: out})
			check(t, err)
			got := summaryIn(t, filepath.Join(out, "train.lr=0.2", "seed-1")).Nodes[0].ModelSHA256
			if strings.HasPrefix(got, "d279bc4ec869a8e3") != (out == sweep) {
				t.Errorf("%s, in %s: the model's hash is %s", vary, out, got)
			}
		}
	}
}

// writePatients writes ten nearly equal visits for each patient, whose label is a coin toss.
func writePatients(t *testing.T, patients int) string {
	t.Helper()
	r := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	text.WriteString("patient,a,b,c,d,e,f,g,h,i,j,k,l,ill\n")
	for patient := range patients {
		traits := make([]float64, 12)
		for i := range traits {
			traits[i] = r.NormFloat64()
		}
		label := r.IntN(2)
		for range 10 {
			fmt.Fprintf(&text, "p%d,", patient)
			for _, trait := range traits {
				fmt.Fprintf(&text, "%.3f,", trait+0.05*r.NormFloat64())
			}
			fmt.Fprintln(&text, label)
		}
	}
	path := filepath.Join(t.TempDir(), "patients.csv")
	write(t, path, text.String())
	return path
}

func TestCoinTossesForEachPatientCannotBeLearnt(t *testing.T) {
	config := configOf(t, "nodes=1 rounds=30 model.hidden=64 train.steps=50 train.batch=16 eval.every=0 data.user=patient")
	config.Data.Path = writePatients(t, 150)
	if got := *summaryIn(t, complete(t, config)).AccuracyMean; got > 70 {
		t.Errorf("new patients' coin tosses are guessed %.1f%% of the time", got)
	}
	check(t, config.Set("data.rules=1")) // which shows that the model does learn the patients by heart
	if got := *summaryIn(t, complete(t, config)).AccuracyMean; got < 95 {
		t.Errorf("known patients' are guessed %.1f%% of the time", got)
	}
}

func TestTheHoldOutLeavesAUserForEachNode(t *testing.T) {
	config := configOf(t, "data.user=patient data.partition=natural data.test_fraction=0.5")
	config.Data.Path = writePatients(t, 12)
	for nodes, want := range map[int]string{11: "1 of the 12 users are held out", 12: "no user can be held out whole"} {
		config.Nodes = &nodes
		description, err := experiment.Check(config, experiment.Options{})
		if err != nil || !strings.Contains(description, want) {
			t.Errorf("%d nodes: error %v, and:\n%s", nodes, err, description)
		}
	}
}

func TestKeysThatARunIgnoresGetANote(t *testing.T) {
	enterWorkbench(t)
	var notices []string
	o := experiment.Options{Out: t.TempDir(), Notice: func(message string) { notices = append(notices, message) }}
	unused := func() []string {
		return slices.DeleteFunc(notices, func(notice string) bool { return !strings.Contains(notice, "no effect") })
	}
	config := configOf(t, "sharing.alpha=0.3 federated.keep=0.5 data.label=y")
	check(t, runOnFakeClock(t, config, o))
	want := []string{
		"these keys are set, but have no effect on this data: data.label",
		"these keys are set, but have no effect with the other settings: sharing.alpha, federated.keep",
	}
	if got := unused(); !slices.Equal(got, want) {
		t.Errorf("a run says %q", got)
	}

	saved, err := configs.Load(filepath.Join(o.Out, "config.toml"))
	check(t, err)
	if ignored := saved.Ignored(); ignored != nil {
		t.Errorf("a run's own config has the ignored keys %q", ignored)
	}

	notices = nil
	o.Out = t.TempDir()
	config.Data.Label = ""
	_, err = experiment.Sweep(t.Context(), config, experiment.Grid{Vary: []string{"sharing.strategy=full,topk"}, Seeds: 1}, o)
	check(t, err)
	if got := unused(); len(got) != 1 || !strings.HasSuffix(got[0], "settings: federated.keep") {
		t.Errorf("a sweep says %q", got)
	}
}
