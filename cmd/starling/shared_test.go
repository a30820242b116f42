package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

type sharedNode struct {
	ID          int   `json:"id"`
	Counts      []int `json:"counts"`
	NeverShared int   `json:"never_shared"`
}

func sharedNodes(t *testing.T, dir, run string) []sharedNode {
	t.Helper()
	var result struct{ Nodes []sharedNode }
	err := json.Unmarshal([]byte(starling(t, dir, "shared", run, "--json").expect(0)), &result)
	if err != nil || len(result.Nodes) != 4 {
		t.Fatalf("%d nodes, %v", len(result.Nodes), err)
	}
	return result.Nodes
}

// runLogged runs 40 rounds on 4 nodes into a folder named after the strategy.
func runLogged(t *testing.T, dir, strategy string) {
	t.Helper()
	starling(
		t,
		dir,
		append([]string{"run", "--out", strategy}, set("network.transport=memory", "model.name=linear", "nodes=4", "rounds=40",
			"eval.every=20", "log.scores=true", "sharing.alpha=0.1", "sharing.strategy="+strategy)...)...).expect(0)
}

func TestSharedShowsThatTheLowerBoundHelps(t *testing.T) {
	dir := t.TempDir()
	never := map[string]int{}
	for _, strategy := range []string{"topk", "lowerbound"} {
		runLogged(t, dir, strategy)
		for id, node := range sharedNodes(t, dir, strategy) {
			sent := 0
			zeros := 0
			for _, count := range node.Counts {
				sent = sent + count
				zeros = zeros + 1 - min(count, 1)
			}
			if node.ID != id || zeros != node.NeverShared || strategy == "topk" && sent != 40*785 {
				t.Errorf("%s, node %d: %d sent, %d zeros, %d never shared", strategy, node.ID, sent, zeros, node.NeverShared)
			}
			never[strategy] += node.NeverShared
		}
	}
	if never["lowerbound"] >= never["topk"] {
		t.Errorf("indices never sent: %v", never)
	}
	if log, err := os.Stat(filepath.Join(dir, "topk/nodes/0/shared.bin")); err != nil || log.Size()-2*4*7850 > 40*785 {
		t.Errorf("without its scores, the log takes over a byte an index: %v, %v", log, err)
	}
	table := starling(t, dir, "shared", "lowerbound").expect(0)
	if !strings.Contains(table, "fc1.bias") || !strings.Contains(table, " below") {
		t.Errorf("the table:\n%s", table)
	}
	scores := starling(t, dir, "shared", "topk", "--scores", "2").expect(0)
	if rows, sent := strings.Count(scores, "\n"), strings.Count(scores, ",1\n"); rows != 1+2*7850 || sent != 2*785 {
		t.Errorf("%d rows of scores, %d of them sent", rows, sent)
	}
	starling(t, dir, "shared", "topk", "--scores", "9").expect(2, "node 9 has no log")
	starling(t, dir, "shared", t.TempDir()).expect(2, "no shared indices were logged")
}

func TestExportWritesWhatDecentralizepyWould(t *testing.T) {
	dir := t.TempDir()
	runLogged(t, dir, "wavelet")
	args := []string{"export", "wavelet", "--format", "decentralizepy", "--indices", "--out", "theirs"}
	starling(t, dir, args...).expect(0)
	starling(t, dir, args...).expect(2, "not empty")
	if !reflect.DeepEqual(sharedNodes(t, dir, "theirs"), sharedNodes(t, dir, "wavelet")) {
		t.Error("the exported indices differ from the run's")
	}
	var results map[string]map[string]float64
	text, _ := os.ReadFile(filepath.Join(dir, "theirs/machine0/3_results.json"))
	want := readSummary(t, dir, "wavelet").Nodes[3]
	err := json.Unmarshal(text, &results)
	if err != nil || results["test_acc"]["40"] != *want.Accuracy || results["test_loss"]["40"] != *want.Loss ||
		results["total_bytes"]["40"] != float64(want.BytesSent) || len(results["train_loss"]) != 2 {
		t.Errorf("%s, %v", text, err)
	}
	// In each of 40 rounds, 3 neighbours get a tenth of about 7,850 coefficients, with a few bytes of headers.
	if message := results["total_data_per_n"]["40"] / (40 * 3); message < 4*785 || message > 4*785+48 {
		t.Errorf("a message has %v bytes besides its indices", message)
	}
}
