package experiment

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

var virtualSeeds = flag.Int("virtual-seeds", 1, "how many seeds TestTheVirtualClockRepeatsAcrossCoresAndBreaks tries")

const unequalPeers = "faults.slow=0.3 faults.slowdown=3.7 faults.drop=0.15 faults.churn=0.2 faults.away=350ms "

func TestTheVirtualClockRepeatsAcrossCoresAndBreaks(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	const async = "sharing.synchronous=false "
	for _, c := range []string{
		async + "faults.slow=0.3",
		async + unequalPeers + "network.latency=130ms sharing.strategy=delta sharing.correction=0.1",
		async + unequalPeers + "network.bandwidth=200kbit rounds=1000 duration=4s",
		unequalPeers + "network.latency=30ms network.bandwidth=1Mbit sharing.strategy=delta",
		unequalPeers + "graph.kind=epidemic graph.degree=1 network.latency=70ms rounds=1000 duration=5s",
	} {
		for seed := range *virtualSeeds {
			config := fmt.Sprint(onVirtualClock, "rounds=30 eval.every=7 ", c, " seed=", seed)
			runtime.GOMAXPROCS(1)
			unbroken := quickDir(t)
			want := history(t, unbroken, finishSeekers(t, config, unbroken))

			runtime.GOMAXPROCS(4)
			broken := quickDir(t)
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			for _, crashes := range []bool{true, false, true} {
				saving := fmt.Sprint(" log.checkpoint_every=", 1+r.IntN(4))
				_, err := runSeekers(t, config+saving, broken, 15+r.IntN(15), crashes)
				if err != nil && !errors.Is(err, errCrashed) && !errors.Is(err, ErrInterrupted) {
					t.Fatalf("%s: %v", config, err)
				}
			}
			if got := history(t, broken, finishSeekers(t, config, broken)); got != want {
				t.Errorf("%s: %s", config, firstDifferentLine(got, want))
			}
		}
	}
}

func firstDifferentLine(got, want string) string {
	wanted := strings.Split(want, "\n")
	for i, line := range strings.Split(got, "\n") {
		if i < len(wanted) && line != wanted[i] {
			return fmt.Sprintf("line %d is\n%.300s\nwant\n%.300s", i, line, wanted[i])
		}
	}
	return "one is cut short"
}

func TestWithoutFaultsTheVirtualClockChangesNoBit(t *testing.T) {
	const config = "model.name=linear rounds=4 sharing.strategy=delta "
	want := mustRun(t, small(t, config), Options{Out: quickDir(t)})
	slowed := "network.clock=virtual network.latency=1h faults.slow=0.5"
	expectSame(t, "on the virtual clock", mustRun(t, small(t, config+slowed), Options{Out: quickDir(t)}), want)
}

func TestSimulatedTimeIsThatOfTheLinksAndTheTraining(t *testing.T) {
	s := finishSeekers(t, onVirtualClock+"network.round_time=10s network.latency=2s network.bandwidth=8kbit", quickDir(t))
	// In each round a node trains, and its later message leaves after both have been sent, at 1,000 bytes a second.
	want := 12*(10+2) + float64(s.Nodes[0].BytesSent)/1000
	// A node that gets both neighbours' earlier messages is ahead by one, until it has to wait for them again.
	if math.Abs(s.Seconds-want) > 1.7 || *s.RealSeconds <= 0 {
		t.Errorf("it took %v s, and really %v; want %v", s.Seconds, *s.RealSeconds, want)
	}
}

func TestARunEndsAtItsDurationWithAnEvaluation(t *testing.T) {
	endsAt := func(s *Summary, seconds float64) bool { return s.Seconds >= seconds && s.Seconds < seconds+0.1 }
	for config, rounds := range map[string][2]int{
		"faults.slow=0": {20, 20},
		"faults.slow=1": {2, 2},
		"faults.slow=0.3 sharing.synchronous=false":  {2, 20},
		"sharing.synchronous=false duration=1950ms":  {20, 20},
		"sharing.synchronous=false faults.churn=0.9": {2, 20},
	} {
		out := quickDir(t)
		config = onVirtualClock + "eval.every=0 rounds=1000 duration=2s " + config
		s := finishSeekers(t, config, out)
		if !s.TimeUp || !endsAt(s, 2) || s.Rounds != rounds[0] {
			t.Errorf("%s: %d rounds in %v s", config, s.Rounds, s.Seconds)
		}
		for _, n := range s.Nodes {
			log := logOf(t, out, n.ID)
			if len(log) != n.Rounds || n.Rounds > rounds[1] || log[len(log)-1].Loss == nil {
				t.Errorf("%s: node %d did %d rounds, and logged %+v", config, n.ID, n.Rounds, log)
			}
		}
		if again := finishSeekers(t, config, out); again.BytesSent != s.BytesSent || again.Seconds != s.Seconds {
			t.Errorf("%s: a resume went on to %v s", config, again.Seconds)
		}
		if longer := finishSeekers(t, config+" duration=3s", out); !endsAt(longer, 3) || !longer.TimeUp {
			t.Errorf("%s: a longer duration gave %v s", config, longer.Seconds)
		}
	}
	// The slow nodes end their round at 2 s, which is after both durations. The fast ones have more to do.
	out := quickDir(t)
	const uneven = onVirtualClock + "rounds=1000 faults.slow=0.3 sharing.synchronous=false "
	shorter := finishSeekers(t, uneven+"duration=1200ms", out)
	if longer := finishSeekers(t, uneven+"duration=1700ms", out); longer.BytesSent <= shorter.BytesSent {
		t.Error("a longer duration gave no more rounds")
	}
	if s := finishSeekers(t, onVirtualClock+"duration=1h", quickDir(t)); s.TimeUp || s.Rounds != 12 {
		t.Errorf("the rounds came first, and the run ended after %d", s.Rounds)
	}
}

func TestARunWhoseClockHasLostItsCheckpointGoesOn(t *testing.T) {
	for _, schedule := range []string{"sharing.synchronous=true", "sharing.synchronous=false"} {
		out := quickDir(t)
		config := onVirtualClock + "network.latency=30ms sharing.strategy=delta " + schedule
		first := finishSeekers(t, config, out)
		if err := os.RemoveAll(runlog.ClockDir(out)); err != nil {
			t.Fatal(err)
		}
		s := finishSeekers(t, config+" rounds=24", out)
		if s.Status != runlog.Complete || s.Rounds != 24 || math.Abs(s.Seconds-2*first.Seconds) > 1e-6 {
			t.Errorf("%s: %s after %d rounds and %v s", schedule, s.Status, s.Rounds, s.Seconds)
		}
	}
}

// The stored run has crashed in the middle, with frames on their way, a journal, and neighbours that have ended.
func TestAStoredRunOfTheVirtualClockResumes(t *testing.T) {
	const stored = "testdata/format1-clock"
	const config = onVirtualClock + unequalPeers + "nodes=3 rounds=10 sharing.synchronous=false sharing.strategy=delta " +
		"network.latency=130ms log.checkpoint_every=2"
	expectStoredResumes(t, stored, config, 27, history)
}

func TestMachinesEndAtOneRoundWhenTheTimeIsUp(t *testing.T) {
	const config = "model.name=linear eval.every=0 graph.kind=ring "
	s := onMachines(t, config+"rounds=1000000 duration=50ms", Options{Out: quickDir(t)}, 2, 4)
	if !s.TimeUp {
		t.Errorf("it did %d rounds in %v s", s.Rounds, s.Seconds)
	}
	want := mustRun(t, small(t, fmt.Sprint(config, "rounds=", s.Rounds)), Options{Out: quickDir(t)})
	expectSame(t, "at its duration", s, want)
}
