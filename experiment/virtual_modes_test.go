package experiment

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/runlog"
)

const (
	simulatedTime = "network.clock=virtual "
	roughWorkers  = simulatedTime + "network.latency=7ms network.bandwidth=200kbit faults.straggle=0.2 faults.straggle_delay=330ms " +
		"faults.slow=0.3 faults.slowdown=4.3 faults.drop=0.08 faults.churn=0.1 faults.away=400ms "
	// With files of their own, clients are asked to evaluate, and keep the final model.
	ownFiles = "data.partition=local data.mean=0,0 data.std=1,1 data.path=DIR/{node}.csv data.test_path=DIR/{node}.csv "
)

// ledRuns makes tiny runs of the modes with a coordinator.
type ledRuns struct {
	*testing.T
	dir string
}

func newLedRuns(t *testing.T) ledRuns {
	l := ledRuns{t, quickDir(t)}
	for id := range 6 {
		random := rng.New(1, "table", id)
		table := "x,y,label\n"
		for row := range 20 + 4*id {
			label := float64(row % 2)
			table += fmt.Sprintf("%.3f,%.3f,%v\n", label+random.NormFloat64(), random.NormFloat64()-label, label)
		}
		if err := os.WriteFile(filepath.Join(l.dir, fmt.Sprint(id, ".csv")), []byte(table), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func (l ledRuns) config(keys string) *configs.Config {
	keys = "data.path=DIR/5.csv data.test_path=DIR/4.csv model.hidden=4 train.batch=4 rounds=14 eval.every=3 " + keys
	c := small(l, strings.ReplaceAll(keys, "DIR", l.dir))
	if c.Mode == "coded-serve" {
		c.Nodes = nil
	}
	return c
}

// atBoundary calls a function when the coordinator has done so many rounds.
type atBoundary struct {
	role.Control
	round int
	do    func(context.Context, role.Control)
}

func (a atBoundary) Boundary(ctx context.Context, round int) (save, stop bool, err error) {
	if round == a.round {
		a.do(ctx, a.Control)
	}
	return a.Control.Boundary(ctx, round)
}

// play runs a config in a folder, or resumes it there. If round is above 0, it is interrupted or killed after that.
func (l ledRuns) play(keys, out string, round int, kill bool) (*Summary, error) {
	p, err := awaitPlan(l.Context(), l.config(keys), Options{Out: out, Resume: !strings.Contains(keys, "coded-serve")}, nil)
	if err != nil {
		l.Fatal(err)
	}
	defer p.task.close()
	killed, die := context.WithCancel(l.Context())
	defer die()
	p.simulation = &simulation{killed: killed}
	end := func(ctx context.Context, c role.Control) {
		if kill {
			die()
			<-ctx.Done()
			return
		}
		c.Stop(cluster.Stop{Reason: "the test"})
	}
	newRole := p.work.Role
	p.work.Role = func(n *role.Node) (role.Role, error) {
		if n.ID == 0 && round > 0 {
			n.Control = atBoundary{n.Control, round, end}
		}
		return newRole(n)
	}
	return p.run(l.Context())
}

// finish plays a run to its end, and returns its folder too.
func (l ledRuns) finish(keys, out string) (*Summary, string) {
	l.Helper()
	if out == "" {
		out = quickDir(l.T)
	}
	s, err := l.play(keys, out, 0, false)
	if err != nil || s.Status != runlog.Complete && s.Status != runlog.Degraded {
		l.Fatalf("%s: summary %+v, error %v", keys, s, err)
	}
	return s, out
}

// story returns the outcome of a run, and every line that its nodes have logged.
func (l ledRuns) story(s *Summary, out string) []string {
	lines := strings.Split(outcome(s)+fmt.Sprint("\n", s.Seconds, s.Coordinator.Missed), "\n")
	for _, log := range []string{runlog.MetricsFile, runlog.QueriesFile} {
		paths, _ := filepath.Glob(filepath.Join(runlog.NodeDir(out, "*"), log))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				l.Fatal(err)
			}
			for line := range strings.Lines(string(text)) {
				lines = append(lines, filepath.Base(filepath.Dir(path))+": "+line)
			}
		}
	}
	return lines
}

func (l ledRuns) expectStory(how string, got, want []string) {
	l.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			l.Fatalf("%s:\n%s\nwant\n%s", how, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		l.Fatalf("%s: %d lines, want %d", how, len(got), len(want))
	}
}

func (l ledRuns) lines(out string, node any) (lines []runlog.Metrics) {
	path := filepath.Join(runlog.NodeDir(out, node), runlog.MetricsFile)
	if err := runlog.EachLine(path, func(m runlog.Metrics) { lines = append(lines, m) }); err != nil {
		l.Fatal(err)
	}
	return lines
}

var ledModes = []string{
	"mode=fedavg federated.deadline=250ms federated.keep=0.5 federated.error_feedback=true " + ownFiles,
	"mode=fedavg federated.secure=true federated.deadline=300ms federated.sample_rate=0.9 ",
	"mode=fedavg federated.buffer=2 federated.sample_rate=0.7 federated.momentum=0.5 federated.proximal=0.1 ",
	"mode=fedavg federated.buffer=2 federated.keep=0.5 federated.error_feedback=true " + ownFiles,
	"mode=coded-train ",
}

// expectRepeatable compares an unbroken run with one that takes checkpoints, is interrupted, and is killed.
func (l ledRuns) expectRepeatable(keys string, seed int) {
	l.Helper()
	keys += fmt.Sprint(" seed=", seed)
	runtime.GOMAXPROCS(1)
	whole, out := l.finish(keys, "")
	want := l.story(whole, out)

	runtime.GOMAXPROCS(4)
	random := rng.New(int64(seed), "breaks")
	keys += fmt.Sprint(" log.checkpoint_every=", 1+random.IntN(3))
	out = quickDir(l.T)
	breaks := random.Perm(whole.Rounds - 1)[:min(3, whole.Rounds-1)]
	slices.Sort(breaks)
	for i, before := range breaks {
		_, err := l.play(keys, out, before+1, i == 1)
		if !errors.Is(err, ErrInterrupted) && !errors.Is(err, errKilled) {
			l.Fatalf("%s, ended after round %d: %v", keys, before+1, err)
		}
	}
	l.expectStory(fmt.Sprint(keys, ", ended after the rounds from 0 ", breaks), l.story(l.finish(keys, out)), want)
}

func TestCoordinatedModesRepeatOnTheVirtualClockAcrossCoresAndResumes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	l := newLedRuns(t)
	for seed, keys := range ledModes {
		l.expectRepeatable(roughWorkers+keys, seed)
	}
}

func TestFaultlessCoordinatedModesHaveTheBitsOfTheRealClock(t *testing.T) {
	l := newLedRuns(t)
	for _, keys := range []string{"mode=fedavg ", "mode=coded-train coded.stragglers=0 coded.delay=0 "} {
		want, _ := l.finish(keys, "")
		got, _ := l.finish(keys+simulatedTime+"network.latency=10ms faults.slow=0.1 faults.slowdown=3", "")
		expectSame(t, keys, got, want)
		if got.Coordinator.Seconds != 4.48 {
			t.Errorf("%s: 14 rounds, each of 300 ms of training and two hops of 10 ms, took %v s", keys, got.Coordinator.Seconds)
		}
	}
}

func TestABufferOfAllClientsIsFedAvg(t *testing.T) {
	l := newLedRuns(t)
	const keys = "mode=fedavg rounds=5 federated.optimizer=adam federated.keep=0.5 " + ownFiles
	want, _ := l.finish(keys, "")
	for _, clock := range []string{"", simulatedTime} {
		got, _ := l.finish(keys+clock+"federated.buffer=6", "")
		expectSame(t, clock, got, want)
	}
}

func TestADurationEndsCoordinatedModesWithAnEvaluation(t *testing.T) {
	l := newLedRuns(t)
	for _, keys := range ledModes {
		s, out := l.finish(simulatedTime+keys+"rounds=1000 eval.every=0 duration=450ms faults.straggle=0.2", "")
		lines := l.lines(out, runlog.Coordinator)
		last := lines[len(lines)-1]
		if !s.TimeUp || len(lines) != s.Rounds || last.Accuracy == nil || last.Seconds < 0.45 || lines[len(lines)-2].Seconds >= 0.45 {
			t.Errorf("%s: %d lines for %d rounds, and the last is %+v", keys, len(lines), s.Rounds, last)
		}
		if !strings.Contains(keys, ownFiles) {
			continue
		}
		final := loadParams(t, out, runlog.Coordinator, runlog.ModelFile)
		own := l.lines(out, 0)
		if !slices.Equal(loadParams(t, out, 0, runlog.ModelFile), final) || s.Nodes[0].Accuracy == nil || len(own) == 0 {
			t.Errorf("%s: client 0 lacks the final model or its score", keys)
		}
	}
}

func TestNoRoundIsSpentWhileAllClientsAreAway(t *testing.T) {
	l := newLedRuns(t)
	for _, keys := range []string{"", "federated.buffer=1"} {
		_, out := l.finish(simulatedTime+"mode=fedavg nodes=2 faults.churn=0.8 faults.away=3s "+keys, "")
		lines := l.lines(out, runlog.Coordinator)
		if seconds := lines[len(lines)-1].Seconds; seconds < 3 {
			t.Errorf("%s: the rounds ran out after %v s", keys, seconds)
		}
	}
}

func TestCodedTrainingIsExactUnderLossesOrRefusesThem(t *testing.T) {
	l := newLedRuns(t)
	const keys = "mode=coded-train " + simulatedTime
	_, plain := l.finish(keys+"coded.stragglers=0 coded.delay=0", "")
	s, lossy := l.finish(keys+roughWorkers+"faults.drop=0.25", "")
	for k := range 3 {
		name := fmt.Sprintf("model-%d.safetensors", k)
		expectClose(t, loadParams(t, lossy, runlog.Coordinator, name), loadParams(t, plain, runlog.Coordinator, name), 1e-5)
	}
	if s.Coordinator.Missed == 0 {
		t.Error("no message was lost")
	}
	_, err := Run(t.Context(), l.config(keys+"faults.drop=0.7"), Options{Out: t.TempDir()})
	if err == nil || !strings.Contains(err.Error(), "lower faults.drop") {
		t.Errorf("error %v", err)
	}
}

func TestAServerRefusesTheVirtualClock(t *testing.T) {
	l := newLedRuns(t)
	_, out := l.finish("mode=fedavg rounds=1", "")
	c := l.config(simulatedTime)
	c.Model.Init = filepath.Join(runlog.NodeDir(out, runlog.Coordinator), runlog.ModelFile)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if err := Serve(t.Context(), c, listener, Options{}); err == nil || !strings.Contains(err.Error(), "network.clock") {
		t.Errorf("error %v", err)
	}
}

func TestServingOnTheVirtualClock(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	l := newLedRuns(t)
	const keys = "mode=coded-serve serve.queries=60 serve.train_steps=5 serve.rate=5 network.round_time=1ms "
	s, _ := l.finish(keys+simulatedTime+"serve.scheme=none network.latency=2ms", "")
	if want := 4*2 + 1.0; math.Abs(s.LatencyMS.P50-want) > 1e-3 {
		t.Errorf("four hops and a prediction took %v ms, want %v", s.LatencyMS.P50, want)
	}
	for _, scheme := range []string{"none", "parity", "berrut"} {
		rough := keys + roughWorkers + "serve.rate=100 serve.background=50 serve.scheme=" + scheme
		runtime.GOMAXPROCS(1)
		s, out := l.finish(rough, "")
		runtime.GOMAXPROCS(4)
		l.expectStory(scheme, l.story(l.finish(rough, "")), l.story(s, out))
		answers := 0
		err := runlog.EachLine(filepath.Join(runlog.NodeDir(out, runlog.Client), runlog.QueriesFile), func(runlog.Query) { answers++ })
		if err != nil || answers != 60 || s.Coordinator.Missed == 0 {
			t.Errorf("%s: %d answers after %d losses; error %v", scheme, answers, s.Coordinator.Missed, err)
		}
	}
}

func TestTheProgressOfServingHasTheSimulatedTime(t *testing.T) {
	c := newLedRuns(t).config("mode=coded-serve serve.queries=1000000 serve.train_steps=5 serve.rate=5 network.round_time=1ms " + simulatedTime)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var midway Progress
	_, _ = Run(ctx, c, Options{Out: t.TempDir(), Progress: func(p Progress) {
		if midway.Round == 0 && p.Round > 10 {
			midway = p
			stop()
		}
	}})
	if midway.Round == 0 || midway.Round == midway.Rounds || midway.Elapsed <= 0 {
		t.Errorf("after %d of %d queries, the time is %v", midway.Round, midway.Rounds, midway.Elapsed)
	}
}
