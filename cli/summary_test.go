package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"html"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/net/porttest"
	"github.com/starling-learn/starling/internal/runlog"
)

// scoredRun is a run that has ended, as one machine sees it.
type scoredRun struct {
	*experiment.Summary
	out, closing string
}

func orFail[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// scoresConfig loads a folder of testdata, or else the defaults with a linear model, and applies some assignments.
func scoresConfig(t *testing.T, folder string, assignments ...string) *configs.Config {
	t.Helper()
	c := configs.Default()
	c.Model.Name = "linear"
	c.Network.Transport = "memory"
	if folder != "" {
		c = orFail(configs.Load(filepath.Join("testdata", folder, "c.toml")))(t)
	}
	for _, assignment := range assignments {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func runScored(t *testing.T, c *configs.Config, o experiment.Options) (scoredRun, error) {
	s, err := experiment.Run(t.Context(), c, o)
	if err != nil {
		return scoredRun{}, err
	}
	var closing strings.Builder
	printSummary(&closing, s, c, o.Out)
	return scoredRun{s, o.Out, closing.String()}, nil
}

func runAlone(t *testing.T, c *configs.Config) scoredRun {
	t.Helper()
	return orFail(runScored(t, c, experiment.Options{Out: t.TempDir()}))(t)
}

// runOnTwo gives each of two machines a folder of its own. Machine 1 has the last node.
func runOnTwo(t *testing.T, c *configs.Config) (runs [2]scoredRun) {
	t.Helper()
	c = c.Clone()
	port := porttest.Reserve(t, 8)
	c.Network.Transport = "libp2p"
	c.Cluster.Machines = []string{fmt.Sprint("127.0.0.1:", port), fmt.Sprint("127.0.0.1:", port+4)}
	c.Cluster.NodesPerMachine = []int{*c.Nodes - 1, 1}
	c.Cluster.SecretFile = tempFile(t, "secret", strings.Repeat("s", 32))
	var errs [2]error
	var machines sync.WaitGroup
	for m := range runs {
		o := experiment.Options{Out: t.TempDir(), Machine: m}
		machines.Go(func() { runs[m], errs[m] = runScored(t, c, o) })
	}
	machines.Wait()
	return orFail(runs, errors.Join(errs[:]...))(t)
}

func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	return orFail(path, os.WriteFile(path, []byte(content), 0o600))(t)
}

func (r scoredRun) file(t *testing.T, name string) string {
	t.Helper()
	return string(orFail(os.ReadFile(filepath.Join(r.out, filepath.FromSlash(name))))(t))
}

func expectWithin(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
}

func expectMetrics(t *testing.T, got, want map[string]float64, tolerance float64) {
	t.Helper()
	if !maps.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance*max(1, math.Abs(b)) }) {
		t.Errorf("the metrics are %v, want %v", got, want)
	}
}

// allTestRows returns the path of a file with the test rows of all three sites.
func allTestRows(t *testing.T) string {
	t.Helper()
	var all string
	for site := range 3 {
		text := orFail(os.ReadFile(fmt.Sprintf("testdata/three-sites/t%d.csv", site)))(t)
		header, rows, _ := strings.Cut(string(text), "\n")
		if site == 0 {
			all = header + "\n"
		}
		all += rows
	}
	return tempFile(t, "all.csv", all)
}

func TestGossipIsAlsoScoredOverAllRows(t *testing.T) {
	c := scoresConfig(t, "unequal-sites")
	alone := runAlone(t, c)
	if alone.Metrics["accuracy"] != 88 || fmt.Sprintf("%.1f", *alone.AccuracyMean) != "46.3" || !alone.Pooled {
		t.Errorf("the metrics are %v, and the mean accuracy %v", alone.Metrics, *alone.AccuracyMean)
	}
	expectWithin(t, alone.closing, "accuracy  46.32% mean, 0.00% lowest; 88.00% over all 200 test samples\n")
	expectWithin(t, alone.file(t, "report.html"), ">88.00%<", "mean over nodes 46.32%")

	// Nothing is evaluated again, so the counts must come from the checkpoints.
	if err := os.Remove(filepath.Join(alone.out, runlog.SummaryFile)); err != nil {
		t.Fatal(err)
	}
	for range 2 { // and then from the summary
		resumed := orFail(runScored(t, c, experiment.Options{Out: alone.out, Resume: true}))(t)
		expectMetrics(t, resumed.Metrics, alone.Metrics, 0)
		expectWithin(t, resumed.closing, "88.00% over all 200", "baseline  50.50%")
	}

	machines := runOnTwo(t, c)
	expectMetrics(t, machines[0].Metrics, alone.Metrics, 0)
	expectWithin(t, machines[0].closing, "site      machine 0 has accuracy 92.63% on 190 test samples\n")
	expectWithin(t, machines[1].closing, "accuracy  0.00% over this machine's 10 test samples\n")
}

func TestACoordinatorPoolsItsClientsCounts(t *testing.T) {
	pooled := runAlone(t, scoresConfig(t, "three-sites"))
	var last runlog.Metrics
	log := filepath.Join(runlog.NodeDir(pooled.out, runlog.Coordinator), runlog.MetricsFile)
	if err := runlog.EachLine(log, func(m runlog.Metrics) { last = m }); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(last.Confusion, [][]int{{47, 8}, {14, 81}}) || last.AUC == nil {
		t.Fatalf("the coordinator has logged %+v", last)
	}
	expectWithin(t, pooled.closing, "accuracy  85.33% over all 150 test samples, 55.00% lowest\n")

	// The same model, tested in one place on the same rows.
	exact := runAlone(t, scoresConfig(t, "three-sites", "data.test_path="+allTestRows(t)))
	expectWithin(t, exact.closing, "accuracy  85.33%\n")
	if miss := math.Abs(*last.AUC - exact.Metrics["auc"]); miss > *pooled.AUCError+1e-12 || *pooled.AUCError > 0.002 {
		t.Errorf("the AUC is %v ± %v, and the exact one %v", *last.AUC, *pooled.AUCError, exact.Metrics["auc"])
	}
	exact.Metrics["auc"] = *last.AUC
	expectMetrics(t, pooled.Metrics, exact.Metrics, 1e-12)
}

func TestEverySiteGetsTheFinalModelAndItsOwnScore(t *testing.T) {
	for name, c := range map[string]struct {
		assignments []string
		samples     int
	}{
		"its own test rows":  {[]string{"federated.sample_rate=0.4"}, 30},
		"a common test file": {[]string{"data.test_path=" + allTestRows(t)}, 150},
	} {
		t.Run(name, func(t *testing.T) {
			machines := runOnTwo(t, scoresConfig(t, "three-sites", c.assignments...))
			model := machines[0].file(t, "nodes/coordinator/model.safetensors")
			if machines[0].file(t, "nodes/0/model.safetensors") != model || machines[1].file(t, "nodes/2/model.safetensors") != model {
				t.Error("a site has another model than the coordinator")
			}
			accuracy := *machines[0].Nodes[2].Accuracy
			expectWithin(t, machines[1].closing, fmt.Sprintf("machine 1 has accuracy %.2f%% on %d test samples\n", accuracy, c.samples))
			if own := machines[1]; own.Metrics["accuracy"] != accuracy || own.Baseline == nil {
				t.Errorf("machine 1 has the metrics %v, want an accuracy of %v", own.Metrics, accuracy)
			}
		})
	}
}

// rareTable has a class of 2 in 100 that lies a little higher, and whose name is markup.
func rareTable(t *testing.T) string {
	r := rand.New(rand.NewPCG(1, 2))
	text := "x,outcome\n"
	for row := range 1500 {
		if row%50 == 0 {
			text += fmt.Sprintf("%.3f,<b>ill\n", 1.5+r.NormFloat64()/4)
		} else {
			text += fmt.Sprintf("%.3f,well\n", r.NormFloat64())
		}
	}
	return tempFile(t, "rare.csv", text)
}

func TestAModelThatFindsNoRareCaseIsCalledOut(t *testing.T) {
	c := scoresConfig(t, "", "mode=fedavg", "nodes=2", "rounds=60", "data.path="+rareTable(t))
	r := runAlone(t, c)
	warnings := []string{
		`model is no better than always guessing "well"`,
		`class "<b>ill" is never predicted, though it has 6 of the 300 test samples`, `train.class_weights = "balanced"`,
	}
	expectWithin(t, r.closing, "accuracy  98.00%\nbalanced  50.00%\n", `baseline  98.00% by always guessing the commonest class, "well"`)
	expectWithin(t, r.closing, warnings...)
	page := r.file(t, "report.html")
	expectWithin(t, html.UnescapeString(page), warnings...)
	if strings.Contains(page, "<b>") {
		t.Error("a class's name has become markup")
	}
	if r.Baseline.Beaten || !reflect.DeepEqual(r.NeverPredicted, []runlog.ClassCount{{Class: "<b>ill", Samples: 6}}) {
		t.Errorf("the summary has %+v and %v", r.Baseline, r.NeverPredicted)
	}

	c.Train.ClassWeights = &configs.ClassWeights{Balanced: true}
	weighted := runAlone(t, c)
	expectWithin(t, weighted.closing, "but the balanced accuracy is")
	if weighted.NeverPredicted != nil || weighted.Metrics["balanced_accuracy"] < 80 {
		t.Errorf("with weights, the run ends with:\n%s", weighted.closing)
	}
}

// priceTable has prices of 200,000 + 50,000·x, give or take 5,000.
func priceTable(t *testing.T) string {
	r := rand.New(rand.NewPCG(3, 4))
	text := "x,price\n"
	for range 500 {
		x := r.NormFloat64()
		text += fmt.Sprintf("%.4f,%.0f\n", x, 200_000+50_000*x+5000*r.NormFloat64())
	}
	return tempFile(t, "prices.csv", text)
}

func TestRegressionIsReportedInTheUsersUnits(t *testing.T) {
	prices := []string{"data.task=regression", "data.path=" + priceTable(t), "nodes=4", "rounds=100", "eval.every=50"}
	for _, mode := range []string{"gossip", "fedavg", "coded-train"} {
		c := scoresConfig(t, "", append(prices, "mode="+mode, "coded.stragglers=1", "coded.lrs=0.1,0.1,0.1")...)
		r := runAlone(t, c)
		rmse, guess := r.Metrics["rmse"], r.Baseline.Metrics["rmse"]
		if math.Abs(rmse-5000) > 1000 || math.Abs(guess-50_000) > 10_000 || r.Metrics["r2"] < 0.98 || !r.Baseline.Beaten {
			t.Errorf("%s has the metrics %v, and the baseline %v", mode, r.Metrics, guess)
		}
		expectWithin(t, r.closing, fmt.Sprintf("rmse      %.0f\n", rmse), "by always guessing the mean")
		page := r.file(t, "report.html")
		expectWithin(t, page, `id="rmse-rounds"`, `id="r2-rounds"`, fmt.Sprintf(">%.0f<", rmse))
		if r.AccuracyMean != nil || strings.Contains(strings.ToLower(r.closing+page), "accuracy") {
			t.Errorf("%s speaks of an accuracy", mode)
		}
		if mode == "coded-train" {
			expectWithin(t, r.closing, fmt.Sprintf("models    rmse %.0f ", r.ModelRMSE[0]))
		}
	}
	untrained := runAlone(t, scoresConfig(t, "", append(prices, "rounds=1", "train.lr=0", "seed=2")...))
	if said := strings.Contains(untrained.closing, "no better than always guessing the mean"); said != (untrained.Metrics["r2"] <= 0) {
		t.Errorf("an untrained model ends with:\n%s", untrained.closing)
	}
}

func TestASweepOfRegressionsComparesTheirErrors(t *testing.T) {
	c := scoresConfig(t, "", "data.task=regression", "data.path="+priceTable(t), "nodes=2", "rounds=20")
	grid := experiment.Grid{Vary: []string{"train.lr=0,0.05"}, Seeds: 1}
	o := experiment.Options{Out: t.TempDir()}
	result := orFail(experiment.Sweep(t.Context(), c, grid, o))(t)
	rmse := result.Rows[1].Metrics["rmse"].Mean
	if rmse > 6000 || result.Rows[0].Metrics["rmse"].Mean < 2*rmse || strings.Contains(result.Table, "accuracy") {
		t.Errorf("the table is:\n%s", result.Table)
	}
	folder := scoredRun{out: o.Out}
	expectWithin(t, result.Table, fmt.Sprintf(" %.0f ", rmse))
	expectWithin(t, folder.file(t, "report.html"), `id="final-rmse-bytes"`)
	head := orFail(csv.NewReader(strings.NewReader(folder.file(t, "results.csv"))).Read())(t)
	expectWithin(t, strings.Join(head, " "), "spectral_gap accuracy_mean accuracy_ci95 bytes_mean", "metrics.rmse_mean")

	grid.Target = new(50.0)
	if _, err := experiment.Sweep(t.Context(), c, grid, o); !errors.Is(err, experiment.ErrRefused) {
		t.Errorf("with a target, the error is %v", err)
	}
}
