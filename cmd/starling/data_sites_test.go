package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/net/porttest"
)

// siteFolder returns a copy of the example's folder, without the named files.
func siteFolder(t *testing.T, without ...string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../examples/sites")); err != nil {
		t.Fatal(err)
	}
	for _, name := range without {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func runSites(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	return starling(t, dir, append([]string{"run", "sites.toml", "--out", "run"}, args...)...)
}

// siteCluster starts three machines, each of which has only its own table.
func siteCluster(t *testing.T, edit func(machine int, dir string), sets ...string) (dirs []string, machines []*process) {
	t.Helper()
	port := porttest.Reserve(t, 6)
	sets = append(
		sets,
		"cluster.secret_file=secret",
		fmt.Sprintf(`cluster.machines=["127.0.0.1:%d","127.0.0.1:%d","127.0.0.1:%d"]`, port, port+2, port+4),
	)
	for m := range 3 {
		dir := siteFolder(t, fmt.Sprintf("site-%d.csv", (m+1)%3), fmt.Sprintf("site-%d.csv", (m+2)%3))
		writeFile(t, dir, "secret", strings.Repeat("s", 32))
		edit(m, dir)
		dirs = append(dirs, dir)
		machines = append(machines, runSites(t, dir, append(set(sets...), "--machine", fmt.Sprint(m))...))
	}
	return dirs, machines
}

func TestThreeSitesTrainOneModel(t *testing.T) {
	for mode, owner := range map[string]string{"gossip": "0", "fedavg": "coordinator"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			dirs, machines := siteCluster(t, func(int, string) {}, "mode="+mode)
			for _, machine := range machines {
				machine.expect(0)
			}
			var summary struct {
				Accuracy float64 `json:"accuracy_mean"`
				Nodes    []struct{ Accuracy float64 }
			}
			text, _ := os.ReadFile(filepath.Join(dirs[0], "run", "summary.json"))
			if err := json.Unmarshal(text, &summary); err != nil || summary.Accuracy < 85 {
				t.Fatalf("the accuracy is %v, with the error %v", summary.Accuracy, err)
			}
			model := "run/nodes/" + owner + "/model.safetensors"
			out := starling(t, dirs[0], "predict", model, "new.csv", "--id", "id").expect(0)
			if !strings.HasPrefix(out, "input,class,p(low),p(high)\nN-001,low,") || !strings.Contains(out, "\nN-002,high,") {
				t.Errorf("predict printed:\n%s", out)
			}
			var score struct {
				Accuracy float64
				Samples  int
			}
			if mode == "gossip" {
				out = starling(t, dirs[0], "eval", model, "--json").expect(0)
				_ = json.Unmarshal([]byte(out), &score)
				if math.Abs(score.Accuracy-summary.Nodes[0].Accuracy) > 1e-6 || score.Samples != 40 {
					t.Errorf("eval gave %s, and the run %v", out, summary.Nodes[0].Accuracy)
				}
				return
			}
			starling(t, dirs[0], "eval", model).expect(2, "--data")
			out = starling(t, dirs[0], "eval", model, "--json", "--data", "site-0.csv").expect(0)
			_ = json.Unmarshal([]byte(out), &score)
			if score.Accuracy < 85 || score.Samples != 200 {
				t.Errorf("eval gave %s", out)
			}
		})
	}
}

func TestSitesThatDisagreeAreStoppedAtTheStart(t *testing.T) {
	_, machines := siteCluster(t, func(machine int, dir string) {
		if machine == 2 {
			writeFile(t, dir, "site-2.csv", "id,age,weight,glucose,smoker,risk\nA,40,70,5,never,low\nB,50,80,6,never,high\n")
		}
	})
	machines[2].expect(2, "columns", "weight", "pressure")
}

func TestPerNodeDataIsCheckedBeforeARun(t *testing.T) {
	dir := siteFolder(t)
	writeFile(t, dir, "secret", strings.Repeat("s", 32))
	check := func(sets ...string) *process {
		return starling(t, dir, append([]string{"check", "sites.toml"}, set(sets...)...)...)
	}
	check("data.mean=[]").expect(2, "set data.mean and data.std", `["age" "pressure" "glucose"]`)
	check(`data.categorical=["smoker"]`).expect(2, "site-1.csv has the categories", "data.categorical")
	check("data.ignore=[]").expect(2, `data.ignore = ["id"]`)
	check("data.partition=iid").expect(2, `data.partition = "local"`)
	check("data.path=site-0.csv").expect(2, "needs {node}")
	check("mode=coded-train").expect(2, "every machine needs the same data")
	alone := []string{
		"mode=fedavg",
		"cluster.secret_file=secret",
		`cluster.machines=["127.0.0.1:4000","127.0.0.1:4010"]`,
		"cluster.nodes_per_machine=[0,3]",
	}
	check(alone...).expect(2, "only the coordinator", "data.test_path")
	out := check(append(alone, "data.test_path=site-1.csv")...).expect(0)
	if !strings.Contains(out, "0 training and 150 test") {
		t.Errorf("check printed:\n%s", out)
	}
}
