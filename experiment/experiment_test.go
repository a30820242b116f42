package experiment

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/net/porttest"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/models"
	"github.com/starling-learn/starling/sharing"
)

// small returns a config that runs in a few hundredths of a second, with space-separated overrides.
func small(t testing.TB, assignments string) *configs.Config {
	t.Helper()
	c := configs.Default()
	if before, after, found := strings.Cut(assignments, onTinyImages); found {
		assignments = before + "data.path=" + writeTinyImages(t) + " " + after
	}
	for assignment := range strings.FieldsSeq("nodes=6 rounds=12 model.hidden=8 train.steps=2 eval.samples=200 network.transport=memory " + assignments) {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func mustRun(t testing.TB, c *configs.Config, o Options) *Summary {
	t.Helper()
	if o.Out == "" {
		o.Out = t.TempDir()
	}
	s, err := Run(t.Context(), c, o)
	if err != nil || s.Status != runlog.Complete {
		t.Fatalf("summary %+v, error %v", s, err)
	}
	return s
}

// outcome is what must not depend on how a run was carried out.
func outcome(s *Summary) string {
	text := fmt.Sprintln(s.Rounds, s.BytesSent, *s.AccuracyMean, s.LevelAccuracy)
	for _, n := range s.Nodes {
		text += fmt.Sprintln(n.ID, n.BytesSent, n.ModelSHA256)
	}
	if s.Coordinator != nil {
		text += s.Coordinator.ModelSHA256
	}
	return text
}

func expectSame(t *testing.T, how string, got, want *Summary) {
	t.Helper()
	if outcome(got) != outcome(want) {
		t.Errorf("%s:\n%s\nwant\n%s", how, outcome(got), outcome(want))
	}
}

// onMachines runs a config split over machines in this process, in one folder, and returns machine 0's summary.
func onMachines(t *testing.T, assignments string, o Options, shares ...int) *Summary {
	t.Helper()
	c, port := small(t, assignments+" network.transport=libp2p"), porttest.Reserve(t, 16*len(shares))
	c.Cluster.NodesPerMachine, c.Cluster.SecretFile = shares, filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(c.Cluster.SecretFile, []byte(strings.Repeat("s", 32)), 0o600); err != nil {
		t.Fatal(err)
	}
	for m := range shares {
		c.Cluster.Machines = append(c.Cluster.Machines, fmt.Sprint("127.0.0.1:", port+16*m))
	}
	summaries, errs := make([]*Summary, len(shares)), make([]error, len(shares))
	var all sync.WaitGroup
	for m := range shares {
		own := o
		own.Machine = m
		all.Go(func() { summaries[m], errs[m] = Run(t.Context(), c, own) })
	}
	if all.Wait(); errors.Join(errs...) != nil || summaries[0].Status != runlog.Complete {
		t.Fatalf("summary %+v, errors %v", summaries[0], errs)
	}
	return summaries[0]
}

// onTinyImages has small write some images to train on. ScaleFL would calibrate each level on thousands of the usual ones.
const onTinyImages = "data.path=TINY "

const tinyScaleFL = onTinyImages + "mode=scalefl model.name=resnet8 federated.widths=0.25,0.5 train.steps=1 train.batch=4 eval.samples=20 federated.distill=0 "

func exactCases() []string {
	cases := []string{
		"graph.kind=dynamic sharing.strategy=jwins", "graph.kind=epidemic graph.degree=2 train.optimizer=adam train.lr=0.001",
		"mode=fedavg federated.sample_rate=0.5 federated.keep=0.1 federated.error_feedback=true data.partition=dirichlet",
		tinyScaleFL + "federated.sample_rate=0.5",
		"model.name=resnet8 model.width=0.25 train.steps=1 train.batch=2 eval.samples=10 sharing.strategy=topk",
	}
	for _, name := range sharing.Names() {
		cases = append(cases, "train.momentum=0.9 sharing.lower_bound=0.2 sharing.strategy="+name)
	}
	return cases
}

func TestSameBitsAcrossTransportsMachinesAndResumes(t *testing.T) {
	for _, c := range exactCases() {
		t.Run(c, func(t *testing.T) {
			t.Parallel()
			want, o := mustRun(t, small(t, c), Options{}), Options{Out: t.TempDir(), Resume: true}
			// The first part runs in one process, and the rest on three machines.
			mustRun(t, small(t, c+" rounds=7 network.transport=libp2p"), o)
			expectSame(t, "over libp2p, resumed on three machines", onMachines(t, c, o, 1, 3, 2), want)
		})
	}
}

func TestSameBitsAcrossGOMAXPROCS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c := small(t, "model.name=cnn rounds=3 train.batch=4 sharing.strategy=wavelet network.transport=libp2p")
	want := mustRun(t, c, Options{})
	runtime.GOMAXPROCS(4)
	expectSame(t, "on 4", mustRun(t, c, Options{}), want)
	if c.Seed++; outcome(mustRun(t, c, Options{})) == outcome(want) {
		t.Error("the seed makes no difference")
	}
}

func TestACoordinatorMayHaveAMachineToItself(t *testing.T) {
	expectSame(t, "on its own", onMachines(t, "mode=fedavg", Options{Out: t.TempDir()}, 0, 6), mustRun(t, small(t, "mode=fedavg"), Options{}))
}

func TestTheSavedConfigRepeatsTheRun(t *testing.T) {
	out := t.TempDir()
	want := mustRun(t, small(t, "sharing.strategy=lowerbound graph.kind=smallworld data.partition=shards seed=5"), Options{Out: out})
	saved, err := configs.Load(filepath.Join(out, runlog.ConfigFile))
	if err != nil {
		t.Fatal(err)
	}
	expectSame(t, "from config.toml", mustRun(t, saved, Options{}), want)
}

func loadParams(t *testing.T, out string, node any, name string) []float32 {
	t.Helper()
	m, err := models.Load(filepath.Join(runlog.NodeDir(out, node), name))
	if err != nil {
		t.Fatal(err)
	}
	return m.Vector()
}

func expectClose(t *testing.T, got, want []float32, tolerance float64) {
	t.Helper()
	var distance, size float64
	for i := range want {
		distance, size = distance+math.Pow(float64(got[i]-want[i]), 2), size+math.Pow(float64(want[i]), 2)
	}
	if relative := math.Sqrt(distance / size); !(relative < tolerance) {
		t.Errorf("the models differ by %v", relative)
	}
}

func TestFedAvgEqualsGossipOnTheFullGraph(t *testing.T) {
	const common = "model.name=linear rounds=4 train.epochs=1 train.lr=0.01 data.partition=dirichlet "
	gossip, fedavg := t.TempDir(), t.TempDir()
	mustRun(t, small(t, common+"graph.kind=full"), Options{Out: gossip})
	mustRun(t, small(t, common+"mode=fedavg federated.weighting=uniform"), Options{Out: fedavg})
	expectClose(t, loadParams(t, fedavg, runlog.Coordinator, runlog.ModelFile), loadParams(t, gossip, 3, runlog.ModelFile), 1e-5)
}

func TestCodedTrainingEqualsUncodedAndResumes(t *testing.T) {
	const common = "mode=coded-train nodes=4 rounds=60 model.hidden=200,200 eval.every=0 "
	uncoded, coded := t.TempDir(), t.TempDir()
	mustRun(t, small(t, common+"coded.stragglers=0 coded.delay=0"), Options{Out: uncoded})
	for _, rounds := range []string{"rounds=25", "rounds=60"} {
		mustRun(t, small(t, common+"network.transport=libp2p faults.straggle=0.3 log.checkpoint_every=20 "+rounds), Options{Out: coded, Resume: true})
	}
	for k := range 3 {
		name := fmt.Sprintf("model-%d.safetensors", k)
		expectClose(t, loadParams(t, coded, runlog.Coordinator, name), loadParams(t, uncoded, runlog.Coordinator, name), 1e-3)
	}
}

func TestScaleFLsLevelFilesAndLocalValidation(t *testing.T) {
	out := t.TempDir()
	s := mustRun(t, small(t, tinyScaleFL+"data.path= federated.widths=0.25,0.3,0.5 federated.shares=1,1,0 federated.local_validation=0.01"), Options{Out: out})
	if len(s.LevelAccuracy) != 3 || *s.AccuracyMean != s.LevelAccuracy[1] || s.Nodes[0].Accuracy == nil || sum(s.Nodes[0].Labels) != 990 || s.Nodes[0].Level == nil {
		t.Errorf("summary %+v", s)
	}
	path := filepath.Join(runlog.NodeDir(out, runlog.Coordinator), "level-0.safetensors")
	c := configs.Default()
	c.Model.Init = path
	m, err := models.Native(learning.Request{Config: c, Saved: true})
	if err != nil || !m.(learning.Predictor).Independent() || m.Initial()[m.Layout().Statistics[0].From] == 0 {
		t.Errorf("the level's file has no calibrated statistics; error %v", err)
	}
}

func TestServingSchemes(t *testing.T) {
	trained := t.TempDir()
	mustRun(t, small(t, "nodes=1 rounds=20 train.steps=100 model.hidden=32"), Options{Out: trained})
	serve := func(t *testing.T, assignments string) *Summary {
		c := small(t, "mode=coded-serve serve.queries=400 serve.rate=2000 serve.train_steps=300 serve.window=1s "+assignments)
		c.Nodes, c.Model.Init = nil, filepath.Join(runlog.NodeDir(trained, 0), runlog.ModelFile)
		return mustRun(t, c, Options{})
	}
	exact := *serve(t, "serve.scheme=none").AccuracyMean
	if s := serve(t, "serve.scheme=replicate serve.background=1000 network.transport=libp2p"); *s.AccuracyMean != exact || exact < 70 || len(s.Nodes) != 8 {
		t.Errorf("replicate %v, none %v", *s.AccuracyMean, exact)
	}
	if s := serve(t, "serve.scheme=parity faults.straggle=0.1 faults.straggle_delay=1s"); *s.Reconstructed == 0 || *s.DegradedAccuracy < 40 {
		t.Errorf("parity: %d reconstructed, degraded accuracy %v", *s.Reconstructed, *s.DegradedAccuracy)
	}
	// Without a spare worker, every group is decoded from the same answers, whatever the timing.
	honest, lied := serve(t, "serve.errors=1 serve.stragglers=0"), serve(t, "serve.errors=1 serve.stragglers=0 faults.corrupt=1")
	unguarded := serve(t, "serve.stragglers=0 serve.k=10 faults.corrupt=1")
	if math.Abs(*honest.AccuracyMean-*lied.AccuracyMean) > 4 || *unguarded.AccuracyMean > *lied.AccuracyMean-5 {
		t.Errorf("berrut: %v honest, %v with a liar, %v unguarded", *honest.AccuracyMean, *lied.AccuracyMean, *unguarded.AccuracyMean)
	}
}

func TestEdgeCasesThatWork(t *testing.T) {
	for _, c := range []string{
		"nodes=1", "nodes=2", "nodes=5", "nodes=1 graph.kind=epidemic", "nodes=1 mode=fedavg", "sharing.strategy=delta train.lr=0",
		"nodes=100 rounds=2 train.batch=128 data.partition=dirichlet data.alpha=1e-6", "nodes=300 graph.kind=star rounds=2 network.transport=libp2p",
	} {
		mustRun(t, small(t, c), Options{})
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"four.edges": "0 1\n1 2\n2 3\n", "apart.edges": "0 1\n2 3\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	const scalefl, pair = "mode=scalefl model.name=resnet14 ", "network.transport=libp2p cluster.machines=a:1,b:1 "
	for c, want := range map[string]string{
		"nodes=15 graph.degree=3":                    "--set graph.degree: there is no regular graph of degree 3 on 15 nodes",
		"nodes=2 graph.degree=3":                     "only 1 others",
		"graph.file=four.edges":                      "--set nodes: nodes = 6, but",
		"graph.file=apart.edges":                     "2 components, [0 1] [2 3]",
		"nodes=6001 graph.kind=ring":                 "6000 training samples cannot be divided among 6001 nodes",
		"model.hidden=12000,12000":                   "over the limit of 134,217,728 parameters",
		"nodes=5000 model.hidden=9000,9000":          "of memory, over its limit",
		"sharing.strategy=choco graph.kind=dynamic":  "needs the same neighbours",
		"sharing.strategy=tpok":                      `did you mean "topk"`,
		"network.bandwidth=10MB":                     `such as "10Mbit"`,
		pair:                                         "starling keygen",
		pair + "cluster.nodes_per_machine=2,2":       "adds up to 4, but there are 6",
		pair + "cluster.nodes_per_machine=0,6":       "without nodes",
		pair + "cluster.machines=a:1,a:3":            "would both listen on a:3",
		"cluster.machines=a:1,b:1":                   "cannot leave this process",
		"mode=scalefl":                               "scalefl needs a ResNet",
		scalefl + "federated.exits=3,4":              "federated.exits has 2 entries",
		scalefl + "federated.exits=3,4,7":            "federated.exits must be block counts from 1 to 6",
		scalefl + "federated.shares=1,1":             "federated.shares must have a share for each of the 4",
		scalefl + "federated.widths=1,0.5":           "smallest first",
		scalefl + "federated.widths=0.01,1":          "federated.widths, level 0",
		scalefl + "federated.levels=0,1":             "nodes = 6, but federated.levels has 2",
		scalefl + "federated.levels=0,0,0,0,0,4":     "names level 4",
		"mode=coded-train nodes=17":                  "1 to 16",
		"mode=coded-train nodes=2":                   "0 to 1",
		"mode=coded-train coded.models=2":            "at least 3",
		"mode=coded-train model.name=resnet8":        "batch norm",
		"mode=coded-serve":                           "nodes = 6, but the scheme in [serve] has 5",
		"mode=coded-serve faults.corrupt=9":          "0 to the 5 workers",
		"mode=coded-serve serve.k=30 serve.errors=3": "over the limit of 2000",
	} {
		if _, err := Check(small(t, c), Options{}); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", c, err, want)
		}
	}
}

func TestEveryExampleChecksOrNamesWhatItNeeds(t *testing.T) {
	for _, name := range configs.Examples() {
		c, err := configs.Load(name)
		if err != nil {
			t.Fatal(err)
		}
		c.Data.Name, c.Cluster.Machines = "fashion-mini", nil
		c.Cluster.Sites = nil // the user fills in their ids
		if _, err := Check(c, Options{}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTrafficIsPredicted(t *testing.T) {
	for _, c := range []string{"", "sharing.strategy=topk", "sharing.strategy=wavelet", "sharing.strategy=random", "sharing.strategy=choco", "mode=fedavg federated.keep=0.2"} {
		p, err := awaitPlan(t.Context(), small(t, c), Options{}, nil)
		if got := mustRun(t, small(t, c), Options{}).BytesSent; err != nil || math.Abs(float64(p.work.Traffic)/float64(got)-1) > 0.03 {
			t.Errorf("%s: predicted %d, sent %d", c, p.work.Traffic, got)
		}
	}
}

func TestDivergenceEndsTheRunAndSavesNoModel(t *testing.T) {
	out := t.TempDir()
	s, err := Run(t.Context(), small(t, "train.lr=1e20 log.checkpoint_every=1"), Options{Out: out})
	saved, _ := filepath.Glob(filepath.Join(out, "nodes", "*", "*.safetensors"))
	if err == nil || errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "diverged in round 1") || !strings.Contains(err.Error(), "lower train.lr") ||
		s.Status != runlog.Failed || len(saved) > 0 {
		t.Errorf("summary %+v, error %v, models %v", s, err, saved)
	}
}

func TestAnEarlierRunIsProtected(t *testing.T) {
	out := t.TempDir()
	mustRun(t, small(t, ""), Options{Out: out})
	before, _ := os.ReadFile(filepath.Join(out, runlog.SummaryFile))
	for c, want := range map[string]string{
		"":             "add --resume",
		"train.lr=0.1": "train.lr is 0.1 here and 0.05 in the earlier run",
		"rounds=11":    "may only be raised",
		"data.mean=0":  "the data's fingerprint",
	} {
		if _, err := Run(t.Context(), small(t, c), Options{Out: out, Resume: c != ""}); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", c, err, want)
		}
	}
	if after, _ := os.ReadFile(filepath.Join(out, runlog.SummaryFile)); !slices.Equal(before, after) {
		t.Error("a refused run changed the folder")
	}
}

func TestAnInterruptDrainsAndCanBeResumed(t *testing.T) {
	for _, c := range []string{"sharing.strategy=delta", "mode=fedavg"} {
		ctx, cancel := context.WithCancel(t.Context())
		o := Options{Out: t.TempDir(), Resume: true, Progress: func(p Progress) {
			if p.Round > 0 {
				cancel()
			}
		}}
		s, err := Run(ctx, small(t, c+" rounds=100000000 network.latency=2ms"), o)
		if cancel(); !errors.Is(err, ErrInterrupted) || s.Status != runlog.Interrupted || s.Rounds == 0 {
			t.Fatalf("summary %+v, error %v", s, err)
		}
		// A shorter run may not resume a longer one, so the earlier one's plan is cut down.
		settings := filepath.Join(o.Out, runlog.SettingsFile)
		text, _ := os.ReadFile(settings)
		if err := os.WriteFile(settings, []byte(strings.Replace(string(text), "100000000", "1", 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		longer := small(t, fmt.Sprint(c, " rounds=", s.Rounds+5))
		expectSame(t, c, mustRun(t, longer, o), mustRun(t, longer, Options{}))
	}
}
