package main

import (
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

// smallStudy makes a run take a few hundredths of a second.
var smallStudy = set(
	"network.transport=memory",
	"model.name=linear",
	"nodes=4",
	"rounds=6",
	"eval.every=2",
	"eval.samples=100",
	"train.steps=2",
)

func startSweep(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	return starling(t, dir, slices.Concat([]string{"sweep", "quickstart", "--out", "grid"}, smallStudy, args)...)
}

func studyFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// sweepResults returns the rows of results.csv, by column name.
func sweepResults(t *testing.T, dir string) (rows []map[string]string) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(studyFile(t, dir, "grid", "results.csv"))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestSweepComparesTopologies(t *testing.T) {
	dir := t.TempDir()
	args := []string{"--vary", "graph.kind=ring,full", "--seeds", "2", "--target", "2"}
	table := startSweep(t, dir, args...).expect(0, "run 4/4: graph.kind=full seed=2")
	a := readSummary(t, dir, "grid/graph.kind=ring/seed-1")
	b := readSummary(t, dir, "grid/graph.kind=ring/seed-2")
	if a.Nodes[0].ModelSHA256 == b.Nodes[0].ModelSHA256 {
		t.Error("the two seeds gave one model")
	}
	rows := sweepResults(t, dir)
	for name, want := range map[string]float64{
		"runs": 2, "edges": 4, "spectral_gap": 2.0 / 3, "bytes_mean": float64(a.BytesSent),
		"accuracy_mean": (*a.AccuracyMean + *b.AccuracyMean) / 2,
		"accuracy_ci95": 12.7062 * math.Abs(*a.AccuracyMean-*b.AccuracyMean) / 2,
		"reached":       2, "rounds_to_target_mean": 2, "bytes_to_target_mean": float64(a.BytesSent) / 3,
	} {
		if got, err := strconv.ParseFloat(rows[0][name], 64); err != nil || math.Abs(got-want) > 1e-4*want {
			t.Errorf("the ring's %s is %q, want %v", name, rows[0][name], want)
		}
	}
	if rows[1]["graph.kind"] != "full" || rows[1]["edges"] != "6" || !strings.Contains(table, "0.667") {
		t.Errorf("got %v and\n%s", rows[1], table)
	}
	expectFigures(
		t,
		studyFile(t, dir, "grid", "report.html"),
		"final-accuracy-bytes",
		"final-accuracy-gap",
		"accuracy-bytes",
		"topology-2",
	)

	again := startSweep(t, dir, args...).expect(0, "run 4/4: graph.kind=full seed=2 is already finished")
	if again != table {
		t.Errorf("the second time gave\n%s", again)
	}
	startSweep(
		t,
		dir,
		"--vary",
		"graph.kind=star,ring",
		"--target",
		"100",
	).expect(0, "graph.kind=ring seed=1 is already finished")
	row := sweepResults(t, dir)[0]
	if row["reached"] != "0" || row["rounds_to_target_mean"] != "" || row["accuracy_ci95"] != "" {
		t.Errorf("one run that misses the target gave %v", row)
	}
	startSweep(t, dir, append(args, set("train.lr=0.01")...)...).expect(2, "another config: train.lr is 0.01 here and 0.05 there")
	unset := slices.Concat(
		[]string{"sweep", "quickstart", "--out", "grid"},
		smallStudy,
		set("graph.kind=regular"),
		[]string{"--seeds", "1"},
	)
	starling(t, dir, append(unset, set("graph.degree=2")...)...).expect(0)
	starling(t, dir, unset...).expect(2, "graph.degree is unset here and 2 there")
}

func TestSweepRefusesBeforeAnyWork(t *testing.T) {
	dir := t.TempDir()
	for want, args := range map[string][]string{
		"did you mean":       {"--vary", "graph.knd=ring"},
		"model.name=nothing": {"--vary", "model.name=linear,nothing"},
		"do not match":       {"--vary", "model.hidden=[1,2"},
		"over the limit":     {"--vary", "rounds=1,2,3", "--seeds", "1000"},
		"twice":              {"--vary", "rounds=1", "--vary", "rounds=2"},
		"both choose":        {"--vary", "seed=1,2", "--seeds", "2"},
		"in percent":         {"--seeds", "2", "--target", "0.8"},
		"say what to sweep":  nil,
	} {
		startSweep(t, dir, args...).expect(2, want)
	}
	if _, err := os.Stat(filepath.Join(dir, "grid")); err == nil {
		t.Error("a refused sweep left a folder")
	}
	if err := os.Mkdir(filepath.Join(dir, "grid"), 0o777); err != nil {
		t.Fatal(err)
	}
	writeFile(t, dir, "grid/sweep.json", `{"format": 99}`)
	startSweep(t, dir, "--seeds", "1").expect(2, "format 99")
}

func TestSweepCountsADivergence(t *testing.T) {
	dir := t.TempDir()
	args := []string{"--vary", "train.lr=1e30,0.05", "--set", "model.name=mlp"}
	startSweep(t, dir, args...).expect(0, "1 of 2 runs diverged", "train.lr=1e30 seed=1")
	startSweep(t, dir, args...).expect(0, "1 of 2 runs diverged", "train.lr=1e30 seed=1 has diverged already")
	rows := sweepResults(t, dir)
	if rows[0]["runs"] != "0" || rows[0]["accuracy_mean"] != "" || rows[1]["runs"] != "1" {
		t.Errorf("got %v", rows)
	}
}

func TestSweepStopsAndResumes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt")
	}
	dir := t.TempDir()
	args := append(set("rounds=100000000", "eval.every=0"), "--seeds", "2")
	var rounds []int
	for _, text := range []string{"run 1/2", "resuming"} {
		p := startSweep(t, dir, args...)
		p.awaitText("/100000000")
		if err := p.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		p.expect(130, text, "at run 1 of 2")
		rounds = append(rounds, readSummary(t, dir, "grid/seed-1").Rounds)
	}
	lines := strings.Count(studyFile(t, dir, "grid/seed-1/nodes/0", runlog.MetricsFile), "\n")
	if rounds[1] <= rounds[0] || lines != rounds[1] {
		t.Errorf("it stopped at the rounds %v, and logged %d", rounds, lines)
	}
	if _, err := os.Stat(filepath.Join(dir, "grid/seed-2")); err == nil {
		t.Error("the second run started after the interrupt")
	}
}

var smallService = set(
	"network.transport=memory",
	"model.name=linear",
	"serve.train_steps=5",
	"serve.queries=20",
	"serve.rate=2000",
	"faults.straggle=0",
)

func TestSweepRedoesABrokenService(t *testing.T) {
	dir := t.TempDir()
	args := append([]string{"sweep", "coded-serve", "--seeds", "1", "--out", "grid"}, smallService...)
	starling(t, dir, args...).expect(0)
	if err := os.Remove(filepath.Join(dir, "grid/seed-1", runlog.SummaryFile)); err != nil {
		t.Fatal(err)
	}
	starling(t, dir, args...).expect(0, "seed-1.broken-1")
	if s := readSummary(t, dir, "grid/seed-1"); s.Rounds != 20 {
		t.Errorf("%d queries", s.Rounds)
	}
	expectFigures(t, studyFile(t, dir, "grid/seed-1", runlog.ReportFile), "latency", "topology")
}
