package configs

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := parse("run.toml", text, "")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestErrorsNameTheLineTheCauseAndTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"nodes = 4\n\n[sharing]\nalhpa = 0.2":              `run.toml:4: unknown key "sharing.alhpa"; did you mean "sharing.alpha"?`,
		"[train]\nrounds = 5":                              `run.toml:2: unknown key "train.rounds"; did you mean "rounds"?`,
		"[[cluster.sites]]\n\n[[cluster.sites]]\nport = 1": `run.toml:3: entry 2 of cluster.sites: unknown key "port"`,
		"cluster.sites = [\n{},\n# x\n{nodes = -1}]":       "run.toml:4: entry 2 of cluster.sites: nodes = -1 is out of range",
		"lr = 0.1":                             `run.toml:1: unknown key "lr"; did you mean "train.lr"?`,
		"[sharnig]\nalpha = 1":                 `did you mean "sharing.alpha"?`,
		"\ntrain = {lr = 1, btach = 2}":        `run.toml:2: unknown key "train.btach"`,
		`model = "cnn"`:                        `model is a table, not a key; did you mean "model.name"?`,
		`sharing.alpha = "10%"`:                `run.toml:1: sharing.alpha must be a number, not "10%"; write 0.1, without quotes`,
		"sharing.alpha = 10%":                  "run.toml:1: cannot read `sharing.alpha = 10%`: write 0.1",
		"sharing.alpha = 10":                   "sharing.alpha = 10.0 is out of range: it must be above 0 and at most 1",
		"train.lr = 0,05":                      "write 0.05",
		"[train]\nlr = 1\nLR = 2":              "run.toml:3: train.LR is already set, in another letter case, at run.toml:2",
		"nodes =\u00a04":                       "non-breaking",
		"```toml\nnodes = 4\n```":              "remove the lines of backticks",
		"train.lr = nan":                       "must be a finite number",
		"train.shuffle = True":                 "write true in lower case",
		"model.name = cnn":                     "text needs quotes",
		`data.path = "C:\data\x.npz"`:          "single quotes",
		"nodes = 1000000":                      "at most 100000",
		"nodes = 2.5":                          "nodes must be a whole number, not 2.5",
		"data.alpha = 0":                       "it must be above 0",
		"network.timeout = 30":                 `a duration with a unit, such as "30s"`,
		`graph.kind = "rign"`:                  `unknown graph.kind "rign"; did you mean "ring"?`,
		`data.encoding = "ansi"`:               `run.toml:1: unknown encoding "ansi"; use auto, or a name such as`,
		"model.hidden = [8, 0]":                "model.hidden = 0 is out of range",
		`model.layers = [{type="conv",otu=3}]`: `entry 1 of model.layers: unknown key "otu"; did you mean "out"?`,
		"seed = 1\nseed = 2":                   "already",
	} {
		if _, err := parse("run.toml", text, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.toml")
	text := "\xef\xbb\xbfrounds = 1e3\r\n[Train]\r\nLR = 1\r\noptimizer = \"Adam\"\r\n" +
		"[coded]\r\n[data]\r\nmean = 0\r\npath = \"d/x.npz\"\r\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path)
	if err != nil || c.Rounds != 1000 || c.Train.LR != 1 || c.Train.Optimizer != "adam" ||
		!slices.Equal(c.Data.Mean, []float64{0}) || c.Data.Path != filepath.Join(filepath.Dir(path), "d", "x.npz") {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestSetTakesTOMLOrBareText(t *testing.T) {
	c := Default()
	for _, assignment := range []string{
		"model.name=cnn", `graph.kind="ring"`, "model.hidden=64,32", "data.std=[1, 2]",
		"cluster.machines=[::1]:1,b:2", "train.lr=.5",
		"network.timeout=5s", "data.label=1.50", "sharing.options.depth=3", "data.classes=[no,yes]", "data.ignore=",
	} {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	got := []any{
		c.Model.Name, c.Graph.Kind, c.Model.Hidden, c.Data.Std, c.Cluster.Machines, c.Train.LR,
		c.Network.Timeout, c.Data.Label, c.Sharing.Options, c.Data.Classes, c.Data.Ignore,
	}
	want := []any{
		"cnn", "ring", []int{64, 32}, []float64{1, 2}, []string{"[::1]:1", "b:2"}, 0.5,
		5 * time.Second, "1.50", map[string]any{"depth": int64(3)}, []string{"no", "yes"}, []string{},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestTOMLHoldsTheUsedKeysAndReadsBack(t *testing.T) {
	c, err := mustParse(t, `seed = 7
		model = {name = "custom", layers = [{type = "conv", out = 6}, {type = "dropout", rate = 0.25}]}
		data = {path = '/a "b"\c', classes = ["é", 1]}
		sharing = {strategy = "jwins", gamma = 0.9}`).Resolved()
	if err != nil {
		t.Fatal(err)
	}
	text := c.TOML()
	if !slices.Equal(mustParse(t, text).Settings(), c.Settings()) ||
		strings.Contains(text, "gamma") || strings.Contains(text, "hidden") ||
		!strings.Contains(text, `wavelet = "sym2"`) || strings.Count(text, "seed = 7") != 3 {
		t.Error(text)
	}
}

func TestResolvedChecksValuesSetByAProgram(t *testing.T) {
	c := Default()
	c.Train.Batch = 0
	if _, err := c.Resolved(); err == nil || !strings.Contains(err.Error(), "train.batch") {
		t.Errorf("error %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range Examples() {
		text, _ := Example(name)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := parse("run.toml", text, ""); err == nil && !slices.Equal(mustParse(t, c.TOML()).Settings(), c.Settings()) {
			t.Errorf("%q does not survive saving", text)
		}
	})
}
