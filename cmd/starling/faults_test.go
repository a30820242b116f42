//go:build unix

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/runlog"
)

// paced runs slowly enough for a fault to land in the middle, and leaves checkpoints that show how far it is.
const paced = `nodes = 8
rounds = 200
model.name = "linear"
train.steps = 2
train.lr = 0.01
eval.every = 0
log.checkpoint_every = 5
network.latency = "20ms"
network.timeout = "3s"
`

var (
	wavelet = set("sharing.strategy=wavelet", "train.momentum=0.9")
	fedavg  = set("mode=fedavg", "federated.sample_rate=0.5", "federated.keep=0.2", "federated.error_feedback=true")
	endless = set("rounds=1000000")
)

func TestKilledAtAnyInstantAndResumed(t *testing.T) {
	t.Parallel()
	kills := 5
	if thorough {
		kills = 20
	}
	rounds := 15 * kills
	for name, c := range map[string]struct {
		machines int
		mode     []string
	}{"one machine": {1, wavelet}, "two machines": {2, wavelet}, "fedavg on two": {2, fedavg}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, paced, c.machines)
			r := rand.New(rand.NewPCG(1, 2))
			args := slices.Concat(c.mode, set("network.latency=3ms", fmt.Sprint("rounds=", rounds), "network.timeout=30s"), []string{"--resume"})
			for kill := range kills {
				before := s.saved(0)
				all := s.startAll(args...)
				if kill%4 == 0 {
					time.Sleep(time.Duration(r.IntN(200)) * time.Millisecond) // while it starts, or goes back
				} else {
					s.awaitRound(all[0], 0, min(rounds, before+1))
					time.Sleep(time.Duration(r.IntN(20_000)) * time.Microsecond)
				}
				for _, p := range all {
					_ = p.Process.Kill()
				}
				for _, p := range all {
					<-p.exited
				}
			}
			expectAll(s.startAll(args...), 0)
			s.expectExact(args...)
			if kept, _ := filepath.Glob(filepath.Join(s.dir, "out/nodes/0/checkpoint*")); len(kept) > 12 {
				t.Errorf("%d checkpoints are kept", len(kept))
			}
		})
	}
}

func TestCtrlCOnOneMachineStopsAllAndResumesExactly(t *testing.T) {
	s := newSite(t, paced, 2)
	args := append(set("log.checkpoint_every=0"), wavelet...)
	all := s.startAll(args...)
	s.await(all[1], func() bool { return len(lines[runlog.Metrics](s, "out", 7, runlog.MetricsFile)) > 0 })
	all[1].signal(os.Interrupt)
	expectAll(all, 130, "interrupted on machine 1", "--resume")
	summary := s.summary()
	if summary.Status != runlog.Interrupted || len(summary.Nodes) != 8 || s.saved(0) != summary.Rounds ||
		s.saved(7) != summary.Rounds {
		t.Errorf("summary %+v", summary)
	}
	expectAll(s.startAll(append(args, "--resume", "--set", "network.latency=0s")...), 0, "resuming after round")
	s.expectExact(args...)
}

func TestASecondInterruptExitsAtOnce(t *testing.T) {
	s := newSite(t, paced, 1)
	p := s.start(0, set("network.latency=1h")...)
	p.awaitText("round 0/200")
	p.signal(os.Interrupt)
	p.awaitText("interrupt again")
	p.signal(os.Interrupt)
	p.expect(130)
}

func TestTheOthersFinishWhenAMachineIsKilledOrFrozen(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		for _, kind := range []string{"regular", "epidemic"} {
			if !thorough && (signal == syscall.SIGKILL) != (kind == "regular") {
				continue // each signal and each graph still has a case
			}
			t.Run(fmt.Sprint(signal, " ", kind), func(t *testing.T) {
				s := newSite(t, paced, 4)
				graph := set("graph.kind=" + kind)
				all := s.startAll(graph...)
				s.awaitRound(all[3], 7, 5)
				all[3].signal(signal)
				expectAll(all[:3], 0, "machine 3 (", "has been silent")
				got := s.summary()
				want := s.unbroken(graph...)
				losses := 0
				if got.Status != runlog.Degraded || got.Rounds != 200 || !slices.Equal(got.MissingMachines, []int{3}) ||
					math.Abs(*got.AccuracyMean-*want.AccuracyMean) > 2 {
					t.Errorf("accuracy %v against %v in %+v", *got.AccuracyMean, *want.AccuracyMean, got)
				}
				for id := range 6 { // each pays for each dead peer once at most
					losses += s.count(id, "lost")
					if s.count(id, "lost") > 2 {
						t.Errorf("node %d lost peers %d times", id, s.count(id, "lost"))
					}
				}
				if losses == 0 {
					t.Error("no loss was logged")
				}
			})
		}
	}
}

func TestAbortOnLossStopsAllWithACheckpoint(t *testing.T) {
	skipUnlessThorough(t)
	s := newSite(t, paced, 3)
	abort := set("faults.on_loss=abort")
	all := s.startAll(abort...)
	s.awaitRound(all[2], 7, 10)
	all[2].kill()
	expectAll(all[:2], 1, `faults.on_loss is "abort"`)
	summary := s.summary()
	if summary.Status != runlog.Failed || s.saved(0) != summary.Rounds || s.saved(5) != summary.Rounds {
		t.Errorf("summary %+v", summary)
	}
	expectAll(s.startAll(append(abort, "--resume", "--set", "network.latency=0s")...), 0, "resuming after round")
	s.expectExact()
}

func TestARestartedMachineRejoinsAtTheOthersRound(t *testing.T) {
	skipUnlessThorough(t)
	t.Parallel()
	for _, setting := range []string{"sharing.strategy=delta", "graph.kind=dynamic", "mode=fedavg"} {
		t.Run(setting, func(t *testing.T) {
			s := newSite(t, paced, 2)
			args := append(set(setting), endless...)
			all := s.startAll(args...)
			s.awaitRound(all[1], 7, 5)
			all[1].kill()
			s.awaitRound(all[0], 0, s.saved(7)+30)
			reached := s.saved(0)
			all[1] = s.start(1, append(args, "--resume")...)
			s.awaitRound(all[1], 7, reached+20)
			settled := s.saved(7) + 10
			s.awaitRound(all[1], 7, settled+10)
			all[0].signal(os.Interrupt)
			expectAll(all, 130)
			all[1].expect(130, "rejoining")

			summary := s.summary()
			log := lines[runlog.Metrics](s, "out", 7, runlog.MetricsFile)
			back := summary.Nodes[7]
			if back.Rejoined != 1 || back.Rounds != summary.Rounds || len(log) > summary.Rounds-20 {
				t.Errorf("node 7 has %d lines and %+v", len(log), back)
			}
			if last := log[len(log)-1]; last.Missed != log[len(log)-5].Missed {
				t.Errorf("node 7 still misses messages: %+v", last)
			}
		})
	}
}

func TestThoseLeftExitWhenTheCoordinatorOrAllWorkersDie(t *testing.T) {
	skipUnlessThorough(t)
	t.Parallel()
	for victim, want := range []string{"lost the coordinator", "no client is left"} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t, paced, 2)
			all := s.startAll(append(set("mode=fedavg", "cluster.nodes_per_machine=0,8", "network.patience=1s"), endless...)...)
			s.awaitRound(all[0], runlog.Coordinator, 5)
			all[victim].kill()
			all[1-victim].expect(1, want)
		})
	}
}

func TestCodedTrainingAndServingSurviveAKilledWorker(t *testing.T) {
	skipUnlessThorough(t)
	t.Parallel()
	t.Run("training", func(t *testing.T) {
		s := newSite(t, paced, 2)
		all := s.startAll(set("mode=coded-train", "nodes=4", "rounds=100")...)
		s.awaitRound(all[0], runlog.Coordinator, 5)
		all[1].kill()
		all[0].expect(0, "the coordinator lost node 3")
		if s.summary().Status != runlog.Degraded ||
			len(lines[runlog.Metrics](s, "out", runlog.Coordinator, runlog.MetricsFile)) != 100 {
			t.Errorf("summary %+v", s.summary())
		}
	})
	for _, scheme := range []string{"none", "berrut"} {
		t.Run(scheme, func(t *testing.T) {
			s := newSite(
				t,
				"mode = 'coded-serve'\nmodel.name = 'linear'\nnetwork.timeout = '3s'\nserve = {queries = 1000, train_steps = 50, scheme = '"+scheme+"'}\n",
				2,
			)
			all := s.startAll()
			s.await(all[0], func() bool { return len(lines[runlog.Query](s, "out", runlog.Client, runlog.QueriesFile)) > 0 })
			all[1].kill()
			all[0].expect(0)
			answered := map[int]bool{}
			queries := lines[runlog.Query](s, "out", runlog.Client, runlog.QueriesFile)
			for _, q := range queries {
				answered[q.Query] = true
			}
			summary := s.summary()
			if len(queries) != 1000 || len(answered) != 1000 || summary.Client.Missed > 0 || summary.Status != runlog.Degraded {
				t.Errorf("%d answers to %d queries; summary %+v", len(queries), len(answered), summary)
			}
		})
	}
}

func TestMachinesStartInAnyOrder(t *testing.T) {
	s := newSite(t, tiny, 3)
	s.start(1, set("cluster.start_timeout=0.5s")...).
		expect(1, "cluster.start_timeout", "machine 0 (", "machine 2 (", "the port is closed")
	early := []*process{s.start(2), s.start(0)}
	early[0].awaitText("machine 1 (" + s.addresses[1] + "): the port is closed")
	expectAll(append(early, s.start(1)), 0, "round 10/10")
	s.expectExact()
}

func TestEachMismatchHasItsOwnMessage(t *testing.T) {
	skipUnlessThorough(t)
	t.Parallel()
	for want, other := range map[string]string{
		"different cluster secret": "cluster.secret_file=other", "train.lr is 0.": "train.lr=0.1", "nodes is ": "nodes=6",
		"the data's fingerprint is": "data.mean=0.1", "the graph's fingerprint is": "graph.kind=ring",
	} {
		t.Run(other, func(t *testing.T) {
			s := newSite(t, tiny, 2)
			writeFile(t, s.dir, "other", "another secret, of enough characters")
			// Each stays a moment for the other to ask. One that is starved for longer only learns that the first has gone.
			first := s.start(0)
			first.awaitText("waiting for")
			second := s.start(1, set(other)...)
			select {
			case <-first.exited:
				first.expect(2, want)
			case <-second.exited:
				second.expect(2, want)
			}
		})
	}
}

func TestAPortOrFolderInUseIsRefused(t *testing.T) {
	s := newSite(t, tiny, 2)
	squatter, err := net.Listen("tcp", s.addresses[1])
	if err != nil {
		t.Fatal(err)
	}
	s.start(1).expect(2, s.addresses[1]+": the port is in use")
	_ = squatter.Close()
	holder := s.start(0)
	holder.awaitText("waiting for")
	s.start(0).expect(2, fmt.Sprint("in use as machine 0 by process ", holder.Process.Pid))
	holder.signal(os.Interrupt)
	holder.expect(130)
}

func underLimit(limit string) func(int) []string {
	return func(int) []string { return []string{"sh", "-c", "ulimit " + limit + ` && exec "$0" "$@"`} }
}

func TestTooFewDescriptorsAreRefusedUpFront(t *testing.T) {
	s := newSite(t, tiny, 1)
	s.wrapper = underLimit("-n 300")
	s.start(0, set("nodes=20", "graph.kind=full")...).expect(2, "the limit is 300", `transport = "memory"`)
	s.start(0, set("nodes=13", "graph.kind=full")...).expect(0) // just within it
}

func TestAMachineThatCannotSaveMakesTheRunDegraded(t *testing.T) {
	s := newSite(t, tiny, 3)
	all := []*process{s.start(0), s.start(1)}
	s.wrapper = underLimit("-f 20")
	s.start(2).expect(1, "file too large")
	all[0].expect(0)
	other := all[1].expect(0)
	if s.summary().Status != runlog.Degraded || !slices.Equal(s.summary().MissingMachines, []int{2}) ||
		!strings.Contains(other, "degraded") {
		t.Errorf("summary %+v, and on machine 1:\n%s", s.summary(), other)
	}
}

func TestAWriteThatFailsLeavesTheLastCheckpointIntact(t *testing.T) {
	s := newSite(t, tiny, 1)
	longer := append(set("rounds=20", "log.checkpoint_every=5"), "--resume")
	s.start(0, set("eval.every=10")...).expect(0)
	s.wrapper = underLimit("-f 20") // 10 or 20 kB, and a checkpoint is 25
	s.start(0, append(longer, set("eval.every=10")...)...).expect(1, "checkpoint-15.bin", "file too large")
	s.wrapper = func(int) []string { return nil }
	s.start(0, append(longer, set("eval.every=10")...)...).expect(0, "resuming after round 10")
	s.expectExact(longer...)
}
