package experiment_test

import "testing"

func TestSecureSitesResumeToTheBitsOfOneProcess(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, false, "mode=fedavg federated.secure=true federated.momentum=0.5")
	c.list("north:1@0 south:2 east:1").complete("rounds=2")
	first, _ := c.complete("rounds=4")
	c.expectUnbroken(first.summary, "nodes=4 rounds=4")
	want := summaryIn(t, complete(t, configOf(t, c.common+"nodes=4 rounds=4"))).Coordinator
	got := first.summary.Coordinator
	if got.ModelSHA256 != want.ModelSHA256 || got.TrainLoss == nil || first.said("unsigned") {
		t.Errorf("the coordinator has %+v, and in one process %+v; it was told %q", got, want, first.notices)
	}
	for _, n := range first.summary.Nodes {
		if n.TrainLoss != nil {
			t.Errorf("the summary has the training loss of client %d", n.ID)
		}
	}
}
