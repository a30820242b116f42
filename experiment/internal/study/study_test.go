package study

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, path string) (*configs.Config, *Study) {
	t.Helper()
	base, s, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return base, s
}

func expectCells(t *testing.T, s *Study, want ...string) []Cell {
	t.Helper()
	cells, err := s.Cells()
	var got []string
	for _, c := range cells {
		got = append(got, fmt.Sprint(c.Setting, c.Values, c.Tuned))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v and the cells\n%s", err, strings.Join(got, "\n"))
	}
	return cells
}

const twoSettings = `
base = "base.toml"
seeds = [7, 3]
data.path = "rows.csv"
[tune]
Train.LR = [0.1, 1.0]
[grid]
model.hidden = [[4], [4, 2]]
[[setting]]
name = "A"
[[setting]]
name = "B"
train.lr = 0.5
python.options.deep.rate = 2
[setting.grid]
graph.kind = ["ring", "star", "full"]
[[skip]]
setting = "B"
graph.kind = ["star", "full"]
model.hidden = [4, 2]
`

func TestAStudyListsItsCells(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "base.toml", "rounds = 9\npython.options.kept = 1")
	base, s := load(t, write(t, dir, "s.toml", twoSettings))
	cells := expectCells(t, s,
		"A[model.hidden=[4] train.lr=0.1] [train.lr]", "A[model.hidden=[4] train.lr=1] [train.lr]",
		"A[model.hidden=[4,2] train.lr=0.1] [train.lr]", "A[model.hidden=[4,2] train.lr=1] [train.lr]",
		"B[model.hidden=[4] graph.kind=ring] []", "B[model.hidden=[4] graph.kind=star] []",
		"B[model.hidden=[4] graph.kind=full] []", "B[model.hidden=[4,2] graph.kind=ring] []")
	c, err := cells[7].Config(base)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(c.Rounds, c.Train.LR, c.Model.Hidden, c.Graph.Kind, c.Python.Options, s.Seeds.List, Keys(cells))
	if got != "9 0.5 [4 2] ring map[deep:map[rate:2] kept:1] [7 3] [model.hidden graph.kind train.lr]\n" {
		t.Error(got)
	}
	if c.Data.Path != filepath.Join(dir, "rows.csv") {
		t.Errorf("the path %s is not beside the study", c.Data.Path)
	}

	changed := s.Clone()
	if !changed.Fix("train.lr=0.2") || !changed.Vary("model.hidden", []string{"8"}) || changed.Fix("rounds=3") {
		t.Error("the command line must say which of its keys replace the file's")
	}
	cells = expectCells(t, changed, "A[model.hidden=8] []", "B[model.hidden=8 graph.kind=ring] []",
		"B[model.hidden=8 graph.kind=star] []", "B[model.hidden=8 graph.kind=full] []")
	if c, err = cells[1].Config(base); err != nil || c.Train.LR != 0.2 {
		t.Errorf("--set must win over a setting, but gave %v", err)
	}
	if cells, _ = s.Cells(); len(cells) != 8 {
		t.Errorf("changing a clone left the study %d cells", len(cells))
	}
}

func TestAConfigIsNoStudy(t *testing.T) {
	for _, name := range []string{"quickstart", write(t, t.TempDir(), "c.toml", "rounds = 200")} {
		if config, s := load(t, name); s != nil || config.Rounds != 200 {
			t.Errorf("%s gave the study %v and %d rounds", name, s, config.Rounds)
		}
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	const a = "[[setting]]|name = 'a'|"
	dir := t.TempDir()
	write(t, dir, "other.toml", "[grid]")
	many := "[" + strings.Repeat("1,", MaxRuns+1) + "]"
	for text, want := range map[string]string{
		"seeds = [1,|1]":                        "1: seeds lists 1 twice",
		"seeds = [1,|'x']":                      "2: a seed must be a whole number",
		"seeds = 0":                             "1: seeds must be 1 to",
		"seeds = []":                            "1: seeds must be a list",
		"seeds = [1]|seed = 2":                  "2 and the list of seeds both choose",
		"target = 0.8":                          "1: target is an accuracy in percent",
		"keep = 'log'":                          `1: unknown keep "log"; did you mean "logs"`,
		"tune_by = 'loss'":                      "1: tune_by has no effect",
		"base = 'quikstart'":                    `1: base: there is no file "quikstart"`,
		"base = 'other.toml'":                   `other.toml:1: "grid" belongs to a study`,
		"[base]|rounds = 1":                     "1: base must name an example or a file",
		"[grid]|[data]|seeds = 3":               "3: seeds is for the whole study",
		"[grid]|seeds = [1, 2]":                 "2: seeds is for the whole study",
		"[[settings]]":                          `1: unknown key "settings"; did you mean "setting"`,
		"[setting.a]":                           "1: begin each setting with the line [[setting]]",
		"[[setting]]|rounds = 1":                "1: this setting needs a name",
		a + "[[setting]]|name = 'A'":            "3: the setting at",
		a + "|train.lrr = 1":                    `4: unknown key "train.lrr"`,
		a + "train.lr = 1|Train.lr = 2":         "4: train.lr is already set",
		a + "rounds = 1|grid.rounds = [2]":      "1: rounds has one value at",
		a + "grid.rounds=[1]|tune.rounds=[2]":   "4: rounds has a list of values already",
		"[grid]|train.lr = 0.1":                 "2: train.lr needs a list",
		"[grid]|train.lr = [|0.1,|-1]":          "4: train.lr = -1.0 is out of range",
		"[grid]|train.lr = [1, 1.0]":            "2: train.lr lists 1 twice",
		"[grid]|rounds = " + many:               "2: the grid is over the limit",
		"[tune]|data.relabel.a = ['b', 'c']":    "2: data.relabel.a cannot be tuned",
		"[grid]|train.lr = [1e-5, 0.00001]":     "2: train.lr lists 1e-5 twice",
		"tune_by = 'validation_accuracys'":      `1: unknown tune_by "accuracys"; did you mean "accuracy"`,
		"[tune]|data.seed = [1, 2]":             "2: data.seed cannot be tuned",
		a + "[[skip]]|setting = 'b'":            "4: no cell has setting = b; they have a",
		a + "[[skip]]|rounds = 1":               "4: [[skip]] can only name what the study varies",
		a + "[[skip]]":                          "3: this [[skip]] is empty",
		"[report]|basline = 'a'":                `2: in [report]: unknown key "basline"; did you mean "baseline"`,
		"[report]|baseline = 1":                 "2: report.baseline must be text in quotes",
		"[report]|baseline = 'a'|band = 'wide'": "3: in [report]: band must be",
		"[report]|axes.loss.top = 1":            `2: in [report]: unknown key "axes.loss.top"`,

		a + "rounds = 1|[[setting]]|name = 'b'|[[skip]]|setting = 'b'|rounds = 1": "6: this [[skip]] leaves nothing out",
	} {
		if want[0] != 'o' {
			want = "s.toml:" + want
		}
		_, _, err := Load(write(t, dir, "s.toml", strings.ReplaceAll(text, "|", "\n")))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}

func TestTheExamplesAreStudies(t *testing.T) {
	paths, _ := filepath.Glob("../../../examples/studies/*.toml")
	docs, err := os.ReadFile("../../../docs/studies.md")
	if err != nil || len(paths) == 0 {
		t.Fatal(paths, err)
	}
	_, example, _ := strings.Cut(string(docs), "```toml")
	example, _, _ = strings.Cut(example, "```")
	for _, path := range append(paths, "../../../cli/study.toml", write(t, t.TempDir(), "docs.toml", example)) {
		_, s := load(t, path)
		if cells, err := s.Cells(); err != nil || len(cells) < 2 {
			t.Errorf("%s has %d cells; error %v", path, len(cells), err)
		}
	}
}
