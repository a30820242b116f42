package configs

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestOnlyPathsOfThePythonTableAreRelativeToTheFile(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]Python{
		"learner = 'task.py:make'\ninterpreter = 'env/bin/python'": {
			Learner: filepath.Join(dir, "task.py:make"), Interpreter: filepath.Join(dir, "env/bin/python"), Threads: 1,
		},
		"learner = 'my.pytasks:make'\ninterpreter = 'python3.12'": {
			Learner: "my.pytasks:make", Interpreter: "python3.12", Threads: 1,
		},
	} {
		c, err := parse("run.toml", "[python]\n"+text, dir)
		if err != nil || !reflect.DeepEqual(c.Python, want) {
			t.Errorf("%q gives %+v, %v", text, c.Python, err)
		}
	}
}

func TestAnOptionIsSetWithoutChangingAClone(t *testing.T) {
	base := mustParse(t, "[python]\nlearner = 'a:b'\n[python.options]\nsteps = 2\nadam = {lr = 1.0, eps = 0.5}")
	c := base.Clone()
	if err := c.Set("python.options.adam.lr=2.0"); err != nil {
		t.Fatal(err)
	}
	options := func(lr float64) map[string]any {
		return map[string]any{"steps": int64(2), "adam": map[string]any{"lr": lr, "eps": 0.5}}
	}
	saved := mustParse(t, c.TOML())
	if !reflect.DeepEqual(saved.Python.Options, options(2)) || !reflect.DeepEqual(base.Python.Options, options(1)) {
		t.Errorf("the saved config has %v, and the first %v", saved.Python.Options, base.Python.Options)
	}
}

func TestAPythonLearnerTakesOverTheModelAndItsTraining(t *testing.T) {
	const keys = "model.name = 'cnn'\nmodel.init = 'm'\ntrain.lr = 1\ntrain.batch = 2\npython.workers = 2\n"
	for more, want := range map[string]string{
		"":                       "python.workers",
		"python.learner = 'a:b'": "model.name train.lr train.batch",
		"python.learner = 'a:b'\ndata.partition = 'dirichlet'": "model.name train.lr",
		"python.learner = 'peer'":                              "model.name train.lr train.batch python.workers",
	} {
		if got := mustParse(t, keys+more).Ignored(); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("with %q, these are ignored: %v", more, got)
		}
	}
}
