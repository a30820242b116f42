package role

import (
	"maps"
	"os"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/runlog"
)

// resumed returns the outcome of a node that goes on after round 2, from a log and a checkpoint that has no outcome.
func resumed(t *testing.T, log string) learning.Outcome {
	t.Helper()
	machine := &Machine{OwnTest: true, Control: cluster.New(cluster.Options{}, 1)}
	n := &Node{Machine: machine, Log: runlog.NewNode(t.TempDir(), 0)}
	if err := os.MkdirAll(n.Log.Dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(n.Log.Path(runlog.MetricsFile), []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	origin, err := n.Log.Load(2, nil)
	if err == nil {
		err = n.Begin(origin)
	}
	if err != nil {
		t.Fatal(err)
	}
	return n.Outcome()
}

func TestAnEarlierReleasesLogsStillPool(t *testing.T) {
	large := resumed(t, `{"round":1,"accuracy":90,"loss":1,"auc":0.9,"confusion":[[6,0],[1,3]]}
{"round":2,"train_loss":7}
{"round":3,"accuracy":0,"loss":9,"confusion":[[0,6],[4,0]]}
`)
	small := resumed(t, `{"round":1,"accuracy":0,"loss":4,"auc":0,"confusion":[[0,1],[1,0]]}`+"\n")
	// They have no histograms, so there is no AUC, and least of all the mean of the two.
	want := map[string]float64{"accuracy": 75, "loss": 1.5, "balanced_accuracy": 100 * (6.0/7 + 3.0/5) / 2}
	got := learning.PoolOutcomes([]learning.Outcome{large, small}).Values()
	if !maps.EqualFunc(got, want, func(a, b float64) bool { return float32(a) == float32(b) }) {
		t.Errorf("the metrics are %v, want %v", got, want)
	}
}
