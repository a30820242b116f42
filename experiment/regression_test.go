package experiment_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/sharing"
)

// writeCosts writes a table whose columns all follow one trait. A cost is 7,000 + 400·trait, give or take 40.
// So the best model has an RMSE near 40 and an r² near 0.99.
func writeCosts(t *testing.T, path string, rows, columns int) {
	t.Helper()
	r := rand.New(rand.NewPCG(uint64(rows), 7))
	var text strings.Builder
	for column := range columns {
		fmt.Fprintf(&text, "x%d,", column)
	}
	text.WriteString("cost\n")
	for range rows {
		trait := r.NormFloat64()
		for range columns {
			fmt.Fprintf(&text, "%.3f,", 10+trait+0.05*r.NormFloat64())
		}
		fmt.Fprintf(&text, "%.1f\n", 7000+400*trait+40*r.NormFloat64())
	}
	write(t, path, text.String())
}

const onCosts = "data.task=regression data.path=costs.csv model.name=linear train.batch=16 train.lr=0.05 eval.every=0 "

func TestRegressionLearnsAndResumesInEveryMode(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCosts(t, "costs.csv", 320, 3)
	worst := map[string]float64{ // RMSE, where guessing the mean has 400
		inFedAvg:                          55,
		inUncoded + "coded.lrs=0.05,0.05": 55,
		inScaleFL + "data.path=costs.csv eval.samples=0 train.steps=2 train.lr=0.02 federated.exits=2": 150,
	}
	for _, name := range sharing.Names() {
		worst["sharing.strategy="+name] = 55
	}
	for assignments, limit := range worst {
		t.Run(assignments, func(t *testing.T) {
			whole := complete(t, configOf(t, onCosts+assignments+" rounds=60"))
			if m := summaryIn(t, whole).Metrics; m["rmse"] < 30 || m["rmse"] > limit || m["mae"] >= m["rmse"] {
				t.Errorf("the metrics are %v", m)
			}
			o := experiment.Options{Out: t.TempDir(), Resume: true}
			for _, rounds := range []string{" rounds=2", " rounds=60"} {
				check(t, runOnFakeClock(t, configOf(t, onCosts+assignments+rounds), o))
			}
			const files = "nodes/*/*.safetensors"
			if digestFiles(t, o.Out, files, read) != digestFiles(t, whole, files, read) {
				t.Error("a resumed run ends with other models")
			}
		})
	}
}

// With 40 such columns, each plain step at the default rate would make the error three times what it was.
func TestCorrelatedColumnsDoNotBlowARegressionUp(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCosts(t, "costs.csv", 320, 40)
	for _, mode := range []string{"", inFedAvg, inUncoded + "coded.lrs=0.05,0.05"} {
		out := complete(t, configOf(t, onCosts+mode+" rounds=60"))
		if m := summaryIn(t, out).Metrics; m["r2"] < 0.9 {
			t.Errorf("%q has the metrics %v", mode, m)
		}
	}
}

func TestARegressionKeepsItsPredictionsUnderAnotherTargetScaling(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCosts(t, "costs.csv", 100, 3)
	const resNet = "model.name=resnet8 model.width=0.25 model.exits=1 model.running_stats=false "
	for _, model := range []string{"model.name=mlp ", resNet} {
		first := complete(t, configOf(t, onCosts+model+"nodes=1"))
		second := complete(t, configOf(t, onCosts+model+"nodes=1 rounds=1 train.lr=0 data.target_mean=6500 "+
			"data.target_std=900 model.init="+first+"/nodes/0/model.safetensors"))
		if got, want := summaryIn(t, second).Metrics["rmse"], summaryIn(t, first).Metrics["rmse"]; math.Abs(got-want) > 0.01 {
			t.Errorf("%s has the RMSE %v, and had %v", model, got, want)
		}
	}
}

func TestTheDefaultModelOnASmallTableOfTargetsGetsANote(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCosts(t, "costs.csv", 100, 3)
	for assignments, want := range map[string]bool{"": true, "model.name=mlp": true, "model.hidden=64": false} {
		config := configs.Default()
		for assignment := range strings.FieldsSeq("data.task=regression data.path=costs.csv " + assignments) {
			check(t, config.Set(assignment))
		}
		plan, err := experiment.Check(config, experiment.Options{})
		check(t, err)
		if got := strings.Contains(fmt.Sprint(plan), "parameters for 80 training rows"); got != want {
			t.Errorf("with %q, the plan is %v", assignments, plan)
		}
	}
}
