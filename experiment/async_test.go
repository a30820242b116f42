package experiment

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/mode/fleet"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/sharing"
)

// asyncTwin follows one parameter of seekers on a ring by the rule in docs/time.md, a tick of 100 ms at a time.
// A message is there at the next tick. It returns each node's value after each of its rounds.
func asyncTwin(ticksARound []int, rounds int) [][]float64 {
	type model struct {
		value float64
		age   int
		last  bool
		from  int
	}
	n := len(ticksARound)
	own := make([]model, n)
	pace := make([]float64, n)
	logs := make([][]float64, n)
	inbox := map[[2]int]model{} // by sender and receiver
	mergedAt := map[[2]int]int{}
	for tick := 1; tick <= rounds*slices.Max(ticksARound); tick++ {
		sent := map[[2]int]model{}
		for i, x := range own {
			if tick%ticksARound[i] != 0 || len(logs[i]) == rounds {
				continue
			}
			var fresh []model
			var newerValues, newerAges, newer float64
			neighbours := []int{(i + 1) % n, (i + n - 1) % n}
			for _, j := range neighbours {
				m, has := inbox[[2]int{j, i}]
				if !has {
					continue
				}
				fresh = append(fresh, m)
				if !m.last {
					delete(inbox, [2]int{j, i})
				}
				if m.age > x.age+1 {
					newerValues += m.value
					newerAges += float64(m.age)
					newer++
				}
			}
			update := 0.1 * (float64(seeker{id: i}.goal(0)) - x.value)
			start, age := x.value, x.age+1
			if newer > 0 {
				start, age = newerValues/newer, int(newerAges/newer)
			}
			z := start + update
			for _, j := range neighbours {
				sent[[2]int{i, j}] = model{z, age, len(logs[i])+1 == rounds, i}
			}
			merged := z
			for _, m := range fresh {
				if !m.last {
					m.value += pace[i] * float64(min(16, max(0, age-m.age), age-mergedAt[[2]int{m.from, i}]))
					mergedAt[[2]int{m.from, i}] = age
				}
				merged += (m.value - z) / 3
			}
			pace[i] = 0.9*pace[i] + 0.1*(merged-x.value)/float64(age-x.age)
			own[i] = model{value: merged, age: age}
			logs[i] = append(logs[i], merged)
		}
		for link, m := range sent {
			inbox[link] = m
		}
	}
	return logs
}

func TestGossipWithoutTheBarrierMatchesATwin(t *testing.T) {
	const config = onVirtualClock + "sharing.synchronous=false network.latency=1ms eval.every=1 rounds=25 " +
		"faults.slow=0.34 faults.slowdown=4"
	out := quickDir(t)
	s := finishSeekers(t, config, out)
	drawn := fleet.New(small(t, config), 6)
	var ticks []int
	for id := range 6 {
		ticks = append(ticks, int(drawn.Slowdown(id)))
	}
	for id, want := range asyncTwin(ticks, 25) {
		for round, line := range logOf(t, out, id) {
			if math.Abs(*line.Loss-want[round]) > 1e-4 {
				t.Fatalf("node %d has %v after round %d, want %v", id, *line.Loss, round+1, want[round])
			}
		}
	}
	if s.Status != runlog.Complete || s.Rounds != 25 || s.Seconds != 10 {
		t.Errorf("%s after %d rounds and %v s", s.Status, s.Rounds, s.Seconds)
	}
}

// A node that moves stale models on by its pace also learns that pace from the result. That loop must not run away,
// however stale its neighbours are, so no model may leave the range of the goals.
func TestThePaceCannotRunAway(t *testing.T) {
	for _, fleet := range []string{"faults.slow=0.5 network.latency=10ms", "faults.slow=0.3 network.latency=2s"} {
		out := quickDir(t)
		s := finishSeekers(t, onVirtualClock+"sharing.synchronous=false nodes=10 rounds=1000 duration=25s "+fleet, out)
		for _, n := range s.Nodes {
			for _, line := range logOf(t, out, n.ID) {
				if x := *line.TrainLoss; x < -3 || x > 7 {
					t.Fatalf("%s: node %d is at %v in round %d", fleet, n.ID, x, line.Round)
				}
			}
		}
	}
}

func TestEqualNodesOnInstantLinksNeedNoBarrier(t *testing.T) {
	with := finishSeekers(t, onVirtualClock, quickDir(t))
	without := finishSeekers(t, onVirtualClock+"sharing.synchronous=false", quickDir(t))
	for id, n := range without.Nodes {
		if n.ModelSHA256 != with.Nodes[id].ModelSHA256 {
			t.Errorf("node %d ends with another model", id)
		}
	}
}

func TestNodesThatTrainAloneKeepTheirOwnPace(t *testing.T) {
	const alone = onVirtualClock + "graph.kind=none faults.slow=0.3 "
	with := finishSeekers(t, alone, quickDir(t))
	without := finishSeekers(t, alone+"sharing.synchronous=false", quickDir(t))
	for id, n := range without.Nodes {
		if n.ModelSHA256 != with.Nodes[id].ModelSHA256 {
			t.Errorf("node %d ends with another model", id)
		}
	}
	s := finishSeekers(t, alone+"sharing.synchronous=false rounds=1000 duration=2s", quickDir(t))
	if s.Seconds != 2 || s.Rounds != 2 {
		t.Errorf("the slow nodes did %d rounds, in %v s", s.Rounds, s.Seconds)
	}
}

func TestASlowLinkGetsNoBacklog(t *testing.T) {
	// The nodes make 32 kB of messages a second, and their uplinks carry 1 kB.
	s := finishSeekers(t, onVirtualClock+"sharing.synchronous=false network.bandwidth=8kbit rounds=1000 duration=20s", quickDir(t))
	const carried, window = 20_000, 2 * 2 * 1620
	for _, n := range s.Nodes {
		if n.Rounds != 200 || n.BytesSent > carried+window || n.BytesSent < carried/2 {
			t.Errorf("node %d did %d rounds, and sent %d bytes", n.ID, n.Rounds, n.BytesSent)
		}
	}
}

func TestALostMessageCostsDeltaNoWholeModel(t *testing.T) {
	for _, schedule := range []string{"sharing.synchronous=true", "sharing.synchronous=false"} {
		config := onVirtualClock + "rounds=60 faults.drop=0.1 faults.churn=0.2 faults.away=300ms " + schedule
		full := finishSeekers(t, config, quickDir(t))
		delta := finishSeekers(t, config+" sharing.strategy=delta sharing.step=1", quickDir(t))
		if delta.BytesSent > full.BytesSent/6 {
			t.Errorf("%s: delta sent %d bytes, and full %d", schedule, delta.BytesSent, full.BytesSent)
		}
		for id, n := range delta.Nodes {
			want := full.Nodes[id]
			if n.Missed == 0 || n.Missed != want.Missed || n.Rejected > 0 || math.Abs(*n.Loss-*want.Loss) > 0.3 {
				t.Errorf("%s: node %d ends at %v with %+v, and under full at %v", schedule, id, *n.Loss, n.Totals, *want.Loss)
			}
		}
	}
}

func TestAWrappedDeltaSurvivesLostMessagesWithoutTheBarrier(t *testing.T) {
	const config = "network.clock=virtual model.name=linear rounds=8 sharing.synchronous=false faults.drop=0.3 "
	wrapped := wrapAsMine(t, "delta", func(inner sharing.Strategy, _ sharing.Setup) (sharing.Strategy, error) {
		return struct{ sharing.Decoder }{inner.(sharing.Decoder)}, nil
	})
	want := finishSeekers(t, config, quickDir(t))
	got, err := Run(t.Context(), small(t, config+"sharing.strategy=mine sharing.options.step=0.05"), wrapped)
	if err != nil {
		t.Fatal(err)
	}
	for id, n := range got.Nodes {
		full := want.Nodes[id]
		if n.Rejected > 0 || n.Missed != full.Missed || math.Abs(*n.Loss-*full.Loss) > 0.01 {
			t.Errorf("node %d ends at %v, and under full at %v, with %+v", id, *n.Loss, *full.Loss, n.Totals)
		}
	}
}

func TestAnInterruptedBufferWaitsForNoClientThatIsAway(t *testing.T) {
	// One client is there, so the first step lacks a change for hours. The long timeout rules out a hurried stop.
	const config = "model.name=seeker mode=fedavg nodes=4 federated.buffer=2 faults.churn=0.9 faults.away=1h " +
		"network.timeout=1h"
	s, err := runSeekers(t, config, quickDir(t), 1, false)
	if !errors.Is(err, ErrInterrupted) || s.Rounds != 1 {
		t.Errorf("%v, with %+v", err, s)
	}
}

func TestOnTheRealClockEachNodeResumesFromItsOwnCheckpoint(t *testing.T) {
	const config = "model.name=seeker graph.kind=ring sharing.synchronous=false sharing.strategy=delta "
	out := quickDir(t)
	finishSeekers(t, config, out)
	if err := os.Remove(filepath.Join(runlog.NodeDir(out, 2), "checkpoint-12.bin")); err != nil {
		t.Fatal(err)
	}
	s := finishSeekers(t, config+"rounds=20", out)
	for _, n := range s.Nodes {
		log := logOf(t, out, n.ID)
		if len(log) != 20 || log[19].Round != 20 || n.Rejected > 0 || (n.Adopted > 0) != (n.ID == 2) {
			t.Errorf("node %d has %d lines and %+v", n.ID, len(log), n.Totals)
		}
	}
}

func TestWhatNeedsTheBarrierIsRefusedByName(t *testing.T) {
	for setting, want := range map[string]string{
		"sharing.strategy=topk":      "the strategy topk do not tell it",
		"sharing.strategy=choco":     "the strategy choco do not tell it",
		"graph.kind=dynamic":         "need the same neighbours",
		"sharing.tracking=true":      "sharing.tracking needs all nodes",
		"sharing.outer_momentum=0.5": "sharing.outer_momentum needs all nodes",
		"eval.average=true":          "eval.average makes all nodes wait",
	} {
		_, err := runSeekers(t, onVirtualClock+"sharing.synchronous=false "+setting, quickDir(t), 0, false)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", setting, err)
		}
	}
}
