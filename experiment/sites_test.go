package experiment_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/net/porttest"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

const (
	onClinics = "data.path=clinic-{node}.csv data.partition=local nodes=3 data.categorical=ward "
	agreeing  = onClinics + "data.agree=true "
	// settledByHand is what the clinics need in place of an agreement.
	settledByHand = onClinics + "data.categorical=ward=a|b|c data.classes=ill,well data.mean=50,6 data.std=10,1 "
)

// enterClinics moves the test to a folder with three sites' tables. Each site has a ward of its own, and the last has one class.
func enterClinics(t *testing.T) {
	t.Helper()
	usePortableKernels(t)
	t.Chdir(t.TempDir())
	write(t, "secret", strings.Repeat("s", 32))
	for site, rows := range []int{30, 60, 15} {
		write(t, fmt.Sprintf("clinic-%d.csv", site), clinicText(site, rows, 1))
		write(t, fmt.Sprintf("test-%d.csv", site), clinicText(site, 12, 1))
	}
}

// clinicText multiplies the blood sugar by unit.
func clinicText(site, rows int, unit float64) string {
	source := rand.NewPCG(uint64(site), uint64(rows))
	text := "age,sugar,ward,state\n"
	for row := range rows {
		state, sugar := "well", 4.5+float64(source.Uint64()%20)/10
		if row%3 == 0 && site != 2 {
			state = "ill"
			sugar += 2
		}
		text += fmt.Sprintf("%d,%.1f,%c,%s\n", 30+source.Uint64()%40, sugar*unit, 'a'+site%3, state)
	}
	return text
}

// sitesCluster is some machines on loopback, each with a folder of its own.
type sitesCluster struct {
	config  *configs.Config
	options []experiment.Options
}

func newSitesCluster(t *testing.T, assignments string, shares ...int) *sitesCluster {
	t.Helper()
	const portsEach = 4
	port := porttest.Reserve(t, portsEach*len(shares))
	c := &sitesCluster{config: configOf(t, assignments+" network.transport=libp2p cluster.secret_file=secret")}
	c.config.Cluster.NodesPerMachine = shares
	for machine := range shares {
		c.config.Cluster.Machines = append(c.config.Cluster.Machines, fmt.Sprint("127.0.0.1:", port+portsEach*machine))
		c.options = append(c.options, experiment.Options{Out: t.TempDir(), Machine: machine})
	}
	return c
}

// run runs all machines, and returns their errors.
func (c *sitesCluster) run(t *testing.T) []error {
	errs := make([]error, len(c.options))
	var machines sync.WaitGroup
	for i, o := range c.options {
		machines.Go(func() { _, errs[i] = experiment.Run(t.Context(), c.config, o) })
	}
	machines.Wait()
	return errs
}

// complete returns the folder of the first machine.
func (c *sitesCluster) complete(t *testing.T) string {
	t.Helper()
	check(t, errors.Join(c.run(t)...))
	return c.options[0].Out
}

func (c *sitesCluster) resumeTo(rounds int) *sitesCluster {
	c.config.Rounds = rounds
	for i := range c.options {
		c.options[i].Resume = true
	}
	return c
}

func modelHashes(t *testing.T, folder string) (hashes []string) {
	t.Helper()
	summary := summaryIn(t, folder)
	for _, n := range summary.Nodes {
		hashes = append(hashes, n.ModelSHA256)
	}
	if summary.Coordinator != nil {
		hashes = append(hashes, summary.Coordinator.ModelSHA256)
	}
	return hashes
}

func agreedOn(t *testing.T, o experiment.Options) string {
	t.Helper()
	return read(t, (&runlog.Folder{Dir: o.Out}).Of(o.Machine).Path(runlog.AgreedFile))
}

func expectRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !errors.Is(err, experiment.ErrRefused) || !strings.Contains(err.Error(), part) {
			t.Errorf("want a refusal with %q, got %v", part, err)
		}
	}
}

func TestAgreeingSitesGiveTheSameBitsOnAnySplit(t *testing.T) {
	enterClinics(t)
	for _, c := range []struct {
		assignments string
		shares      []int
	}{
		{"train.class_weights=balanced sharing.weighting=samples sharing.strategy=delta", []int{1, 1, 1}},
		{"data.task=regression data.label=sugar data.categorical=ward,state", []int{2, 1}},
		{inFedAvg + "train.class_weights=balanced", []int{0, 3}},
		{inFedAvg + "data.test_path=test-0.csv", []int{0, 1, 2}},
	} {
		alone := complete(t, configOf(t, agreeing+c.assignments))
		cluster := newSitesCluster(t, agreeing+c.assignments, c.shares...)
		if got, want := modelHashes(t, cluster.complete(t)), modelHashes(t, alone); !slices.Equal(got, want) {
			t.Errorf("%s: the models are %q, want %q", c.assignments, got, want)
		}
		for _, o := range cluster.options {
			if got, want := agreedOn(t, o), agreedOn(t, experiment.Options{Out: alone}); got != want {
				t.Errorf("%s: machine %d has %s, want %s", c.assignments, o.Machine, got, want)
			}
		}
	}
}

func TestAnAgreementEqualsTheKeysThatItStandsFor(t *testing.T) {
	enterClinics(t)
	agreed := complete(t, configOf(t, agreeing))
	var stored runlog.Agreed
	check(t, json.Unmarshal([]byte(agreedOn(t, experiment.Options{Out: agreed})), &stored))
	s := stored.Agreement.Schema
	byHand := configOf(t, settledByHand)
	byHand.Data.Mean = []float64{float64(s.Mean[0]), float64(s.Mean[1])}
	byHand.Data.Std = []float64{float64(s.Std[0]), float64(s.Std[1])}
	plain := complete(t, byHand)
	if got, want := modelHashes(t, agreed), modelHashes(t, plain); !slices.Equal(got, want) {
		t.Errorf("the models are %q, want %q", got, want)
	}
	if _, err := os.Stat(filepath.Join(plain, runlog.AgreedFile)); err == nil {
		t.Error("a run without data.agree has an agreement")
	}
}

func TestAgreeingSitesResume(t *testing.T) {
	enterClinics(t)
	want := modelHashes(t, complete(t, configOf(t, agreeing+"rounds=6")))
	cluster := newSitesCluster(t, agreeing, 1, 2)
	cluster.complete(t)
	agreed := agreedOn(t, cluster.options[0])
	if got := modelHashes(t, cluster.resumeTo(6).complete(t)); !slices.Equal(got, want) {
		t.Errorf("the models are %q, want %q", got, want)
	}

	// An empty replacement is given the agreement, even if it is the one that gathers.
	cluster.options[0].Out = t.TempDir()
	cluster.resumeTo(8).complete(t)
	if got := agreedOn(t, cluster.options[0]); got != agreed {
		t.Errorf("the replacement has %s, want %s", got, agreed)
	}

	// One machine alone could never agree on the other's wards.
	cluster.options = cluster.options[1:]
	cluster.options[0].Without = []int{0}
	if summary := summaryIn(t, cluster.resumeTo(10).complete(t)); summary.Rounds != 10 {
		t.Errorf("without machine 0, the run did %d rounds", summary.Rounds)
	}
}

func TestAllMachinesHearWhyTheSitesCannotAgree(t *testing.T) {
	enterClinics(t)
	write(t, "clinic-2.csv", strings.Replace(clinicText(2, 15, 1), "sugar", "glucose", 1))
	for _, err := range newSitesCluster(t, agreeing, 2, 1).run(t) {
		expectRefusal(t, err, `site 2 has the column "glucose"`, `"sugar" of site 0 is missing at site 2`)
	}
}

func TestAFailedWaitForTotalsFreesThePorts(t *testing.T) {
	enterClinics(t)
	cluster := newSitesCluster(t, agreeing, 2, 1)
	cluster.config.Cluster.StartTimeout = 100 * time.Millisecond
	_, err := experiment.Run(t.Context(), cluster.config, cluster.options[0])
	if err == nil || !strings.Contains(err.Error(), "still missing: machine 1") {
		t.Error(err)
	}
	cluster.config.Cluster.StartTimeout = configs.Default().Cluster.StartTimeout
	cluster.complete(t)
}

func TestCheckSaysWhatWillBeAgreed(t *testing.T) {
	enterClinics(t)
	check(t, errors.Join(os.Remove("clinic-0.csv"), os.Remove("clinic-1.csv")))
	cluster := newSitesCluster(t, agreeing+inFedAvg+"train.class_weights=1,2,3", 0, 2, 1)
	for machine, want := range map[int]string{
		0: "it learns the columns and classes when the sites exchange their totals",
		2: `will exchange totals, and agree on the classes, and on the scaling of ["age" "sugar"], and on the categories of ["ward"]`,
	} {
		if text, err := experiment.Check(cluster.config, cluster.options[machine]); !strings.Contains(text, want) {
			t.Errorf("machine %d: %v\n%s", machine, err, text)
		}
	}
}

func TestARefusalOfUnsettledSitesOffersTheAgreement(t *testing.T) {
	enterClinics(t)
	for assignments, want := range map[string]string{
		onClinics:                               "set data.mean and data.std",
		settledByHand + "data.categorical=ward": "has the categories",
		settledByHand + "data.classes=[]":       "clinic-2.csv",
		settledByHand + "data.task=regression data.label=age data.ignore=state data.mean=6 data.std=1": "set data.target_mean and data.target_std",
	} {
		_, err := experiment.Check(configOf(t, assignments), experiment.Options{})
		expectRefusal(t, err, want, "data.agree = true")
	}
	const regression = "data.task=regression data.label=age data.ignore=state data.mean=6 data.std=1 data.target_mean=50 "
	_, err := experiment.Check(configOf(t, settledByHand+regression), experiment.Options{})
	expectRefusal(t, err, "go together")
	complete(t, configOf(t, settledByHand+regression+"data.target_std=10"))
}

func TestASiteInAnotherUnitIsWarnedOfAmongManyNotes(t *testing.T) {
	enterClinics(t)
	const nodes = 20 // each of which has a note of its own on its hold-out
	for site := range nodes {
		write(t, fmt.Sprintf("clinic-%d.csv", site), clinicText(site, 20+5*site, 1))
	}
	write(t, "clinic-19.csv", clinicText(19, 200, 18))
	for assignments, want := range map[string]string{
		settledByHand: `clinic-19.csv: the column "sugar" lies about 100 deviations off, so its unit may differ`,
		agreeing:      `at site 19, the column "sugar" lies about `,
	} {
		config := configOf(t, fmt.Sprint(assignments, "rounds=1 nodes=", nodes))
		plan, err := experiment.Check(config, experiment.Options{})
		check(t, err)
		said := ""
		check(t, runOnFakeClock(t, config, experiment.Options{Out: t.TempDir(), Notice: func(note string) { said += note }}))
		for _, text := range []string{plan, said} {
			if !strings.Contains(text, want) || strings.Count(text, "warning: ") != 1 {
				t.Errorf("want one warning with %q:\n%s", want, text)
			}
		}
	}
}

func TestAResumeNoticesChangedRows(t *testing.T) {
	for _, c := range []struct{ assignments, file string }{
		{settledByHand, "clinic-1.csv"},
		{settledByHand + "data.test_path=test-{node}.csv", "clinic-2.csv"},
		{settledByHand + "data.test_path=test-{node}.csv", "test-1.csv"},
		{settledByHand + inFedAvg + "data.test_path=test-0.csv", "test-0.csv"},
		{agreeing, "clinic-0.csv"},
		{agreeing + "data.test_path=test-{node}.csv", "test-2.csv"},
	} {
		enterClinics(t)
		resume := experiment.Options{Out: complete(t, configOf(t, c.assignments)), Resume: true}
		longer := configOf(t, c.assignments+" rounds=6")
		before := read(t, c.file)
		write(t, c.file, before[:len("age,sugar,ward,state\n")]+"1"+before[len("age,sugar,ward,state\n"):])
		expectRefusal(t, runOnFakeClock(t, longer, resume), c.file+" have changed", "model.init")

		// The same rows may be written in another way, and another key is blamed for the rows that it changes.
		write(t, c.file, strings.ReplaceAll(before, ",", "\t"))
		expectRefusal(t, runOnFakeClock(t, configOf(t, c.assignments+" data.mean=51,6 data.std=10,1"), resume), "data.mean is")
		check(t, runOnFakeClock(t, longer, resume))
	}
}

func TestAFolderWithoutFingerprintsResumesAndGetsThem(t *testing.T) {
	enterClinics(t)
	out := complete(t, configOf(t, settledByHand))
	rows := filepath.Join(runlog.NodeDir(out, 1), runlog.RowsFile)
	want := read(t, rows)
	check(t, os.Remove(rows))
	check(t, runOnFakeClock(t, configOf(t, settledByHand+"rounds=6"), experiment.Options{Out: out, Resume: true}))
	if got := read(t, rows); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASweepNoticesThatAFinishedRunsRowsChanged(t *testing.T) {
	enterClinics(t)
	o := experiment.Options{Out: t.TempDir()}
	sweep := func() error {
		_, err := experiment.Sweep(t.Context(), configOf(t, agreeing), experiment.Grid{Vary: []string{"train.lr=0.1,0.2"}, Seeds: 2}, o)
		return err
	}
	check(t, errors.Join(sweep(), sweep()))
	write(t, "clinic-1.csv", clinicText(1, 61, 1))
	expectRefusal(t, sweep(), "holds a finished run", "have changed")
	check(t, os.Remove("clinic-1.csv"))
	check(t, sweep())
}

func TestALearnerOfTheUsersGetsTheAgreedSchema(t *testing.T) {
	enterClinics(t)
	errSeen := errors.New("seen")
	cluster := newSitesCluster(t, agreeing+"model.name=mine", 2, 1)
	for i := range cluster.options {
		cluster.options[i].Learners = map[string]node.Factory{"mine": func(s node.Setup) (node.Learner, error) {
			data, err := s.Data()
			if err != nil {
				return nil, err
			}
			return nil, fmt.Errorf("%w %v %v", errSeen, data.Schema.Classes, data.Schema.Shape)
		}}
	}
	for _, err := range cluster.run(t) {
		expectRefusal(t, err, "seen [ill well] [5 1 1]")
	}
}

// One site has 2,000 rows. The other has 10, from which a model learns the opposite.
func TestWeightingBySamplesKeepsATinySiteFromSpoilingTheModel(t *testing.T) {
	enterClinics(t)
	table := func(rows, sign int) string {
		random := rand.New(rand.NewPCG(uint64(rows), 3))
		text := "x,y\n"
		for row := range rows {
			text += fmt.Sprintf("%.2f,%d\n", 1.35*float64(sign*(row%2*2-1))+random.NormFloat64(), row%2)
		}
		return text
	}
	write(t, "s0.csv", table(2000, 1))
	write(t, "s1.csv", table(10, -1))
	write(t, "t.csv", table(1000, 1))
	const sizes = "nodes=2 rounds=50 data.path=s{node}.csv data.test_path=t.csv data.partition=local data.mean=0 data.std=1 " +
		"model.name=linear train.steps=5 train.batch=16 train.lr=0.05 eval.every=0 "
	uniform := *summaryIn(t, complete(t, configOf(t, sizes))).AccuracyMean
	weighted := complete(t, configOf(t, sizes+"sharing.weighting=samples"))
	// A model that is right everywhere scores Φ(1.35) = 91.1%.
	if got := *summaryIn(t, weighted).AccuracyMean; got < 89 || got > 93 || uniform > 70 {
		t.Errorf("the accuracy is %v by samples, and %v with uniform weights", got, uniform)
	}

	// Neither machine knows the other's size, and the run is stopped half way.
	cluster := newSitesCluster(t, sizes+"sharing.weighting=samples rounds=25", 1, 1)
	cluster.complete(t)
	if got, want := modelHashes(t, cluster.resumeTo(50).complete(t)), modelHashes(t, weighted); !slices.Equal(got, want) {
		t.Errorf("on two machines the models are %q, want %q", got, want)
	}
}

// The folder was stored after round 4, with its agreement and the fingerprints of its rows. It is never made again.
func TestAStoredAgreementStillResumes(t *testing.T) {
	stored, err := filepath.Abs(filepath.Join("testdata", "format1-agreed"))
	check(t, err)
	enterClinics(t)
	const run = agreeing + "model.name=linear sharing.weighting=samples "
	if _, err := os.Stat(stored); err != nil && *addStored {
		check(t, os.CopyFS(stored, os.DirFS(complete(t, configOf(t, run)))))
		check(t, os.Remove(filepath.Join(stored, runlog.ReportFile)))
	}
	out := t.TempDir()
	check(t, os.CopyFS(out, os.DirFS(stored)))
	longer := configOf(t, run+"rounds=8")
	var notices []string
	check(t, runOnFakeClock(t, longer, experiment.Options{
		Out: out, Resume: true, Notice: func(message string) { notices = append(notices, message) },
	}))
	got, want := modelHashes(t, out), modelHashes(t, complete(t, longer))
	if !slices.Equal(got, want) || !slices.Contains(notices, "resuming after round 4") {
		t.Errorf("the models are %q, want %q; it said %q", got, want, notices)
	}
}
