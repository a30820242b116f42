package configs

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func withSet(t *testing.T, assignments ...string) *Config {
	t.Helper()
	c := Default()
	for _, assignment := range assignments {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func TestAKeyThatIsSetTwiceIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\"train.lr\"=0.1\n[train]\nlr=0.2\n":                   "c:3: train.lr is already set, as a duplicate, at c:1",
		"\"Train.LR\"=0.1\n[train]\nlr=0.2\n":                   "c:3: train.lr is already set, in another letter case, at c:1",
		"\"sharing.options.a\"=1\n[sharing.options]\na=2\n":     "c:2: sharing.options is already set, as a duplicate, at c:1",
		"\"data.relabel.2\"=1\n[data]\n\"relabel.2\"=0\n":       "c:3: data.relabel.2 is already set, as a duplicate, at c:1",
		"\"sharing.options.a\"=1\n\"sharing.options.b\"=2\nx=1": `c:3: unknown key "x"`,
	} {
		if _, err := parse("c", text, ""); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: error %v, want %q", text, err, want)
		}
	}
}

func TestTextOnTheCommandLineStaysAsTyped(t *testing.T) {
	for text, want := range map[string][]string{
		"1_1,1_2":            {"1_1", "1_2"},
		"[1_1, 1_2]":         {"1_1", "1_2"},
		"1_1":                {"1_1"},
		"0x1F,1e3,+1,1.50":   {"0x1F", "1e3", "+1", "1.50"},
		"true,false,nan":     {"true", "false", "nan"},
		"2024-01-02,07":      {"2024-01-02", "07"},
		`["a, b", 1_0, 'c']`: {"a, b", "1_0", "c"},
		`"a, b"`:             {"a, b"},
		`it's,5" disk`:       {"it's", `5" disk`},
		"[]":                 {},
		"":                   {},
	} {
		if got := withSet(t, "data.classes="+text).Data.Classes; !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestRelabelInEverySpelling(t *testing.T) {
	want := map[string]string{"2": "1_0", "3.5": "ill"}
	for _, assignments := range [][]string{
		{"data.relabel=2=1_0,3.5=ill"},
		{"data.relabel={2 = 1_0, 3.5 = ill}"},
		{`data.relabel={2 = "1_0", "3.5" = "ill"}`},
		{"data.relabel.2=1_0", "data.relabel.3.5=ill"},
	} {
		c := withSet(t, assignments...)
		saved := mustParse(t, c.TOML())
		if !maps.Equal(c.Data.Relabel, want) || !maps.Equal(saved.Data.Relabel, want) {
			t.Errorf("%q gives %q, and once saved %q", assignments, c.Data.Relabel, saved.Data.Relabel)
		}
	}
	if got := mustParse(t, "[data.relabel]\n2 = 1\n3 = 1\n").Data.Relabel; got["2"] != "1" || got["3"] != "1" {
		t.Errorf("a table gives %q", got)
	}
}

func TestClassWeightsAreAWordOrAList(t *testing.T) {
	for text, want := range map[string]string{
		"Balanced": `"balanced"`, "none": `"none"`, "[]": `"none"`, "1,9.5": "[1.0, 9.5]", "[0, 2]": "[0.0, 2.0]",
	} {
		saved := mustParse(t, withSet(t, "train.class_weights="+text).TOML())
		if got := saved.Train.ClassWeights.String(); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"balance", "3", "1,-1", "0,0", "1,nan", "1,inf", "1,a"} {
		if err := Default().Set("train.class_weights=" + text); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
}

func TestAKeyThatWaitsForAnotherCountsAsIgnored(t *testing.T) {
	for assignments, want := range map[string]string{
		"mode=fedavg faults.straggle_delay=1s":                     "faults.straggle_delay",
		"mode=fedavg faults.straggle_delay=1s faults.straggle=0.1": "",
		"mode=fedavg federated.error_feedback=true":                "federated.error_feedback",
		"mode=fedavg federated.error_feedback=false":               "", // as a run's own config has it
		"rounds=10 train.lr_steps=10,20":                           "train.lr_steps",
		"rounds=11 train.lr_steps=10,20":                           "",
		"federated.weighting=samples":                              "federated.weighting",
		"data.task=regression train.class_weights=balanced":        "train.class_weights",
	} {
		if got := strings.Join(withSet(t, strings.Fields(assignments)...).Ignored(), " "); got != want {
			t.Errorf("%s: %q is ignored, want %q", assignments, got, want)
		}
	}
}
