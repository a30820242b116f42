package export

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog/plan"
)

// The runs are given by their files. Node 1 of the first is lost after round 2, and the second samples its clients.
var (
	gossipRun = map[string]string{
		"config.toml": "nodes = 2\nseed = 7\nsharing.strategy = 'topk'",
		"nodes/0/metrics.jsonl": `{"round":1,"bytes_sent":10,"index_bytes_sent":1,"train_loss":9}
			{"round":2,"bytes_sent":20,"index_bytes_sent":3,"train_loss":8,"loss":2,"accuracy":50,"metrics":{"shard_loss":1.5}}
			{"round":10,"bytes_sent":30,"index_bytes_sent":4,"train_loss":7,"loss":1,"accuracy":60,"metrics":{"shard_loss":0.5}}`,
		"nodes/1/metrics.jsonl": `{"round":1,"bytes_sent":11,"train_loss":9}
			{"round":2,"bytes_sent":22,"train_loss":8,"loss":3,"accuracy":40,"metrics":{"shard_loss":2.5,"validation_loss":4}}`,
	}
	federatedRun = map[string]string{
		"config.toml": "nodes = 3\nmode = 'fedavg'",
		"nodes/coordinator/metrics.jsonl": `{"round":1,"bytes_sent":100,"train_loss":5}
			{"round":2,"bytes_sent":200,"train_loss":4,"loss":3,"accuracy":70}`,
		"nodes/0/metrics.jsonl": `{"round":1,"bytes_sent":50,"train_loss":5}`,
		"nodes/1/metrics.jsonl": `{"round":2,"bytes_sent":50,"train_loss":4.5}`,
		"nodes/2/metrics.jsonl": ``,
	}
)

func writeRun(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if content != "" {
			content += "\n"
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// exported returns the files of an export by name, and its notes.
func exported(t *testing.T, dir, format string) (files map[string]string, notes string) {
	t.Helper()
	o := Options{Run: dir, Out: t.TempDir(), Format: format, Note: func(text string) { notes += text + "\n" }}
	names, err := Write(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	files = map[string]string{}
	for _, name := range names {
		content, _ := os.ReadFile(filepath.Join(o.Out, name))
		files[filepath.ToSlash(name)] = string(content)
	}
	return files, notes
}

func expectIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in:\n%s", part, text)
		}
	}
}

// expectPlottable checks what decentralizepy's eval/plot.py needs: that all of a run's files have the three kinds of
// bytes at the same rounds, and the three scores at the same rounds among those.
func expectPlottable(t *testing.T, files map[string]string, count int, logged, evaluated []int) {
	t.Helper()
	for name, content := range files {
		if !strings.HasSuffix(name, "_results.json") {
			continue
		}
		count--
		var curves map[string]map[int]*float64
		if err := json.Unmarshal([]byte(strings.ReplaceAll(content, "NaN", "null")), &curves); err != nil {
			t.Fatal(name, err)
		}
		for key, want := range map[string][]int{
			"total_bytes": logged, "total_meta": logged, "total_data_per_n": logged,
			"train_loss": evaluated, "test_loss": evaluated, "test_acc": evaluated,
		} {
			if got := slices.Sorted(maps.Keys(curves[key])); !slices.Equal(got, want) {
				t.Errorf("%s has %s at the rounds %v, want %v", name, key, got, want)
			}
		}
	}
	if count != 0 {
		t.Errorf("%d files of results are missing", count)
	}
}

func TestGossipResultsSuitTheirPlots(t *testing.T) {
	files, notes := exported(t, writeRun(t, t.TempDir(), gossipRun), "decentralizepy")
	expectPlottable(t, files, 2, []int{1, 2, 10}, []int{2, 10})
	expectIn(t, files["machine0/0_results.json"], `"train_loss":{"2":1.5,"10":0.5}`,
		`"total_meta":{"1":1,"2":3,"10":4}`, `"total_data_per_n":{"1":9,"2":17,"10":26}`)
	expectIn(t, files["machine0/1_results.json"], `"test_acc":{"2":40,"10":NaN}`, `"validation_loss":{"2":4}`,
		`"total_bytes":{"1":11,"2":22,"10":22}`)
	if !strings.Contains(notes, "NaN") || strings.Contains(notes, "eval.train") {
		t.Errorf("the notes: %s", notes)
	}

	older := maps.Clone(gossipRun)
	for name, content := range older {
		older[name] = strings.NewReplacer("shard_loss", "other", "index_bytes_sent", "unknown").Replace(content)
	}
	files, notes = exported(t, writeRun(t, t.TempDir(), older), "decentralizepy")
	expectIn(t, files["machine0/0_results.json"], `"train_loss":{"2":8,"10":7}`)
	expectIn(t, notes, "eval.train = true", "total_meta is 0")
}

func TestFederatedResultsSuitTheirPlots(t *testing.T) {
	files, notes := exported(t, writeRun(t, t.TempDir(), federatedRun), "decentralizepy")
	expectPlottable(t, files, 4, []int{1, 2}, []int{2})
	expectIn(t, files["machine0/-1_results.json"], `"total_bytes":{"1":100,"2":200}`)
	expectIn(t, files["machine0/0_results.json"], `"train_loss":{"2":4}`, `"total_bytes":{"1":50,"2":50}`)
	expectIn(t, files["machine0/1_results.json"], `"train_loss":{"2":4.5}`, `"total_bytes":{"1":0,"2":50}`)
	expectIn(t, files["machine0/2_results.json"], `"test_acc":{"2":70}`)
	expectIn(t, notes, "the coordinator's scores")
}

func TestASweep(t *testing.T) {
	dir := t.TempDir()
	writeRun(t, filepath.Join(dir, "a/seed-7"), gossipRun)
	writeRun(t, filepath.Join(dir, "a/trial/seed-7"), gossipRun)
	writeRun(t, filepath.Join(dir, "b/seed-1"), federatedRun)
	p := plan.Plan{Keys: []string{"rounds"}, Cells: []plan.Cell{
		{Setting: "FLAT/../x", Values: []string{"10"}, Runs: []string{"a/seed-7", "a/seed-8"}},
		{Setting: "Equal", Values: []string{"10"}, Runs: []string{"a/seed-7"}},
		{Setting: "Trial", Values: []string{"20"}, Runs: []string{"a/trial/seed-7"}, Trial: true},
		{Setting: "=Server", Values: []string{""}, Runs: []string{"b/seed-1"}},
	}}
	if err := p.Write(dir); err != nil {
		t.Fatal(err)
	}

	files, notes := exported(t, dir, "decentralizepy")
	folders := map[string]int{}
	for name := range files {
		folder, _, _ := strings.Cut(name, "/")
		folders[folder]++
	}
	if want := map[string]int{"gossip FLAT_.._x, rounds=10, seed 7": 3, "FL =Server, seed 1": 5}; !maps.Equal(folders, want) {
		t.Errorf("the folders have these many files: %v", folders)
	}
	expectIn(t, notes, "a/seed-8: left out", "a/trial/seed-7: left out")

	files, _ = exported(t, dir, "csv")
	metrics := files["metrics.csv"]
	expectIn(t, metrics, "run,setting,seed,trial,config.rounds,node,round,", ",metrics.shard_loss,metrics.validation_loss\n",
		"\na/seed-7,Equal,7,false,10,1,2,0,22,", ",2.5,4\n", "\na/trial/seed-7,Trial,7,true,20,0,1,",
		"\nb/seed-1,'=Server,1,false,,coordinator,2,0,200,0,4,70,3"+strings.Repeat(",", 13)+"\n")
	if rows := strings.Count(metrics, "\n") - 1; rows != 3*5+4 {
		t.Errorf("%d rows:\n%s", rows, metrics)
	}

	files, _ = exported(t, filepath.Join(dir, "b"), "csv")
	if metrics := files["metrics.csv"]; strings.Count(metrics, "\n") != 1+4 {
		t.Errorf("a setting's folder gives:\n%s", metrics)
	}
	_, err := Write(t.Context(), Options{Run: t.TempDir(), Out: t.TempDir(), Format: "csv"})
	expectIn(t, fmt.Sprint(err), "is not a run folder", "sweep.json")
}
