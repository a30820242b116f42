package report

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog/plan"
)

func TestDifferencesArePairedBySeed(t *testing.T) {
	cheap := named("B", 69, 74, 79)
	cheap.bytes = 40
	dir := madeUpSweep(t, plan.Plan{}, named("A", 60, 64, 68), cheap, named("C", diverges, 65, 71))
	tables := tablesOf(t, load(t, plan.View{}, dir))
	// Student's t has a closed form with one and with two degrees of freedom.
	// B gains 9, 10 and 11: the standard error is 1/√3. C has only the last two seeds, and gains 1 and 3.
	tOfB := 10 * math.Sqrt(3)
	wanted := [][]float64{
		{3, 10, 0.95 * math.Sqrt(2/(1-0.95*0.95)) / math.Sqrt(3), 1 - tOfB/math.Sqrt(2+tOfB*tOfB), 0, 25},
		{2, 2, math.Tan(0.475 * math.Pi), 1 - 2*math.Atan(2)/math.Pi, 1, 1},
	}
	rows := columns(t, tables, "paired.csv", "pairs", "difference_mean", "difference_ci95", "p", "diverged", "times_fewer_bytes")
	for i, want := range wanted {
		for j, text := range strings.Fields(rows[i]) {
			if got, _ := strconv.ParseFloat(text, 64); math.Abs(got-want[j]) > 1e-6 {
				t.Errorf("got %s, want %v", rows[i], want)
			}
		}
	}
	expectAll(t, read(t, tables, "summary.tex"),
		`B & 3/3 & 0 & 74.00\,$\pm$\,12.42`, `$+$10.00\rlap{\,$\pm$\,2.48}`, "C & 2/3 & 1 & 68.00")
	expectEqual(t, columns(t, tables, "summary.csv", "label", "runs", "diverged", "node_bytes_mean"),
		"A 3 0 2000", "B 3 0 80", "C 2 1 2000")
	expectEqual(t, columns(t, tables, "runs.csv", "label", "seed", "status", "accuracy")[5:8],
		"B 3 complete 79", "C 1 diverged ", "C 2 complete 65")
	expectEqual(t, columns(t, tables, "curves.csv", "metric", "round", "node_bytes", "runs", "mean", "min", "max")[:2],
		"accuracy 1 1000 3 32 30 34", "accuracy 2 2000 3 64 60 68")

	// Runs that are named one by one are paired by their seeds, and not by their order.
	var runs []string
	for _, name := range []string{"a/cell=0/seed-1", "a/cell=0/seed-2", "b/cell=1/seed-3", "b/cell=1/seed-2"} {
		runs = append(runs, filepath.Join(dir, "setting="+name))
	}
	for i, seed := range []string{"3", "2"} {
		write(t, filepath.Join(runs[2+i], "config.toml"), "nodes = 2\nrounds = 2\nseed = "+seed)
	}
	expectEqual(t, columns(t, tablesOf(t, load(t, plan.View{}, runs...)), "paired.csv", "label", "pairs", "difference_mean"),
		"rounds=2 1 10")
}

func TestABaselineWithAGridIsMatchedCellByCell(t *testing.T) {
	cell := func(setting, kind string, accuracy float64) madeUpCell {
		return named(setting, accuracy).with([]string{kind}, "graph.kind")
	}
	dir := madeUpSweep(t, plan.Plan{Keys: []string{"graph.kind"}, View: &plan.View{Baseline: "Full"}},
		cell("Top-k", "ring", 50), cell("Top-k", "full", 70), cell("Full", "ring", 60), cell("Full", "full", 75))
	expectEqual(t, columns(t, tablesOf(t, load(t, plan.View{}, dir)), "paired.csv", "label", "baseline", "difference_mean"),
		"Top-k, ring Full, ring -10", "Top-k, full Full, full -5")
}

// tunedSweep has chosen a rate for A, and none yet for B.
func tunedSweep(t *testing.T, view *plan.View) string {
	t.Helper()
	tried := func(cell madeUpCell, lr string, trial bool) madeUpCell {
		cell.Tuned = []string{"train.lr"}
		cell.Trial = trial
		return cell.with([]string{lr}, "train.lr")
	}
	best := tried(named("A", 70, 72), "0.1", false)
	best.Edge = best.Tuned
	return madeUpSweep(t, plan.Plan{Keys: []string{"train.lr"}, View: view},
		best, tried(named("A", 99, diverges), "9", true), tried(named("B", 50), "0.1", true), tried(named("B", 60), "9", true))
}

func TestOnlyWhatTuningChoseIsCompared(t *testing.T) {
	dir := tunedSweep(t, nil)
	page := load(t, plan.View{}, dir)
	tables := tablesOf(t, page)
	expectEqual(t, columns(t, tables, "summary.csv", "label", "train.lr", "accuracy_mean"), "A 0.1 71", "B  ")
	expectEqual(t, columns(t, tables, "tuning.csv", "label", "train.lr", "diverged", "chosen")[:2], "A 0.1 0 true", "A 9 1 false")
	expectEqual(t, columns(t, tables, "runs.csv", "trial"), "false", "false", "true", "true", "true", "true")
	expectAll(t, page.Outcome.text(), "0.1*")
	expectAll(t, textOf(t, page, "accuracy-rounds"), " B (1 of 1 unfinished) ")

	expectEqual(t, labels(load(t, plan.View{}, filepath.Join(dir, "setting=a"))), "A, lr=0.1", "A, lr=9")
	expectEqual(t, labels(load(t, plan.View{}, filepath.Join(dir, "setting=a", "cell=0"))), "A")
	if err := os.Remove(filepath.Join(dir, plan.File)); err != nil {
		t.Fatal(err)
	}
	expectEqual(t, labels(load(t, plan.View{}, filepath.Join(dir, "setting=a"))), "lr=0.1", "lr=9")
}

func TestPublishRemovesOnlyItsOwnStaleFiles(t *testing.T) {
	view := &plan.View{Metrics: []string{"accuracy", "accuracu"}, X: []string{"rounds"}}
	dir := madeUpSweep(t, plan.Plan{View: view}, named("A", 70, diverges))
	stays := map[string]bool{
		"figures/loss-bytes.pdf": false, "figures/final-metric-reward-node-bytes.svg": false, "tables/paired.tex": false,
		"figures/my-loss-bytes.pdf": true, "figures/loss-bytes.png": true, "tables/summary.old.tex": true,
	}
	for name := range stays {
		write(t, filepath.Join(dir, name), "")
	}
	published, err := Publish(dir)
	if err != nil {
		t.Fatal(err)
	}
	stays["figures/accuracy-rounds.pdf"] = true
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s should be there: %v", name, want)
		}
	}
	expectAll(t, strings.Join(published.Warnings, ""), `"accuracu"; did you mean "accuracy"`)
	expectEqual(t, columns(t, dir, plan.ResultsFile, "setting", "runs", "accuracy_mean", "diverged"), "A 1 70 1")
}

func TestLabelsStayTextInTables(t *testing.T) {
	view := plan.View{Labels: map[string]string{"A": `=1 & 5% \input{x}_α`, "B": "[b] --<"}}
	tables := tablesOf(t, load(t, view, madeUpSweep(t, plan.Plan{}, named("A", 1), named("B", 2))))
	expectAll(t, read(t, tables, "summary.tex"),
		"\n"+`=1 \& 5\% \textbackslash{}input\{x\}\_$\alpha$ & `, "\n"+`{[}b] -{}-{}\textless{} & `)
	expectEqual(t, columns(t, tables, "summary.csv", "label"), `'=1 & 5% \input{x}_α`, "[b] --<")
}

func TestAScoreWithoutACurveIsTabled(t *testing.T) {
	dir := madeUpSweep(t, plan.Plan{}, named("A", 70))
	if err := os.RemoveAll(filepath.Join(dir, "setting=a/cell=0/seed-1/nodes")); err != nil {
		t.Fatal(err)
	}
	expectAll(t, load(t, plan.View{}, dir).Outcome.text(), "70.00")
}
