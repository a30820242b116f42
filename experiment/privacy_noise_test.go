package experiment_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/numeric/accountant"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/models"
)

func vectorIn(t *testing.T, out, node string) []float32 {
	t.Helper()
	m, err := models.Load(filepath.Join(out, "nodes", node, "model.safetensors"))
	check(t, err)
	return m.Vector()
}

// movement returns how far a run takes each value of a node's model from the initial one.
func movement(t *testing.T, assignments, node string) (moved []float64) {
	t.Helper()
	start := vectorIn(t, complete(t, configOf(t, assignments+" privacy.noise=0 rounds=1 train.lr=0")), node)
	for i, v := range vectorIn(t, complete(t, configOf(t, assignments)), node) {
		moved = append(moved, float64(v-start[i]))
	}
	return moved
}

// With this much noise the gradients do not count, so the model takes a random walk.
func TestARunAddsNoiseOfTheStatedDeviation(t *testing.T) {
	enterWorkbench(t)
	const loud = "privacy.noise=1000 privacy.clip=0.0001 privacy.seeded=true model.hidden=150 eval.every=0 "
	for _, c := range []struct {
		assignments, node string
		want              float64
	}{
		{"nodes=1", "0", 0.1 * 0.1 / 4 * math.Sqrt(8)},                                      // lr·σ·C/batch, in 8 steps
		{"nodes=1 train.batch=1 train.steps=4", "0", 0.1 * 0.1 * math.Sqrt(16)},             // many batches are empty
		{"nodes=1 train.batch=200 rounds=1", "0", 0.1 * 0.1 / 96 * math.Sqrt(2)},            // a batch is all 96 samples
		{byNode, "coordinator", 0.1 / 4 * math.Sqrt(4)},                                     // σ·C/clients, in 4 rounds
		{byNode + "federated.sample_rate=0.125", "coordinator", 0.1 / 0.5 * math.Sqrt(4.0)}, // most rounds have no client
	} {
		if got := stat.StdDev(movement(t, loud+c.assignments, c.node), nil); math.Abs(got/c.want-1) > 0.03 {
			t.Errorf("%s: the model moves by a deviation of %v, want %v", c.assignments, got, c.want)
		}
	}
}

func TestEachClientsChangeIsClippedAndCountsAlike(t *testing.T) {
	enterWorkbench(t)
	const quiet = byNode + onSites + "privacy.noise=1e-6 privacy.seeded=true rounds=1 "
	squared := 0.0
	for _, d := range movement(t, quiet+"nodes=1 privacy.clip=0.01", "coordinator") {
		squared += d * d
	}
	if norm := math.Sqrt(squared); math.Abs(norm-0.01) > 1e-5 {
		t.Errorf("one client moves the model by %v, want the clip", norm)
	}
	plain := movement(t, inFedAvg+onSites+"federated.weighting=uniform rounds=1", "coordinator")
	for i, d := range movement(t, quiet+"privacy.clip=5", "coordinator") {
		if math.Abs(d-plain[i]) > 2e-5 {
			t.Fatalf("under a wide clip value %d moves by %v, and in a uniform mean by %v", i, d, plain[i])
		}
	}
}

func TestTwoPrivateRunsWithOneSeedDifferUnlessSeeded(t *testing.T) {
	enterWorkbench(t)
	for _, unit := range []string{"", byNode} {
		for _, seeded := range []bool{false, true} {
			config := configOf(t, fmt.Sprint(unit, "rounds=1 privacy.noise=1 privacy.seeded=", seeded))
			first := observeFolder(t, complete(t, config))
			if same := first[model] == observeFolder(t, complete(t, config))[model]; same != seeded {
				t.Errorf("%s with seeded = %v: the same models: %v", unit, seeded, same)
			}
		}
	}
}

func resume(t *testing.T, out, assignments string) error {
	t.Helper()
	return runOnFakeClock(t, configOf(t, assignments), experiment.Options{Out: out, Resume: true})
}

// loseCheckpoints leaves a folder as if its run had been killed before its first checkpoint.
func loseCheckpoints(t *testing.T, out string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(out, "nodes", "*", "checkpoint-*"))
	check(t, err)
	for _, path := range append(paths, filepath.Join(out, "summary.json")) {
		check(t, os.Remove(path))
	}
	settings := filepath.Join(out, "settings.json")
	write(t, settings, strings.Replace(read(t, settings), `"checkpointed": true`, `"checkpointed": false`, 1))
}

func TestRepeatedRoundsReleaseNothingNew(t *testing.T) {
	enterWorkbench(t)
	for node, assignments := range map[string]string{
		"0":           "privacy.epsilon=3 train.momentum=0.5 train.flip=true",
		"1":           inFedAvg + "privacy.epsilon=3",
		"coordinator": byNode + "privacy.epsilon=3 federated.sample_rate=0.5",
	} {
		out := complete(t, configOf(t, assignments))
		path := filepath.Join(out, "nodes", node, "privacy.secret")
		ledger, first, spent := read(t, path), observeFolder(t, out), *summaryIn(t, out).Privacy
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("the secret is %v: %v", info, err)
		}
		loseCheckpoints(t, out)
		check(t, resume(t, out, assignments))
		if observeFolder(t, out)[model] != first[model] || read(t, path) != ledger || *summaryIn(t, out).Privacy != spent {
			t.Errorf("%s: doing the rounds again gives other models, or spends more", assignments)
		}
	}
}

func TestARoundIsNotRepeatedFromAnotherModel(t *testing.T) {
	enterWorkbench(t)
	const assignments = "privacy.noise=1 nodes=2 rounds=2"
	out := complete(t, configOf(t, assignments))
	spent := *summaryIn(t, out).Privacy
	// Node 1 is replaced, and has another secret. So node 0 begins its second round from another model.
	loseCheckpoints(t, out)
	check(t, os.RemoveAll(filepath.Join(out, "nodes", "1")))
	check(t, resume(t, out, assignments))
	events := read(t, filepath.Join(out, "nodes", "0", "events.jsonl"))
	if strings.Count(events, `"withheld"`) != 1 || !strings.Contains(events, `"round":2`) {
		t.Errorf("node 0 has the events %s", events)
	}
	if trained := strings.Count(read(t, filepath.Join(out, "nodes", "0", "metrics.jsonl")), "train_loss"); trained != 1 {
		t.Errorf("node 0 has trained in %d rounds, want only the first", trained)
	}
	if now := *summaryIn(t, out).Privacy; now != spent {
		t.Errorf("the run had spent %v, and now %v", spent, now)
	}
}

func TestAResumeKeepsWithinTheBudget(t *testing.T) {
	enterWorkbench(t)
	out := complete(t, configOf(t, "privacy.epsilon=3"))
	expectRefusal(t, resume(t, out, "privacy.epsilon=3 rounds=5"), "would pass")
	expectRefusal(t, resume(t, out, "privacy.epsilon=4"), "privacy.epsilon is 4")
	expectRefusal(t, resume(t, out, "rounds=5"), "privacy.epsilon is unset")
	path := filepath.Join(out, "nodes", "1", "privacy.secret")
	write(t, path, regexp.MustCompile(`"noise":[0-9.]+`).ReplaceAllString(read(t, path), `"noise":0.5`))
	expectRefusal(t, resume(t, out, "privacy.epsilon=3"), "node 1 was set to 0.5")

	out = complete(t, configOf(t, "privacy.noise=1"))
	check(t, resume(t, out, "privacy.noise=1 rounds=6"))
	if got, want := summaryIn(t, out).Privacy.Epsilon, (accountant.Steps{Rate: 4. / 24, Count: 12}).Epsilon(1, 1e-5); got != want {
		t.Errorf("the longer run has ε = %v, want %v", got, want)
	}
	check(t, os.Remove(filepath.Join(out, "nodes", "2", "privacy.secret")))
	expectRefusal(t, resume(t, out, "privacy.noise=1 rounds=7"), "privacy.secret is missing")
}

func TestASecretIsNotUsedOnOtherRows(t *testing.T) {
	enterWorkbench(t)
	const assignments = onSites + "privacy.noise=1"
	out := complete(t, configOf(t, assignments))
	loseCheckpoints(t, out)
	check(t, os.Remove(filepath.Join(out, "nodes", "1", runlog.RowsFile)))
	write(t, "site-1.csv", tableText(61))
	expectRefusal(t, resume(t, out, assignments), "node 1 has other samples")
}

func TestUnderPrivacyARosterChangesOnlyIfTheNodesKeepTheirSamples(t *testing.T) {
	t.Parallel()
	divided := newConsortium(t, false, "privacy.noise=1")
	divided.list("a:1@0 b:2").complete("rounds=1")
	// Its larger shard would give the first round a lower chance than it had.
	regrouped := divided.list("a:1@0 b:1").start("a", "rounds=2 network.patience=1s", experiment.Options{})
	regrouped.wait()
	expectRefusal(t, regrouped.err, "has other samples")

	own := newConsortium(t, false, onSites+"privacy.noise=1 data.path=DIR/{site}.csv")
	for i, site := range []string{"a", "b", "c"} {
		write(t, filepath.Join(own.dir, site+".csv"), tableText(40+10*i))
	}
	own.list("a:1@0 b:1").complete("rounds=1")
	if first, _ := own.list("a:1@0 c:1 b:1").complete("rounds=2"); first.summary.Rounds != 2 {
		t.Errorf("with files of their own, the sites end after %d rounds", first.summary.Rounds)
	}
}

func TestAMachineWithoutTheCoordinatorVouchesOnlyForAWholeRun(t *testing.T) {
	enterWorkbench(t)
	for assignments, partial := range map[string]bool{"rounds=2": false, "rounds=1000 duration=1ms": true} {
		folders := runOnTwoMachines(t, byNode+"nodes=2 privacy.noise=1 "+assignments)
		var clients runlog.Summary
		check(t, json.Unmarshal([]byte(read(t, filepath.Join(folders[1], "summary.1.json"))), &clients))
		got, want := *clients.Privacy, *summaryIn(t, folders[0]).Privacy
		if got.Partial != partial || want.Partial || !partial && got != want {
			t.Errorf("%s: machine 1 says %+v, and the coordinator's %+v", assignments, got, want)
		}
	}
}

func TestABudgetWithADurationGetsANote(t *testing.T) {
	enterWorkbench(t)
	for assignments, noted := range map[string]bool{
		"privacy.epsilon=3 duration=1s": true, "privacy.epsilon=3": false, "privacy.noise=1 duration=1s": false,
	} {
		plan, err := experiment.Check(configOf(t, assignments), experiment.Options{})
		check(t, err)
		if strings.Contains(fmt.Sprint(plan), "the noise is chosen for all of rounds") != noted {
			t.Errorf("%s has the plan %v", assignments, plan)
		}
	}
}

func TestASampledClientPaysOnlyForItsRounds(t *testing.T) {
	enterWorkbench(t)
	out := complete(t, configOf(t, inFedAvg+"privacy.noise=1 federated.sample_rate=0.5 rounds=6"))
	for _, n := range summaryIn(t, out).Nodes {
		rounds := strings.Count(read(t, filepath.Join(out, "nodes", fmt.Sprint(n.ID), "metrics.jsonl")), "\n")
		if want := (accountant.Steps{Rate: 4. / 24, Count: 2 * rounds}).Epsilon(1, 1e-5); n.Privacy.Epsilon != want {
			t.Errorf("client %d has ε = %v after %d rounds, want %v", n.ID, n.Privacy.Epsilon, rounds, want)
		}
	}
}

func TestManyUnlikeNodesKeepWithinTheBudget(t *testing.T) {
	enterWorkbench(t)
	s := summaryIn(t, complete(t, configOf(t, "privacy.epsilon=2 privacy.seeded=true nodes=65 data.partition=contiguous "+
		"train.batch=1 train.steps=67 rounds=1 model.name=linear eval.samples=4")))
	for _, n := range []int{0, 64} {
		samples := 0
		for _, count := range s.Nodes[n].Labels {
			samples += count
		}
		own := s.Nodes[n].Privacy
		exact := accountant.Steps{Rate: 1 / float64(samples), Count: 67}.Epsilon(own.Noise, 1e-5)
		if exact > own.Epsilon || own.Epsilon > 2 || exact < 1.9 {
			t.Errorf("node %d reports %+v, and has ε = %v", n, own, exact)
		}
	}
}

// Machine 0 has the site with the most rows here, and writes into its summary all that the other has told it.
func TestUnderPrivacyOnlyTheAccountLeavesAMachine(t *testing.T) {
	enterWorkbench(t)
	write(t, "site-0.csv", tableText(200))
	for name, c := range map[string]struct {
		assignments string
		told        string // the metrics of the other machine's nodes
	}{
		"gossip":      {"eval.train=true", ""},
		"fedavg":      {inFedAvg, ""},
		"by node":     {byNode, ""},
		"common test": {"data.test_path=other.csv eval.train=true", "accuracy auc balanced_accuracy loss"},
	} {
		t.Run(name, func(t *testing.T) {
			const private = " privacy.epsilon=3 data.validation=0.2 cluster.nodes_per_machine=1,2"
			out := runOnTwoMachines(t, onSites+c.assignments+private)[0]
			s := summaryIn(t, out)
			for _, n := range s.Nodes[1:] {
				told := strings.Fields(c.told)
				if len(n.Metrics) != len(told) || n.TrainLoss != nil || n.Labels != nil || (n.TestSamples > 0) != (len(told) > 0) {
					t.Errorf("machine 0 knows %+v", n)
				}
			}
			if s.AccuracyMean == nil || s.Nodes[0].TrainLoss == nil {
				t.Errorf("machine 0 lacks its own scores: %+v", s)
			}
			worst := s.Nodes[1] // it has the fewest rows
			if s.Coordinator != nil {
				if log := read(t, filepath.Join(out, "nodes", "coordinator", "metrics.jsonl")); strings.Contains(log, "loss") {
					t.Errorf("the coordinator has logged %s", log)
				}
				if s.Privacy.Unit == "node" {
					worst = *s.Coordinator
				}
			}
			if p := s.Privacy; p.Noise != worst.Privacy.Noise || p.Epsilon > 3 || p.Epsilon < 2.99 || p.Partial {
				t.Errorf("the run has %+v, and the node that is worst off %+v", p, worst.Privacy)
			}
		})
	}
}

func TestWhatPrivacyCannotCoverIsRefused(t *testing.T) {
	enterWorkbench(t)
	for assignments, says := range map[string]string{
		"privacy.noise=1":                    "each give the other",
		"privacy.unit=node":                  `set mode = "fedavg"`,
		inUncoded:                            "not under coded-train",
		inServing:                            "not under coded-serve",
		inScaleFL:                            "not under scalefl",
		withResNet:                           "batch norm",
		withResNet + byNode:                  "statistics",
		"train.class_weights=balanced":       "counts of labels",
		onSites + "data.agree=true":          "exact totals",
		"python.learner=task.py:make":        "Opacus",
		byNode + "federated.secure=true":     "federated.secure hides",
		"privacy.epsilon=1e-9 rounds=100000": "out of reach",

		onSites + "nodes=1 data.mean=[] data.std=[]":     "the scaling comes from the rows",
		byNode + onCluster + "federated.sample_rate=0.5": "must be secret",
	} {
		_, err := experiment.Check(configOf(t, "privacy.epsilon=3 privacy.delta=1e-12 "+assignments), experiment.Options{})
		expectRefusal(t, err, says)
	}
	_, err := experiment.Check(configOf(t, "privacy.clip=2"), experiment.Options{})
	expectRefusal(t, err, "protects nothing without")
}
