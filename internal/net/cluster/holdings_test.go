package cluster

import "testing"

// holding returns a machine all of whose nodes have these checkpoints.
func holding(nodes int, rounds ...int) Holdings {
	h := Holdings{Nodes: nodes, Checkpoints: map[int]int{}}
	for _, round := range rounds {
		h.Checkpoints[round] = nodes
	}
	return h
}

func TestTheRoundToResumeFrom(t *testing.T) {
	young := func(h Holdings) Holdings {
		h.Young = true
		return h
	}
	leading := func(h Holdings, rounds ...int) Holdings {
		h.Coordinator = rounds
		return h
	}
	partly := func(nodes int, checkpoints map[int]int) Holdings {
		return Holdings{Nodes: nodes, Checkpoints: checkpoints}
	}
	const refused = -1
	for _, c := range []struct {
		name     string
		machines []Holdings
		led      bool
		want     int
	}{
		{"a new run", []Holdings{holding(2), holding(2)}, false, 0},
		{"killed while saving", []Holdings{holding(2, 5, 10), partly(2, map[int]int{5: 2, 10: 1})}, false, 5},
		{"killed while saving the first", []Holdings{young(holding(2, 5)), young(holding(2))}, false, 0},
		{"killed just after the first", []Holdings{young(holding(2, 5)), young(holding(2, 5))}, false, 5},
		{"a machine that died early is back", []Holdings{holding(2, 10, 500), holding(2, 10)}, false, 10},
		{"an empty replacement", []Holdings{holding(2, 10, 500), holding(8)}, false, 500},
		{"a replacement that was killed at once", []Holdings{holding(2, 500), young(holding(8))}, false, 500},
		{"one node has lost its files", []Holdings{partly(4, map[int]int{20: 3, 25: 1})}, false, 20},
		{"one machine died early, and another is empty", []Holdings{holding(4, 4, 29), holding(1, 4), holding(1)}, false, 29},
		{"a large machine has a stale folder", []Holdings{holding(2, 900), holding(8, 10)}, false, 900},
		{"all checkpoints are lost", []Holdings{{Nodes: 2, Lost: "all"}, holding(2)}, false, refused},
		{"clients are ahead", []Holdings{leading(holding(1, 5), 5), holding(8, 10)}, true, 5},
		{"clients have nothing", []Holdings{leading(holding(1, 5, 10), 5, 10), holding(8)}, true, 10},
		{"the coordinator has nothing", []Holdings{holding(1), holding(8, 10)}, true, refused},
	} {
		got, ok := pickRound(c.machines, c.led)
		if !ok {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s: round %d, want %d", c.name, got, c.want)
		}
	}
}
