package report

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

func TestLiarsAreInNoMeanAndThoseLeftOutAreListed(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, runlog.ConfigFile), "mode = 'gossip'\nnodes = 3\n[faults]\nliars = [1]\nattack = 'flip'\n")
	for id, score := range []int{80, 10, 90} {
		line := fmt.Sprintf(`{"round":1,"seconds":1,"bytes_sent":5,"accuracy":%d}`+"\n", score)
		write(t, filepath.Join(runlog.NodeDir(dir, id), runlog.MetricsFile), line)
	}
	write(t, filepath.Join(dir, runlog.SummaryFile), `{"format":1,"mode":"gossip","status":"complete","nodes":[
		{"id":0,"loss":1,"left_out":{"1":7,"2":1}},
		{"id":1,"loss":50,"liar":true,"left_out":{"0":9}},
		{"id":2,"loss":2,"left_out":{"1":6}}]}`)
	r, err := openRun(dir)
	if err != nil {
		t.Fatal(err)
	}
	if last := r.curves().accuracy.last(); last.mean != 85 || last.bytes != 15 || *FinalLoss(r.summary) != 1.5 {
		t.Errorf("the curve ends at %+v, and the loss is %v", last, *FinalLoss(r.summary))
	}
	if got, want := fmt.Sprint(r.leftOutTable().Rows), "[[1, a liar 13 0 (7), 2 (6)] [2 1 0 (1)]]"; got != want {
		t.Errorf("the table has %s, want %s", got, want)
	}
	if got := LeftOut(r.summary); got != "node 1 (13 times), node 2 (1 time)" {
		t.Errorf("the summary says %q", got)
	}
}
