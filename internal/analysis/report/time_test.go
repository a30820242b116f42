package report

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

const withoutBarrier = "mode = 'gossip'\n[sharing]\nsynchronous = false\n[network]\nclock = 'virtual'\n"

// loggedRun takes each node's lines without their braces.
func loggedRun(t *testing.T, config string, logs map[any][]string) *run {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, runlog.ConfigFile), config)
	for node, lines := range logs {
		write(t, filepath.Join(runlog.NodeDir(dir, node), runlog.MetricsFile), "{"+strings.Join(lines, "}\n{")+"}\n")
	}
	r, err := openRun(dir)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func scored(round int, seconds, accuracy float64) string {
	return fmt.Sprintf(`"round":%d,"seconds":%v,"bytes_sent":%d,"accuracy":%v`, round, seconds, 10*round, accuracy)
}

func TestWithoutTheBarrierEachNodeCountsWithItsLatestScore(t *testing.T) {
	r := loggedRun(t, withoutBarrier, map[any][]string{
		0: {scored(1, 1, 90), scored(2, 2, 60), scored(3, 3, 70) + `,"staleness":[0,9]`, scored(4, 4, 80)},
		1: {scored(1, 2.5, 20), scored(2, 5, 60) + `,"staleness":[0]`},
	})
	var got [][4]float64
	for _, s := range r.curves().accuracy {
		got = append(got, [4]float64{s.seconds, s.mean, s.low, s.bytes})
	}
	if want := [][4]float64{{2.5, 40, 20, 30}, {3, 45, 20, 40}, {4, 50, 20, 50}, {5, 70, 60, 60}}; !slices.Equal(got, want) {
		t.Errorf("the curve is %v, want %v", got, want)
	}
	// By round, or before the slow node has a score, the mean would pass 50 at once.
	if a, _ := r.reach(50); a != (arrival{rounds: 2.5, seconds: 4, bytes: 50}) {
		t.Errorf("the target is reached at %+v", a)
	}
	if counts := r.countStaleness(r.ids); !maps.Equal(counts, map[int]int{0: 2, 9: 1}) {
		t.Errorf("the staleness is %v", counts)
	}
	page, err := Load(r.dir)
	if err != nil {
		t.Fatal(err)
	}
	var titles []string
	for _, s := range page.Sections {
		for _, f := range s.Figures {
			titles = append(titles, f.Title)
		}
	}
	for _, want := range []string{
		"Accuracy against simulated seconds", "Each node's rounds over time", "How stale the merged models were",
	} {
		if !slices.Contains(titles, want) {
			t.Errorf("the figures %q lack %q", titles, want)
		}
	}
}

func TestATargetIsReachedWhereTheCurveFirstDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		logs := map[any][]string{}
		for id := range 4 {
			seconds := 0
			for round := range 1 + random.IntN(12) {
				seconds += 1 + random.IntN(3) // whole, so that nodes often share a moment
				logs[id] = append(logs[id], scored(round+1, float64(seconds), float64(random.IntN(100))))
			}
		}
		r := loggedRun(t, withoutBarrier, logs)
		c := r.curves().accuracy
		i := slices.IndexFunc(c, func(s sample) bool { return s.mean >= 55 })
		a, reached := r.reach(55)
		if reached != (i >= 0) || reached && (a.seconds != c[i].seconds || float64(a.bytes) != c[i].bytes) {
			t.Fatalf("reached %v at %+v, and the curve is %+v", reached, a, c)
		}
	}
}

func TestABufferedRunsBytesGoByTime(t *testing.T) {
	r := loggedRun(t, "mode = 'fedavg'\n[federated]\nbuffer = 1\n", map[any][]string{
		runlog.Coordinator: {scored(1, 1, 10), scored(2, 2, 60), scored(3, 9, 70)},
		0:                  {`"round":1,"seconds":9,"bytes_sent":1000`}, // it began in the first round
	})
	if a, _ := r.reach(60); a != (arrival{rounds: 2, seconds: 2, bytes: 20}) {
		t.Errorf("the target is reached at %+v", a)
	}
	if s := r.curves().accuracy[1]; s.seconds != 2 || s.bytes != 20 {
		t.Errorf("the second point is %+v", s)
	}
}

func TestSeedsThatEndedAtTheirDurationKeepTheirEnds(t *testing.T) {
	one := curve{{round: 5, seconds: 1, mean: 10}, {round: 8, seconds: 4, mean: 30}}
	other := curve{{round: 5, seconds: 2, mean: 20}, {round: 6, seconds: 3, mean: 50}}
	for want, like := range map[string]curves{"1.5:15 3.5:40 ": {timeUp: true}, "2:15 3:30 4:40 ": {unaligned: true}} {
		seeds := []curves{like, like}
		seeds[0].accuracy = one
		seeds[1].accuracy = other
		got := ""
		for _, s := range overSeeds(seeds).accuracy {
			got += fmt.Sprintf("%v:%v ", s.seconds, math.Round(s.mean))
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
