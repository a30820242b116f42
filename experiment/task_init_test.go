package experiment_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
)

func TestModelInitMustMeanWhatTheDataMeans(t *testing.T) {
	t.Chdir(t.TempDir())
	table := tableText(300)
	write(t, "table.csv", table)
	write(t, "swapped.csv", strings.Replace(table, "x,y", "y,x", 1))
	write(t, "renamed.csv", strings.Replace(table, "x,y", "x,z", 1))
	write(t, "tenfold.csv", strings.ReplaceAll(table, ".25,", "2.5,"))
	const given = onTable + "data.categorical=grade "
	init := given + "model.init=" + complete(t, configOf(t, given)) + "/nodes/0/model.safetensors "

	for _, c := range []struct {
		assignments, want string
		settled           bool // by the lines that the refusal prints
	}{
		{"data.classes=2,1,0", `its classes are in another order: ["0" "1" "2"], and here ["2" "1" "0"]`, true},
		{"data.mean=4.5 data.std=2.5", `its scaling is another: column "x"`, true},
		{"data.path=tenfold.csv", `its scaling is another: column "y"`, true},
		{"data.categorical=grade=2|1|0", `its column "grade" has the categories ["0" "1" "2"]`, true},
		{"data.task=regression", "it predicts classes, and this run predicts a number", true},
		{"data.path=swapped.csv", "its columns are in another order", false},
		{"data.path=renamed.csv", `it takes the columns ["y"]`, false},
		{"data.ignore=site data.categorical=ward,grade", `it does not take the columns ["ward"]`, false},
	} {
		config := configOf(t, init+c.assignments)
		_, err := experiment.Check(config, experiment.Options{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: error %v, want %q", c.assignments, err, c.want)
		} else if c.settled {
			expectSettled(t, config, err)
		}
	}

	for relabel, want := range map[string]bool{"0=1,1=0": true, "unused=1": false} {
		plan, err := experiment.Check(configOf(t, init+"data.relabel="+relabel), experiment.Options{})
		if err != nil || strings.Contains(fmt.Sprint(plan), `counting as "0", and here it counts as "1"`) != want {
			t.Errorf("%s: error %v, and the plan %v", relabel, err, plan)
		}
	}

	// Another hold-out moves the measured scaling a little.
	for seed, want := range map[string]bool{"seed=1": false, "seed=2": true} {
		plan, err := experiment.Check(configOf(t, init+seed), experiment.Options{})
		if err != nil || strings.Contains(fmt.Sprint(plan), "slightly different scaling") != want {
			t.Errorf("%s: error %v, and the plan %v", seed, err, plan)
		}
	}
}

// expectSettled applies the [data] lines of a refusal, and checks that the config is then taken.
func expectSettled(t *testing.T, config *configs.Config, refusal error) {
	t.Helper()
	_, advice, _ := strings.Cut(refusal.Error(), "under [data]:\n")
	for line := range strings.Lines(advice) {
		if key, value, found := strings.Cut(strings.TrimSpace(line), " = "); found {
			check(t, config.Set("data."+key+"="+value))
		}
	}
	if _, err := experiment.Check(config, experiment.Options{}); err != nil {
		t.Errorf("%v\nis followed by %v", refusal, err)
	}
}
