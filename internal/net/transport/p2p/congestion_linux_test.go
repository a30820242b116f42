package p2p

import "testing"

func TestOnlyRecentHeavyLossCounts(t *testing.T) {
	var c congestion
	for _, step := range []struct {
		sent, resent uint32
		heavy        bool
	}{
		{10, 5, false},             // too few to tell
		{1_000_000, 20_000, false}, // one in fifty
		{1_000_040, 20_010, true},  // one in four of the latest
	} {
		if c.heavyLoss(step.sent, step.resent) != step.heavy {
			t.Errorf("%+v", step)
		}
	}
}
