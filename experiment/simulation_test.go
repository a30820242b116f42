package experiment

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var (
	scheduleCount = flag.Int("schedules", 0, "how many schedules TestSimulation runs; 0 is a few dozen, or one with -seed")
	firstSeed     = flag.Int64("seed", 0, "the seed of TestSimulation's first schedule; the others count up from it")
	ownAlgorithm  = flag.String("algorithm", "", "the settings that TestSimulation's schedules run, in place of those drawn")
)

const (
	defaultSchedules       = 36
	defaultQuorumSchedules = 4
	// realLimit is for a schedule whose clock cannot advance, as when a goroutine spins or waits for a mutex.
	realLimit = 2 * time.Minute
)

// TestSimulation runs whole clusters through random faults, on a fake clock and a simulated network.
//
// A seed fixes the config, the faults and every delay. It does not fix the order of goroutines that
// wake at one instant, so a failure may need -count to show again.
func TestSimulation(t *testing.T) {
	// The stack of every goroutine then names its seed and machine, in a panic too.
	t.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	count := defaultSchedules
	if *scheduleCount > 0 {
		count = *scheduleCount
	} else if *firstSeed != 0 {
		count = 1
	}
	f := newFixture(t)
	var seeds []int64
	for i := range int64(count) {
		seeds = append(seeds, max(*firstSeed, 1)+i)
	}
	if *scheduleCount == 0 && *firstSeed == 0 {
		for i := range int64(defaultQuorumSchedules) {
			seeds = append(seeds, firstQuorumSeed+i)
		}
	}
	for _, seed := range seeds {
		s := newSchedule(seed)
		t.Run(fmt.Sprint("seed=", s.seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, f, s)
		})
	}
}

func simulate(t *testing.T, f *fixture, s schedule) {
	c := &simulatedCluster{
		schedule: s, config: f.clusterConfig(t, s.setup), dir: quickDir(t), unbroken: f.unbroken(t, s.setup),
	}
	watchdog := time.AfterFunc(realLimit, func() {
		fmt.Fprintln(os.Stderr, c.transcript())
		panic(fmt.Sprintf("the simulated clock of seed %d stands still\n%s", s.seed, stacksOf(s.seed)))
	})
	defer watchdog.Stop()
	defer func() {
		// The bubble panics if goroutines outlive it. The other schedules can go on.
		if reason := recover(); reason != nil {
			if !strings.HasPrefix(fmt.Sprint(reason), "deadlock") {
				panic(reason)
			}
			c.fail("leak", "%v\n%s", reason, stacksOf(s.seed))
		}
		if c.failed() {
			t.Errorf("%s\n\nTo repeat it: go test ./experiment -run TestSimulation -seed %d", c.transcript(), s.seed)
		} else if *scheduleCount == 0 && *firstSeed != 0 {
			t.Log(c.transcript())
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(s.seed)), func(ctx context.Context) { c.play(ctx) })
	})
}

// quickDir returns a temporary folder, in memory if that can be had, as every checkpoint is synced.
func quickDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "starling-simulation-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

var (
	machineLabel = regexp.MustCompile(`"machine": "(\d+)"`)
	productFrame = regexp.MustCompile(`(?m)^\t\S*/(\w+/\w+\.go:\d+)`)
	foreignFrame = regexp.MustCompile(`^(runtime|sync|time|context|pprof|testing|synctest)/|_test\.go`)
)

// stacksOf says where the goroutines of a schedule's machines are, in a line each.
func stacksOf(seed int64) string {
	all := make([]byte, 16<<20)
	all = all[:runtime.Stack(all, true)]
	var lines []string
	for stack := range strings.SplitSeq(string(all), "\n\n") {
		machine := machineLabel.FindStringSubmatch(stack)
		if machine == nil || !strings.Contains(stack, fmt.Sprintf(`"seed": "%d"`, seed)) {
			continue
		}
		line := fmt.Sprintf("    machine %s:", machine[1])
		for _, frame := range productFrame.FindAllStringSubmatch(stack, -1) {
			if !foreignFrame.MatchString(frame[1]) {
				line += " " + frame[1]
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "\n")
}
