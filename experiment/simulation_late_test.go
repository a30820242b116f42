package experiment

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/starling-learn/starling/internal/runlog"
)

func TestAMachineThatJoinsAfterTwoFifthsOfTheRoundsEndsLikeTheRest(t *testing.T) {
	t.Parallel()
	const joinsAt = simulatedRounds * 2 / 5
	f := newFixture(t)
	for _, strategy := range []string{"full", "delta"} {
		s := schedule{seed: 1, kind: mixedFaults, steps: []step{
			{action: doStart, machines: []int{0, 1, 2}},
			{round: joinsAt, action: doStart, machines: []int{3}},
		}}
		// The late machine's middle node has no neighbour elsewhere, so it gets its model last.
		s.setup = setup{algorithm: "graph.kind=ring sharing.strategy=" + strategy, shares: []int{1, 1, 1, 3}, quorum: 3}
		c := &simulatedCluster{schedule: s, config: f.clusterConfig(t, s.setup), dir: quickDir(t)}
		for assignment := range strings.FieldsSeq("data.path= data.test_path= model.name=linear " +
			"train.steps=10 train.batch=16 train.lr=0.02 train.lr_steps=28") {
			if err := c.config.Set(assignment); err != nil {
				t.Fatal(err)
			}
		}
		synctest.Test(t, func(t *testing.T) { c.play(t.Context()) })
		summary, err := runlog.ReadSummary(c.folder(0))
		if c.failed() || err != nil || len(summary.Nodes) != 6 {
			t.Fatalf("%v%s", err, c.transcript())
		}
		rest := (*summary.Nodes[0].Accuracy + *summary.Nodes[1].Accuracy + *summary.Nodes[2].Accuracy) / 3
		for _, late := range summary.Nodes[3:] {
			if late.Skipped < joinsAt || late.Adopted != 1 || rest < 70 || math.Abs(*late.Accuracy-rest) > 2 {
				t.Errorf("%s: node %d skipped %d rounds, took %d models, and has %.2f%% against %.2f%%%s",
					strategy, late.ID, late.Skipped, late.Adopted, *late.Accuracy, rest, c.transcript())
			}
		}
	}
}
