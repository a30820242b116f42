package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog/plan"
)

const studyBase = `nodes = 2
rounds = 6
graph.kind = "full"
model.name = "linear"
network.transport = "memory"
log.checkpoint_every = 1
data = {path = "rows.csv", validation = 0.25}
`

// At a rate of 0 nothing is learnt, so tuning must choose the other. The last setting is a cell of the first.
const tunedStudy = `base = "base.toml"
seeds = [8]
tune_by = "loss"
tune.train.lr = [0, 0.2]
[[setting]]
name = "Gossip"
[[setting]]
name = "FedAvg"
mode = "fedavg"
[[setting]]
name = "Fixed"
train.lr = 0.2
`

// A study is killed, and then lengthened by two processes at once. It must end as if each run had been started by hand.
func TestAStudyFromItsFileToItsTable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rows := []string{"x,large"}
	for x := range 60 {
		rows = append(rows, fmt.Sprint(x*x%61, ",", x*x%61/31))
	}
	writeFile(t, dir, "rows.csv", strings.Join(rows, "\n"))
	writeFile(t, dir, "base.toml", studyBase)
	writeFile(t, dir, "study.toml", tunedStudy)
	if said := starling(t, dir, "check", "study.toml").expect(0); !strings.Contains(said, "4: 5 cells × 1 seed, less 1") {
		t.Errorf("check said\n%s", said)
	}

	killed := starling(t, dir, "sweep", "study.toml", "--out", "grid", "--set", "rounds=3")
	killed.awaitText("run 3/4")
	killed.kill()
	first := starling(t, dir, "sweep", "study.toml", "--out", "grid", "--keep", "logs", "--part", "1/2")
	second := starling(t, dir, "sweep", "study.toml", "--out", "grid", "--keep", "logs", "--part", "2/2")
	first.expect(0, "resuming")
	second.expect(0, "resuming")

	p, err := plan.Read(filepath.Join(dir, "grid"))
	if err != nil {
		t.Fatal(err)
	}
	var chosen []string
	for _, cell := range p.Cells {
		if !cell.Trial {
			chosen = append(chosen, cell.Setting+" "+cell.Runs[0])
		}
	}
	const gossip = "setting=gossip/train.lr=0.2/seed-8"
	if got := strings.Join(chosen, "|"); got != "Gossip "+gossip+"|FedAvg setting=fedavg/train.lr=0.2/seed-8|Fixed "+gossip {
		t.Errorf("chose %s", got)
	}
	starling(t, dir, append([]string{"run", "base.toml", "--out", "alone"}, set("seed=8", "train.lr=0.2")...)...).expect(0)
	alone := readSummary(t, dir, "alone")
	if swept := readSummary(t, dir, "grid/"+gossip); swept.Nodes[1].ModelSHA256 != alone.Nodes[1].ModelSHA256 {
		t.Errorf("after %d rounds, the study's run has another model than the same run by itself", swept.Rounds)
	}
	if kept, _ := filepath.Glob(filepath.Join(dir, "grid", "*", "*", "*", "nodes", "*", "*.[bs]*")); len(kept) > 0 {
		t.Errorf("it kept %q", kept)
	}
	var table []string
	for _, row := range sweepResults(t, dir) {
		table = append(table, row["setting"]+" "+row["train.lr"]+" "+row["runs"])
	}
	if got := strings.Join(table, "|"); got != "Gossip 0.2 1|FedAvg 0.2 1|Fixed  1" {
		t.Errorf("the table has %s", got)
	}
}

func TestInitPrintsAStudy(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "study.toml", starling(t, dir, "init", "--study").expect(0))
	starling(t, dir, "run", "study.toml").expect(2, "belongs to a study")
}
