//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

var (
	resume = []string{"--resume"}
	quick  = set("network.latency=0s")
)

// remove deletes what matches a pattern in the run folder.
func (s *site) remove(pattern string) {
	s.Helper()
	paths, _ := filepath.Glob(filepath.Join(s.dir, "out", pattern))
	if len(paths) == 0 {
		s.Fatalf("nothing matches %s", pattern)
	}
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			s.Fatal(err)
		}
	}
}

// files returns the content of the run folder, apart from its locks.
func (s *site) files() map[string]string {
	contents := map[string]string{}
	err := filepath.WalkDir(filepath.Join(s.dir, "out"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".lock") {
			return err
		}
		content, err := os.ReadFile(path)
		contents[path] = string(content)
		return err
	})
	if err != nil {
		s.Fatal(err)
	}
	return contents
}

func (s *site) expectUnchanged(before map[string]string) {
	s.Helper()
	if after := s.files(); !maps.Equal(before, after) {
		s.Errorf("the folder has changed: it had %d files, and has %d", len(before), len(after))
	}
}

// expectEveryRound checks that a node's log has one line for each round from first to last.
func (s *site) expectEveryRound(node any, first, last int) {
	s.Helper()
	var got, want []int
	for _, line := range lines[runlog.Metrics](s, "out", node, runlog.MetricsFile) {
		got = append(got, line.Round)
	}
	for round := first; round <= last; round++ {
		want = append(want, round)
	}
	if !slices.Equal(got, want) {
		s.Errorf("node %v logged the rounds %v, want %d to %d", node, got, first, last)
	}
}

func TestANodeWithoutACheckpointTakesAnothersModel(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"sharing.strategy=wavelet", "sharing.strategy=delta", "graph.kind=epidemic", "mode=fedavg"} {
		t.Run(setting, func(t *testing.T) {
			s := newSite(t, paced, 1)
			args := slices.Concat(quick, set(setting, "log.shared=true", "log.checkpoint_every=0", "rounds=60"))
			s.start(0, append(args, set("rounds=55")...)...).expect(0)
			s.remove("nodes/3/checkpoint-*")
			s.remove("nodes/4")
			s.start(0, append(args, resume...)...).expect(0, "resuming after round 55", "node 3 has no checkpoint of round 55")

			summary := s.summary()
			if summary.Status != runlog.Degraded || summary.Nodes[3].Adopted != 1 || summary.Nodes[2].Adopted != 0 {
				t.Errorf("summary %+v", summary)
			}
			for _, node := range []int{0, 3} {
				s.expectEveryRound(node, 1, 60)
			}
			s.expectEveryRound(4, 56, 60)
			// An untrained model's loss is ln 10, or 2.3.
			if loss := *lines[runlog.Metrics](s, "out", 4, runlog.MetricsFile)[0].TrainLoss; loss > 1.8 {
				t.Errorf("node 4 began with a loss of %v", loss)
			}
			if setting == "sharing.strategy=wavelet" {
				starling(t, s.dir, "shared", "out").expect(0)
			}
		})
	}
}

func TestAResumeThatCouldOnlyStartOverIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	for mode, c := range map[string]struct{ lost, want string }{
		"gossip": {"nodes/*/checkpoint-*", "no node has a checkpoint"},
		"fedavg": {"nodes/coordinator/checkpoint-*", "checkpoint of the coordinator"},
	} {
		t.Run(mode, func(t *testing.T) {
			s := newSite(t, tiny, 1)
			s.start(0, set("mode="+mode)...).expect(0)
			s.remove(c.lost)
			before := s.files()
			s.start(0, append(set("mode="+mode, "rounds=20"), resume...)...).expect(2, c.want, "would discard the run")
			s.expectUnchanged(before)
		})
	}
}

func TestAResumeThatNeverStartsChangesNothing(t *testing.T) {
	s := newSite(t, tiny, 2)
	expectAll(s.startAll(), 0)
	before := s.files()
	s.start(0, append(set("rounds=20", "cluster.start_timeout=0.3s"), resume...)...).expect(1, "still missing", "--without")
	s.expectUnchanged(before)
}

// loseLastMachine runs on three machines until the last is lost for good with its files, and stops the rest.
// It returns the round that they stopped at.
func loseLastMachine(s *site) int {
	all := s.startAll()
	s.awaitRound(all[2], 7, 10)
	all[2].kill()
	s.awaitRound(all[0], 0, s.saved(7)+20)
	all[0].signal(os.Interrupt)
	expectAll(all[:2], 130)
	s.remove("nodes/[67]")
	s.remove("*.2.*")
	return s.summary().Rounds
}

func TestTheSurvivorsGoOnWithoutAMachine(t *testing.T) {
	s := newSite(t, paced, 3)
	stopped := loseLastMachine(s)
	args := slices.Concat(quick, resume, []string{"--without", "2"})
	s.start(2, args...).expect(2, "which is this one")
	expectAll([]*process{s.start(0, args...), s.start(1, args...)}, 0, fmt.Sprint("resuming after round ", stopped))
	if summary := s.summary(); summary.Status != runlog.Degraded || !slices.Equal(summary.MissingMachines, []int{2}) {
		t.Errorf("summary %+v", summary)
	}
	s.expectEveryRound(0, 1, 200)
}

func TestAnotherMachineWritesTheSummaryWithoutMachineZero(t *testing.T) {
	s := newSite(t, tiny, 3)
	expectAll(s.startAll(), 0)
	args := slices.Concat(set("rounds=20", "faults.on_loss=abort"), resume, []string{"--without", "0"})
	expectAll([]*process{s.start(1, args...), s.start(2, args...)}, 0)
	if summary := s.summary(); summary.Rounds != 20 || !slices.Equal(summary.MissingMachines, []int{0}) {
		t.Errorf("summary %+v", summary)
	}
}

func TestAnEmptyMachineJoinsAResume(t *testing.T) {
	skipUnlessThorough(t)
	s := newSite(t, paced, 3)
	stopped := loseLastMachine(s)
	expectAll(s.startAll(append(quick, resume...)...), 0, fmt.Sprint("resuming after round ", stopped))
	if summary := s.summary(); summary.Status != runlog.Degraded || summary.Nodes[7].Adopted != 1 {
		t.Errorf("summary %+v", summary)
	}
	s.expectEveryRound(0, 1, 200)
	s.expectEveryRound(7, stopped+1, 200)
}

func TestAnEmptyMachineJoinsARunningCluster(t *testing.T) {
	s := newSite(t, paced, 2)
	all := s.startAll(endless...)
	s.awaitRound(all[1], 7, 100)
	all[1].kill()
	s.remove("nodes/[4-7]")
	s.remove("*.1.*")
	all[1] = s.start(1, append(endless, resume...)...)
	s.awaitRound(all[1], 7, s.saved(0)+10)
	all[1].signal(os.Interrupt)
	expectAll(all, 130)

	// An untrained model's loss is ln 10, or 2.3.
	first := lines[runlog.Metrics](s, "out", 7, runlog.MetricsFile)[0]
	if back := s.summary().Nodes[7]; back.Adopted == 0 || first.Round < 95 || *first.TrainLoss > 1.8 {
		t.Errorf("node 7 began in round %d with a loss of %v, and has %+v", first.Round, *first.TrainLoss, back)
	}
}

func TestResumingAFinishedRunChangesNothing(t *testing.T) {
	skipUnlessThorough(t)
	s := newSite(t, paced, 3)
	all := s.startAll(set("rounds=40")...)
	s.awaitRound(all[2], 7, 5)
	all[2].kill()
	expectAll(all[:2], 0)
	before := s.files()
	for _, late := range []int{2, 1} { // one that missed the end, and one that did not
		s.start(late, append(set("rounds=40"), resume...)...).expect(0, "has finished already")
	}
	s.expectUnchanged(before)
}

func TestARestartedCoordinatorCarriesTheRunOn(t *testing.T) {
	skipUnlessThorough(t)
	t.Parallel()
	for mode, args := range map[string][]string{
		"fedavg":      slices.Concat(fedavg, set("cluster.nodes_per_machine=2,6")),
		"coded-train": set("mode=coded-train", "nodes=4", "cluster.nodes_per_machine=0,4"),
	} {
		t.Run(mode, func(t *testing.T) {
			s := newSite(t, paced, 2)
			args := append(args, set("rounds=60", "log.checkpoint_every=20")...)
			all := s.startAll(args...)
			s.awaitRound(all[1], 2, 20)
			s.await(
				all[0],
				func() bool { return len(lines[runlog.Metrics](s, "out", runlog.Coordinator, runlog.MetricsFile)) > 20 },
			)
			all[0].kill()
			all[1].awaitText("has lost the coordinator, and waits")
			s.start(0, append(args, resume...)...).expect(0, "rejoining")
			all[1].expect(0, "the coordinator is back")

			s.expectEveryRound(runlog.Coordinator, 1, 60)
			logged := lines[runlog.Metrics](s, "out", 3, runlog.MetricsFile)
			for i := 1; i < len(logged); i++ {
				if logged[i].Round <= logged[i-1].Round {
					t.Errorf("node 3 logged round %d after %d", logged[i].Round, logged[i-1].Round)
				}
			}
			if got := s.summary(); got.Coordinator.Missed > 0 || got.Coordinator.Rejoined != 1 {
				t.Errorf("the coordinator has %+v", got.Coordinator)
			}
		})
	}
}

func TestWorkersDoNotWaitForTheCoordinatorUnderAbort(t *testing.T) {
	skipUnlessThorough(t)
	s := newSite(t, paced, 2)
	all := s.startAll(append(set("mode=fedavg", "faults.on_loss=abort"), endless...)...)
	s.awaitRound(all[0], runlog.Coordinator, 5)
	all[0].kill()
	all[1].expect(1, "lost the coordinator", `faults.on_loss is "abort"`)
}

func TestAWorkerThatWaitsForTheCoordinatorCanBeStopped(t *testing.T) {
	skipUnlessThorough(t)
	s := newSite(t, paced, 2)
	all := s.startAll(append(set("mode=fedavg"), endless...)...)
	s.awaitRound(all[0], runlog.Coordinator, 5)
	all[0].kill()
	all[1].awaitText("has lost the coordinator")
	all[1].signal(syscall.SIGTERM)
	all[1].expect(130)
}

func TestAStopEndsAndSavesThoughNoMessageArrives(t *testing.T) {
	skipUnlessThorough(t)
	t.Parallel()
	for mode, saver := range map[string]any{"gossip": 7, "fedavg": runlog.Coordinator} {
		t.Run(mode, func(t *testing.T) {
			s := newSite(t, paced, 2)
			all := s.startAll(set("mode="+mode, "network.latency=1h")...)
			all[0].awaitText("round 0/200")
			all[1].signal(syscall.SIGTERM)
			expectAll(all, 130)
			if summary := s.summary(); summary.Status != runlog.Interrupted || s.saved(saver) != summary.Rounds {
				t.Errorf("node %v saved round %d, and the summary is %+v", saver, s.saved(saver), summary)
			}
		})
	}
}

func TestAStopDuringTheFinalGatherEndsAll(t *testing.T) {
	skipUnlessThorough(t)
	s := newSite(t, paced, 2)
	writeFile(t, s.dir, "pairs.edges", "0 1\n2 3\n")
	args := set("nodes=4", "graph.file=pairs.edges", "graph.allow_disconnected=true", "rounds=10")
	all := []*process{s.start(0, args...), s.start(1, append(args, set("network.latency=1h")...)...)}
	s.await(all[0], func() bool {
		_, err := os.Stat(filepath.Join(runlog.NodeDir(filepath.Join(s.dir, "out"), 1), runlog.ModelFile))
		return err == nil
	})
	all[0].signal(syscall.SIGTERM)
	expectAll(all, 130)
	if summary := s.summary(); summary.Status != runlog.Interrupted || s.saved(0) != 10 || s.saved(3) == 0 {
		t.Errorf("node 3 saved round %d, and the summary is %+v", s.saved(3), summary)
	}
}

func TestAStopWhoseSummaryCannotBeWrittenHasFailed(t *testing.T) {
	s := newSite(t, paced, 1)
	p := s.start(0, endless...)
	s.awaitRound(p, 0, 5)
	if err := os.MkdirAll(filepath.Join(s.dir, "out", runlog.SummaryFile, "in the way"), 0o700); err != nil {
		t.Fatal(err)
	}
	p.signal(syscall.SIGTERM)
	p.expect(1, runlog.SummaryFile)
}

func TestAMinorityPausesWhileTheMajorityIsFrozen(t *testing.T) {
	skipUnlessThorough(t)
	s := newSite(t, paced, 2)
	all := s.startAll(set("rounds=60")...)
	s.awaitRound(all[1], 7, 5)
	all[0].signal(syscall.SIGSTOP)
	all[1].awaitText("pauses for up to 10m0s")
	all[0].signal(syscall.SIGCONT)
	all[1].expect(0, "no longer in a minority")
	all[0].expect(0)
	s.expectExact(set("rounds=60")...)
}

func TestANodeThatHasLostAllItsNeighboursKeepsPaceWithTheRest(t *testing.T) {
	skipUnlessThorough(t)
	s := newSite(t, paced, 3)
	writeFile(t, s.dir, "path.edges", "0 1\n1 2\n2 3\n") // node 3 hangs on node 2 alone
	all := s.startAll(append(set("nodes=4", "graph.file=path.edges", "cluster.nodes_per_machine=2,1,1"), endless...)...)
	s.awaitRound(all[1], 2, 5)
	all[1].kill()
	s.await(all[2], func() bool { return s.count(3, "lost") > 0 })
	s.awaitRound(all[0], 0, s.saved(0)+150)
	// A tick is under 20 rounds here, and it may lead by four ticks and four rounds. Alone it does thousands meanwhile.
	if alone, rest := s.saved(3), s.saved(0); alone > rest+150 {
		t.Errorf("node 3 is at round %d, and the rest at %d", alone, rest)
	}
}

func TestAMinorityThatNeverGetsBackSaysThatItTrainedCutOff(t *testing.T) {
	skipUnlessThorough(t)
	s := newSite(t, paced, 2)
	all := s.startAll(set("rounds=60", "network.patience=1s")...)
	s.awaitRound(all[1], 7, 5)
	all[0].signal(syscall.SIGSTOP)
	printed := all[1].expect(0, "trains on, cut off")
	summary := s.files()[filepath.Join(s.dir, "out", "summary.1.json")]
	if !strings.Contains(printed, "trained cut off") || !strings.Contains(summary, `"cut_off"`) ||
		!strings.Contains(summary, `"degraded"`) {
		t.Errorf("it printed:\n%s\nand wrote:\n%s", printed, summary)
	}
	starling(t, s.dir, "report", "out").expect(0)
	if page := s.files()[filepath.Join(s.dir, "out", runlog.ReportFile)]; !strings.Contains(page, "trained cut off") {
		t.Error("the report does not say so")
	}
}
