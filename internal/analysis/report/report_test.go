package report

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// madeUpRun has nodes that send 10 bytes a round. Every seventh round, their accuracy is the share of rounds done.
func madeUpRun(t *testing.T, nodes, rounds int) *run {
	t.Helper()
	dir := t.TempDir()
	var log strings.Builder
	for round := 1; round <= rounds; round++ {
		fmt.Fprintf(&log, `{"round":%d,"seconds":%d,"train_loss":1,"bytes_sent":%d`, round, round, 10*round)
		if round%7 == 0 {
			fmt.Fprintf(
				&log,
				`,"accuracy":%v,"confusion":[[%d,1],[2,3]],"projection":[1,2]`,
				100*float64(round)/float64(rounds),
				round,
			)
		}
		log.WriteString("}\n")
	}
	write(t, filepath.Join(dir, runlog.ConfigFile), fmt.Sprintf("mode = 'gossip'\nnodes = %d\n", nodes))
	for id := range nodes {
		write(t, filepath.Join(runlog.NodeDir(dir, id), runlog.MetricsFile), log.String())
	}
	r, err := openRun(dir)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestLargeRunsAreSampledAndSaySo(t *testing.T) {
	for _, c := range []struct {
		nodes, rounds int
		note          string
	}{{2, 70_000, "one round in 280"}, {300, 70, "64 of the 300 nodes"}} {
		r := madeUpRun(t, c.nodes, c.rounds)
		l := r.readLogs()
		if len(l.nodes) > maxNodes || len(l.nodes[0]) > 2*maxPoints || !strings.Contains(strings.Join(r.notes, " "), c.note) {
			t.Errorf("%+v: %d logs of %d lines, with the notes %q", c, len(l.nodes), len(l.nodes[0]), r.notes)
		}
		accuracy := l.curves().accuracy
		for _, s := range accuracy {
			if want := float64(10 * c.nodes * s.round); math.Abs(s.bytes-want) > 1e-6 {
				t.Fatalf("%+v: %v bytes at round %d, want %v", c, s.bytes, s.round, want)
			}
		}
		if last := accuracy[len(accuracy)-1]; last.mean != 100 || l.lastEvaluations()[0].Confusion[0][0] != c.rounds {
			t.Errorf("%+v: the last evaluation was lost: %+v", c, last)
		}
		// The target is met between two of the rounds that are kept.
		if a, _ := r.reach(100 * 15 / float64(c.rounds)); a != (arrival{rounds: 21, seconds: 21, bytes: int64(210 * c.nodes)}) {
			t.Errorf("%+v: the target was reached at %+v", c, a)
		}
	}
}

func TestDamagedLinesAreLeftOut(t *testing.T) {
	r := madeUpRun(t, 1, 1)
	write(
		t,
		r.path(0, runlog.MetricsFile),
		`{"round":1,"accuracy":10}`+"\n"+`{"round":2,"accuracy":?}`+"\n"+`{"round":3,"accuracy":30}`+"\n"+`{"round":4,"accuracy":4}`,
	)
	c := r.readLogs().curves().accuracy
	if len(c) != 2 || c[1].mean != 30 || len(r.notes) != 1 || !strings.Contains(r.notes[0], "damaged") {
		t.Errorf("got %+v, with the notes %q", c, r.notes)
	}
}

func TestEstimateUsesStudentsT(t *testing.T) {
	// The standard deviation is 2, and t is 4.3027 with two degrees of freedom.
	if e := estimate([]float64{1, 3, 5}); e.Mean != 3 || math.Abs(e.Margin-4.3027*2/math.Sqrt(3)) > 1e-3 {
		t.Errorf("got %+v", e)
	}
	if text := estimate([]float64{7}).text(1); text != "7.0" {
		t.Errorf("one run has no interval, but got %q", text)
	}
}

func TestTallyKeepsItsSizeAndShares(t *testing.T) {
	tally := newTally(2 * sharedRows)
	for round := 1; round <= 1024; round++ {
		indices := []int32{0, 1, 2}
		if round > 512 {
			indices = []int32{0, 1, 2*sharedRows - 1}
		}
		tally.add(round, indices)
	}
	cells := tally.shares()
	got := []float64{cells[0][0], cells[0][63], cells[1][31], cells[1][32], cells[sharedRows-1][31], cells[sharedRows-1][32]}
	if want := []float64{100, 100, 50, 0, 0, 50}; len(cells[0]) != sharedColumns || !slices.Equal(got, want) {
		t.Errorf("%d columns with %v, want %v", len(cells[0]), got, want)
	}
}

func TestAxesCoverAnyRange(t *testing.T) {
	for _, span := range [][2]float64{
		{0, 0}, {5, 5}, {0, 1e-30}, {1, 5.1}, {3e3, 7e11}, {1e-20, 1e38},
		{-5, -5}, {-40, -20}, {-1, 3}, {-1e100, 1e100},
	} {
		for _, a := range []axis{{}, {mayLog: true}, {bytes: true, mayLog: true}} {
			p := newPlot("", "")
			place := a.fit(&p.X, span[0], span[1])
			labels := 0
			for _, tick := range p.X.Tick.Marker.Ticks(p.X.Min, p.X.Max) {
				if !tick.IsMinor() {
					labels++
				}
			}
			if !(p.X.Min <= place(span[0]) && place(span[1]) < p.X.Max) || labels < 1 || labels > 8 {
				t.Errorf("%+v over %v: %v to %v, with %d labels", a, span, p.X.Min, p.X.Max, labels)
			}
		}
	}
}

func TestRunsAreGroupedBySettingAndNamed(t *testing.T) {
	var runs []*run
	for _, settings := range []map[string]string{
		{"seed": "1", "sharing.strategy": "topk", "sharing.alpha": "0.1"},
		{"seed": "2", "sharing.strategy": "topk", "sharing.alpha": "0.1"},
		{"seed": "1", "sharing.strategy": "topk", "sharing.alpha": "0.2"},
		{"seed": "1", "sharing.strategy": "random", "sharing.alpha": "0.3"},
		{"seed": "1", "sharing.strategy": "full"},
		{"seed": "1", "sharing.strategy": "full"},
	} {
		runs = append(runs, &run{name: fmt.Sprint("run", len(runs)), settings: settings})
	}
	var c comparison
	c.addRuns(runs)
	c.name()
	var got []string
	for _, g := range c.groups {
		got = append(got, fmt.Sprint(len(g.runs), " ", g.label))
	}
	want := []string{"2 topk, alpha=0.1", "1 topk, alpha=0.2", "1 random", "1 full (run4)", "1 full (run5)"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestThinningKeepsEvaluationsWithoutAnAccuracy(t *testing.T) {
	for _, score := range []string{`"loss":1`, `"metrics":{"reward":1,"train_steps":1}`} {
		r := madeUpRun(t, 1, 1)
		var log strings.Builder
		for round := 1; round <= 2*maxPoints; round++ {
			// One round in two is kept, and these two evaluations are not in the even ones.
			if round == 101 || round == 201 {
				fmt.Fprintf(&log, `{"round":%d,%s}`+"\n", round, score)
			} else {
				fmt.Fprintf(&log, `{"round":%d,"metrics":{"train_steps":1}}`+"\n", round)
			}
		}
		write(t, r.path(0, runlog.MetricsFile), log.String())
		if found := r.readLogs().curves().evaluations(); found != 2 {
			t.Errorf("with %s, %d evaluations were kept", score, found)
		}
	}
}

func TestEventsAndNotesUseTheSitesNames(t *testing.T) {
	dir := madeUpRun(t, 2, 1).dir
	sites := runlog.Members{{Name: "hub"}, {Name: "north", Nodes: 2}, {Name: "south", Nodes: 1}}
	if err := (&runlog.Folder{Dir: dir}).WriteRoster(sites); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, runlog.SummaryFile),
		`{"format":1,"sites":["hub","north","south"],"missing_machines":[2],"cut_off":[1,2]}`)
	const change = `{"seconds":2,"round":2,"event":"roster","detail":"site east was removed"}` + "\n"
	write(t, filepath.Join(runlog.NodeDir(dir, 0), runlog.EventsFile), change)
	write(t, filepath.Join(runlog.NodeDir(dir, 1), runlog.EventsFile),
		`{"seconds":1,"round":1,"event":"lost","peer":2}`+"\n"+change+`{"seconds":3,"round":3,"event":"lost","peer":2}`+"\n")
	r, err := openRun(dir)
	if err != nil {
		t.Fatal(err)
	}
	// Before the change, node 2 may have been another site's.
	const want = "[[1.0 1 1 (north) lost 2 ] [2.0 2 all roster - site east was removed] [3.0 3 1 (north) lost 2 (south) ]]"
	if got := fmt.Sprint(r.faults().Rows); got != want {
		t.Errorf("the events are %s", got)
	}
	r.noteGaps(curves{})
	notes := strings.Join(r.notes, " ")
	if !strings.Contains(notes, "Site south did not report") || !strings.Contains(notes, "Sites north, south trained cut off") {
		t.Errorf("the notes are %s", notes)
	}
}
