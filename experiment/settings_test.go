package experiment

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/sharing"
)

// withMine adds a strategy that is not built in, and so is given sharing.options.
func withMine(t *testing.T, o Options) Options {
	full, err := sharing.BuiltIn("full")
	if err != nil {
		t.Fatal(err)
	}
	rule, err := full.Prepare(sharing.Setup{})
	if err != nil {
		t.Fatal(err)
	}
	o.Strategies = map[string]sharing.Factory{"mine": rule.New}
	return o
}

func mustPlan(t *testing.T, c *configs.Config) *plan {
	t.Helper()
	p, err := awaitPlan(t.Context(), c, withMine(t, Options{}), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func sites(t *testing.T, testPath string) *configs.Config {
	t.Helper()
	c, err := configs.Load("../examples/sites/sites.toml")
	if err != nil {
		t.Fatal(err)
	}
	if testPath != "" {
		c.Data.TestPath = filepath.Join(filepath.Dir(c.Data.Path), testPath)
	}
	return c
}

func TestAKeySetOnOneSideIsADifference(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("ring.edges", []byte("0 1\n1 2\n2 3\n3 4\n4 5\n5 0\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ one, other, key string }{
		{"graph.kind=dynamic", "graph.file=ring.edges", "graph.kind"},
		{"graph.kind=epidemic", "graph.file=ring.edges", "graph.kind"},
		{"sharing.strategy=mine sharing.options.slices=2", "sharing.strategy=mine", "sharing.options"},
	} {
		for _, sides := range [][2]string{{c.one, c.other}, {c.other, c.one}} {
			here, there := small(t, "rounds=1 "+sides[0]), small(t, "rounds=1 "+sides[1])
			got := differences(mustPlan(t, here).clusterSettings(), mustPlan(t, there).clusterSettings(), "there")
			if !strings.HasPrefix(got, c.key+" is ") {
				t.Errorf("machines with %q: %q", sides, got)
			}
			o := withMine(t, Options{Out: t.TempDir(), Resume: true})
			mustRun(t, there, o)
			_, err := Run(t.Context(), here, o)
			if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), c.key+" is ") {
				t.Errorf("a resume with %q: %v", sides, err)
			}
		}
	}
}

func TestSitesMustBeTestedAlike(t *testing.T) {
	heldOut := mustPlan(t, sites(t, ""))
	for _, testPath := range []string{"site-0.csv", "site-{node}.csv"} {
		other := mustPlan(t, sites(t, testPath))
		got := differences(heldOut.clusterSettings(), other.clusterSettings(), "there")
		if !strings.Contains(got, "data.test_path") {
			t.Errorf("%s: %q", testPath, got)
		}
		stored := other.settings()
		delete(stored, testFact)
		if got := differences(other.settings(), stored, "there"); got != "" {
			t.Errorf("%s, against a run of the first release: %q", testPath, got)
		}
	}
}

func TestACopyOfANamedSetIsNoDifference(t *testing.T) {
	named, copied := mustPlan(t, small(t, "")), mustPlan(t, small(t, "data.path=../datasets/fashion-mini"))
	if got := differences(named.clusterSettings(), copied.clusterSettings(), "there"); got != "" {
		t.Error(got)
	}
}

// unusual gives a value other than the default to every key that some configs leave unused.
const unusual = `data.test_fraction=0.5 data.missing=drop data.decimal=comma data.partition=contiguous data.shards=3
	data.alpha=9 model.width=0.5 model.exits=1 model.running_stats=false train.optimizer=adam train.lr=0.01
	train.lr_steps=1 train.lr_decay=0.5 train.momentum=0.5 train.weight_decay=0.1 train.epochs=1 train.shuffle=false
	train.reset_optimizer=true graph.kind=star graph.degree=2 graph.rewire=0.9 graph.seed=5 sharing.strategy=topk
	sharing.averaging=participation sharing.alpha=0.3 sharing.alphas=0.6 sharing.accumulate=none
	sharing.select=magnitude sharing.lower_bound=0.7 sharing.full_above=0.01 sharing.wavelet=db2 sharing.level=2
	sharing.gamma=0.9 sharing.step=1 sharing.dead_zone=0.5 sharing.shrink=0.5 sharing.gain=0.5 sharing.options={a=1}
	federated.sample_rate=0.5 federated.weighting=uniform federated.keep=0.5 federated.error_feedback=true
	federated.shares=1,2 federated.distill=1 federated.temperature=1 federated.local_validation=0.5
	coded.stragglers=1 serve.k=2 faults.corrupt=1 log.shared=true`

// A key that is wrongly thought to be unused would escape every comparison.
func TestKeysThatAreNotComparedChangeNothing(t *testing.T) {
	cases := []string{"graph.kind=ring", "graph.kind=dynamic", "mode=fedavg", tinyScaleFL + "nodes=2 rounds=1"}
	for _, name := range sharing.Names() {
		cases = append(cases, "sharing.strategy="+name)
	}
	for _, assignments := range cases {
		t.Run(assignments, func(t *testing.T) {
			t.Parallel()
			base := "nodes=4 rounds=3 " + assignments
			changed := base
			for assignment := range strings.FieldsSeq(unusual) {
				key, _, _ := strings.Cut(assignment, "=")
				isKey := func(s configs.Setting) bool { return s.Key == key }
				if !slices.ContainsFunc(small(t, base+" "+assignment).Settings(), isKey) {
					changed += " " + assignment
				}
			}
			expectSame(t, changed, mustRun(t, small(t, changed), Options{}), mustRun(t, small(t, base), Options{}))
		})
	}
}
