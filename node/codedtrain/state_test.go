package codedtrain

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport/virtual"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/internal/coding"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

func TestAnOpenBlockOfFormat1IsReadAndWrittenAgain(t *testing.T) {
	tiny := nodetest.Spec{Name: "linear", Input: [3]int{1, 1, 1}, Classes: 2}
	code, _ := coding.NewCode(2, 1, 1)
	o := &options{Model: tiny.Model(t, tiny.Config(1)).(learning.Differentiable), Code: code, Rates: []float64{0.1, 0.1}}
	n := &role.Node{Virtual: new(virtual.Link)}
	m := newMaster(n, o, nil).(*master)
	w := newWorker(n, o).(*worker)
	for path, state := range map[string]runlog.State{"testdata/master-1.bin": m, "testdata/worker-1.bin": w} {
		stored, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if state.Restore(bytes.NewReader(stored[:len(stored)-1])) == nil {
			t.Errorf("%s is accepted without its last byte", path)
		}
		if err := state.Restore(bytes.NewReader(stored)); err != nil {
			t.Fatal(path, err)
		}
		var again bytes.Buffer
		if err := state.Save(&again); err != nil || !bytes.Equal(again.Bytes(), stored) {
			t.Errorf("%s is written as %q; error %v", path, again.Bytes(), err)
		}
	}
	blockIsOpen := len(m.lines) == 1 && m.block.hasReplied(1) && valueAt(m.block.messages[0][0].Payload, 4) == 5
	if !blockIsOpen || m.serial != 7 || !slices.Equal(m.replyTimes.Samples, []time.Duration{time.Second}) {
		t.Errorf("the master has serial %d, lines %+v and block %+v", m.serial, m.lines, m.block)
	}
	if w.logged != 5 || w.slots[0].slot != 4 || w.slots[0].parts[1][4] != 10 || w.slots[1].slot != -1 {
		t.Errorf("the worker has logged %d slots, and computed %+v", w.logged, w.slots)
	}
}
