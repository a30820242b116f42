package experiment_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/runlog"
)

func rosterEvents(t *testing.T, folder string, node int) (details []string) {
	path := filepath.Join(runlog.NodeDir(folder, node), runlog.EventsFile)
	check(t, runlog.EachLine(path, func(e runlog.Event) {
		if e.Event == "roster" {
			details = append(details, fmt.Sprint(e.Round, ": ", e.Detail))
		}
	}))
	return details
}

func TestANewAddressKeyOrNameKeepsTheBits(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, true, "sharing.strategy=delta train.momentum=0.5")
	c.list("north:1@0 south:2").complete("rounds=2")

	check(t, os.Remove(c.keyFile("south")))
	c.list("north:1@1 south:2").complete("rounds=4")

	check(t, os.Rename(c.keyFile("south"), c.keyFile("east")))
	first, _ := c.list("north:1@1 east:2").complete("rounds=6")
	c.expectUnbroken(first.summary, "nodes=3 rounds=6")
	want := []string{
		fmt.Sprint("3: site north has a new address, 127.0.0.1:", c.port+1),
		"3: site south has a new key, " + c.idOf("east"),
		"5: site south is now named east",
	}
	if got := rosterEvents(t, c.folder("east"), 2); !slices.Equal(got, want) {
		t.Errorf("events %q, want %q", got, want)
	}
}

func TestSitesAreAddedAndRemovedAtAResume(t *testing.T) {
	t.Parallel()
	const inAdam = " train.optimizer=adam train.lr=0.01"
	for name, c := range map[string]struct {
		shared             bool
		assignments, after string
		newNodes           int
	}{
		"delta":  {false, "sharing.strategy=delta" + inAdam, "new:1 c:1 a:1@0", 1},
		"choco":  {true, "sharing.strategy=choco log.shared=true", "b:2@0 c:2", 1},
		"jwins":  {true, "sharing.strategy=jwins graph.kind=dynamic graph.degree=2", "a:1@0 new:1 b:1", 1},
		"fedavg": {true, inFedAvg + "federated.keep=0.3 federated.error_feedback=true", "new:1 c:1 a:1@0", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sites := newConsortium(t, c.shared, c.assignments)
			sites.list("a:1@0 b:2 c:1").complete("rounds=3")
			first, all := sites.list(c.after).complete("rounds=8")
			adopted := 0
			for _, n := range first.summary.Nodes {
				adopted += n.Adopted
				if n.Rounds != 8 || n.Missed+n.Rejected+n.Skipped > 0 {
					t.Errorf("node %d has the totals %+v", n.ID, n.Totals)
				}
			}
			last := sites.sites[len(sites.sites)-1].Name
			if adopted != c.newNodes || !all[last].said("resuming after round 3") || !all[last].said("was removed") {
				t.Errorf("%d nodes took a model, and site %s said %q", adopted, last, all[last].notices)
			}
			graph := read(t, filepath.Join(sites.folder(sites.sites[0].Name), runlog.GraphFile))
			if nodes := len(first.summary.Nodes); name != "fedavg" && !strings.HasPrefix(graph, fmt.Sprintln(nodes)) {
				t.Errorf("the graph of %d nodes is %q", nodes, graph)
			}
		})
	}
}

func TestScaleFLGoesOnWhenItsClientsChangeLevels(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, false, inScaleFL+"data.path=DIR/images data.ignore= train.batch=2 train.momentum=0.5")
	writeImages(t, filepath.Join(c.dir, "images", "train"), 24)
	writeImages(t, filepath.Join(c.dir, "images", "t10k"), 8)
	before, _ := c.list("a:1@0 b:2").complete("rounds=1")
	after, _ := c.list("a:0@0 new:1 b:2").complete("rounds=2")
	if s := after.summary; s.Coordinator.Missed > 0 || s.Rounds != 2 || !after.said("resuming after round 1") {
		t.Errorf("the summary is %+v, after %+v", s, before.summary)
	}
}

func TestPrivateFilesAndTheirAgreementFollowTheSites(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, false, "data.path=DIR/{site}.csv data.partition=local data.agree=true sharing.weighting=samples")
	for i, site := range []string{"a", "b", "c", "d"} {
		write(t, filepath.Join(c.dir, site+".csv"), tableText(40+10*i))
	}
	c.list("a:1@0 b:1 c:1").complete("rounds=2")
	c.list("d:1 a:1@0 c:1").complete("rounds=4")
	first, _ := c.list("c:1 b:1 a:1@0 d:1").complete("rounds=6") // b alone still has its own record
	for _, n := range first.summary.Nodes {
		if n.Missed+n.Rejected > 0 {
			t.Errorf("node %d has the totals %+v", n.ID, n.Totals)
		}
	}

	write(t, filepath.Join(c.dir, "c.csv"), tableText(61))
	changed := c.list("a:1@0 c:1").start("c", "rounds=8", experiment.Options{})
	changed.wait()
	expectRefusal(t, changed.err, "c.csv have changed")
}

func TestFilesByNodeNeedTheNewNumbers(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, false, onSites+"data.path=DIR/{node}.csv")
	file := func(node int) string { return filepath.Join(c.dir, fmt.Sprint(node, ".csv")) }
	for node := range 2 {
		write(t, file(node), tableText(40+10*node))
	}
	c.list("a:1 b:1@0").complete("rounds=2")
	b := c.list("b:1@0").run("rounds=4")["b"]
	expectRefusal(t, b.err, "0.csv have changed")
	if !b.said("now start at 0 in place of 1") {
		t.Errorf("it said %q", b.notices)
	}
	check(t, os.Rename(file(1), file(0)))
	if b, _ = c.complete("rounds=4"); !b.said("resuming after round 2") {
		t.Errorf("it said %q", b.notices)
	}
}

func TestASiteThatNoLongerStandsInLeavesNoStaleSummary(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, false, "")
	c.list("hub:0@0 b:1").complete("rounds=2")
	stale := filepath.Join(c.folder("b"), runlog.SummaryFile)
	_, before := os.Stat(stale)
	c.list("hub:1@0 b:1").complete("rounds=4")
	if _, after := os.Stat(stale); before != nil || after == nil {
		t.Errorf("looking for the whole run's summary gave %v, and after the resume %v", before, after)
	}
}

func TestARemovedSiteAndAReplacedKeyAreShutOut(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, false, "")
	c.list("north:1@0 south:1 east:1").complete("rounds=2")
	outsiders := []*siteRun{c.start("south", "", experiment.Options{}), c.start("east", "", experiment.Options{})}

	check(t, os.CopyFS(c.folder("heir"), os.DirFS(c.folder("east"))))
	c.list("north:1@0 heir:1")
	c.sites[1].Name = "east"
	north := c.start("north", "", experiment.Options{})
	for _, r := range outsiders {
		r.wait()
		expectRefusal(t, r.err, "site north", "does not have this site's id in its roster")
	}
	withNewRoster := c.start("south", "", experiment.Options{})
	withNewRoster.wait()
	expectRefusal(t, withNewRoster.err, "which no entry of cluster.sites has")

	c.start("heir", "", experiment.Options{}).wait()
	north.wait()
	if north.err != nil || north.summary.Status != runlog.Complete || len(north.summary.Nodes) != 2 {
		t.Errorf("error %v, summary %+v", north.err, north.summary)
	}
}

func TestACodedRunKeepsItsWorkers(t *testing.T) {
	t.Parallel()
	c := newConsortium(t, true, inUncoded)
	c.list("a:1@0 b:1").complete("rounds=2")
	before := read(t, filepath.Join(c.folder("a"), runlog.RosterFile))
	for _, r := range c.list("b:1 a:1@0").run("rounds=4") {
		expectRefusal(t, r.err, "coded-train needs the same workers", "site a had node 0, and now has node 1")
	}
	if read(t, filepath.Join(c.folder("a"), runlog.RosterFile)) != before {
		t.Error("the files were moved")
	}
}

// The stored run had the sites north, gone and south for two rounds, and went on to round 4 without the second.
// Its keys are not stored, so every site has a new one here.
func TestAStoredRunWithARosterStillResumes(t *testing.T) {
	usePortableKernels(t)
	c := newConsortium(t, true, storedRun+"data.ignore= sharing.strategy=delta")
	check(t, os.CopyFS(c.folder("north"), os.DirFS("testdata/format1-roster")))
	first, _ := c.list("north:1@0 south:1").complete("rounds=6")
	const want = "0c2d732cfeb48d45" // what the build that stored it gave
	if s := first.summary; s.Status != runlog.Complete || !strings.HasPrefix(s.Nodes[1].ModelSHA256, want) {
		t.Errorf("the run is %s, with the model %s", s.Status, s.Nodes[1].ModelSHA256)
	}

	c.list("gone:1 north:1@0 south:1").complete("rounds=7")
	var rounds []int
	log := filepath.Join(runlog.NodeDir(c.folder("gone"), 0), runlog.MetricsFile)
	check(t, runlog.EachLine(log, func(m runlog.Metrics) { rounds = append(rounds, m.Round) }))
	if !slices.Equal(rounds, []int{1, 2, 7}) {
		t.Errorf("the site that is back has logged the rounds %v", rounds)
	}
}
