package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/models"
)

// plainScore works metrics out from a saved model's outputs, one sample at a time.
type plainScore struct{ samples, right, loss, squares float64 }

func (p *plainScore) add(t *testing.T, path string, set *datasets.Set) {
	t.Helper()
	m := orFail(models.Load(path))(t)
	shape := m.Schema().Shape
	sample := make([]float32, shape[0]*shape[1]*shape[2])
	for i := range set.Len() {
		set.Fill(sample, i)
		outputs := orFail(m.Logits(sample))(t)
		p.samples++
		if target := m.Schema().Target; target != nil {
			miss := float64(outputs[0] - set.Target(i))
			p.loss += miss * miss
			p.squares += miss * miss * target.Std * target.Std
			continue
		}
		total := 0.0
		for _, logit := range outputs {
			total += math.Exp(float64(logit))
		}
		p.loss += math.Log(total) - float64(outputs[set.Label(i)])
		if slices.Index(outputs, slices.Max(outputs)) == set.Label(i) {
			p.right++
		}
	}
}

// expect compares the loss, and the accuracy or the RMSE, with the metrics whose names have a prefix.
func (p *plainScore) expect(t *testing.T, metrics map[string]float64, prefix string) {
	t.Helper()
	want := map[string]float64{prefix + "loss": p.loss / p.samples}
	if p.squares > 0 {
		want[prefix+"rmse"] = math.Sqrt(p.squares / p.samples)
	} else {
		want[prefix+"accuracy"] = 100 * p.right / p.samples
	}
	got := maps.Clone(metrics)
	maps.DeleteFunc(got, func(name string, _ float64) bool {
		_, wanted := want[name]
		return !wanted
	})
	expectMetrics(t, got, want, 1e-5)
}

func dataOfNode(t *testing.T, c *configs.Config, id int) *datasets.Dataset {
	t.Helper()
	return orFail(datasets.Load(fromconfig.ForNode(c, fromconfig.Data(c), fmt.Sprint(id))))(t)
}

func (r scoredRun) lastLine(t *testing.T, node any) (last runlog.Metrics) {
	t.Helper()
	log := filepath.Join(runlog.NodeDir(r.out, node), runlog.MetricsFile)
	if err := runlog.EachLine(log, func(m runlog.Metrics) { last = m }); err != nil {
		t.Fatal(err)
	}
	return last
}

// onOneTable returns the config of a short run whose three nodes divide one table.
func onOneTable(t *testing.T, assignments ...string) *configs.Config {
	t.Helper()
	common := []string{"data.path=" + allTestRows(t), "nodes=3", "rounds=4", "graph.kind=star", "data.validation=0.25"}
	return scoresConfig(t, "", append(common, assignments...)...)
}

func TestEveryModeScoresTheCommonValidationSamples(t *testing.T) {
	for name, c := range map[string]struct{ assignments, files []string }{
		"gossip":     {nil, []string{"0/model", "1/model", "2/model"}},
		"fedavg":     {[]string{"mode=fedavg"}, []string{"coordinator/model"}},
		"regression": {[]string{"mode=fedavg", "data.task=regression", "data.path=" + priceTable(t)}, []string{"coordinator/model"}},
		"coded-train": {
			[]string{"mode=coded-train", "coded.stragglers=0", "coded.delay=0", "coded.models=2"},
			[]string{"coordinator/model-0", "coordinator/model-1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := onOneTable(t, c.assignments...)
			r := runAlone(t, config)
			var want plainScore
			for _, file := range c.files {
				want.add(t, filepath.Join(r.out, "nodes", file+".safetensors"), dataOfNode(t, config, 0).Validation)
			}
			want.expect(t, r.Metrics, "validation_")
			if r.Coordinator != nil {
				want.expect(t, r.lastLine(t, runlog.Coordinator).Metrics, "validation_")
			}
			expectWithin(t, r.closing, fmt.Sprintf("loss %.4g on the validation samples\n", r.Metrics["validation_loss"]))
			if strings.Contains(r.closing, "validation_") {
				t.Errorf("the closing lines repeat themselves:\n%s", r.closing)
			}
		})
	}
}

func TestTheSitesValidationSamplesArePooled(t *testing.T) {
	for name, assignments := range map[string][]string{
		"gossip":                   {"mode=gossip"},
		"fedavg":                   nil,
		"gossip, with common test": {"mode=gossip", "data.test_path=" + allTestRows(t)},
		"fedavg, with common test": {"data.test_path=" + allTestRows(t)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := scoresConfig(t, "three-sites", append(assignments, "data.validation=0.3", "rounds=3")...)
			r := runAlone(t, c)
			var all, last plainScore
			for id := range 3 {
				all.add(t, r.model(id), dataOfNode(t, c, id).Validation)
			}
			all.expect(t, r.Metrics, "validation_")
			if _, pooled := r.Metrics["validation_auc"]; !pooled {
				t.Errorf("the metrics are %v", r.Metrics)
			}
			machines := runOnTwo(t, c)
			expectMetrics(t, machines[0].Metrics, r.Metrics, 0)
			last.add(t, r.model(2), dataOfNode(t, c, 2).Validation)
			last.expect(t, machines[1].Metrics, "validation_")

			// Nothing is evaluated again, so the counts must come from the checkpoints.
			orFail(0, os.Remove(filepath.Join(r.out, runlog.SummaryFile)))(t)
			resumed := orFail(runScored(t, c, experiment.Options{Out: r.out, Resume: true}))(t)
			expectMetrics(t, resumed.Metrics, r.Metrics, 0)
		})
	}
}

func TestTheBestModelIsChosenOnTheValidationSamples(t *testing.T) {
	// With the test targets negated, training need not improve the score on the test set.
	rows := string(orFail(os.ReadFile(priceTable(t)))(t))
	header, body, _ := strings.Cut(rows, "\n")
	var opposite strings.Builder
	for line := range strings.Lines(body) {
		cut := strings.LastIndexByte(line, ',') + 1
		opposite.WriteString(line[:cut] + "-" + line[cut:])
	}
	c := onOneTable(t, "mode=fedavg", "data.task=regression", "data.path="+priceTable(t), "eval.every=1", "train.lr=0.01",
		"data.test_path="+tempFile(t, "opposite.csv", header+"\n"+opposite.String()))
	r := runAlone(t, c)
	if r.file(t, "nodes/coordinator/best.safetensors") != r.file(t, "nodes/coordinator/model.safetensors") {
		t.Error("the best model is not the last, though the validation error falls in every round")
	}
	c.Data.Validation = 0
	r = runAlone(t, c)
	if r.file(t, "nodes/coordinator/best.safetensors") == r.file(t, "nodes/coordinator/model.safetensors") {
		t.Error("the test set chooses the last model too, so this test shows nothing")
	}
}

func TestANodeScoresItsWholeShardAfterAveraging(t *testing.T) {
	c := scoresConfig(t, "three-sites", "mode=gossip", "rounds=3", "eval.train=true", "eval.samples=5", "data.validation=0.3")
	r := runAlone(t, c)
	mean := 0.0
	for id := range 3 {
		var want plainScore
		want.add(t, r.model(id), dataOfNode(t, c, id).Train)
		loss := want.loss / want.samples
		mean += loss / 3
		if got := r.lastLine(t, id).Metrics["shard_loss"]; math.Abs(got-loss) > 1e-5 {
			t.Errorf("node %d has a shard_loss of %v, want %v", id, got, loss)
		}
	}
	expectWithin(t, r.closing, fmt.Sprintf("shards    loss %.4g on", mean))
}

// saveMean writes the plain mean of the nodes' models into node 0's folder, and returns its path.
func (r scoredRun) saveMean(t *testing.T) string {
	t.Helper()
	about := orFail(modelfile.ReadAbout(r.model(0)))(t)
	first := orFail(openOwn(r.model(0), about))(t)
	mean := make([]float32, first.Layout().Size)
	for _, n := range r.Nodes {
		for i, v := range orFail(models.Load(r.model(n.ID)))(t).Vector() {
			mean[i] += v / float32(len(r.Nodes))
		}
	}
	path := filepath.Join(filepath.Dir(r.model(0)), "plain.safetensors")
	return orFail(path, modelfile.Save(path, first.Layout(), mean, &about))(t)
}

func TestTheAverageIsThePlainMeanOfTheSavedModels(t *testing.T) {
	c := onOneTable(t, "eval.average=true", "data.partition=shards", "data.shards=1")
	r := runAlone(t, c)
	plain := r.saveMean(t)
	for _, path := range []string{plain, filepath.Join(r.out, runlog.AverageFile)} {
		var scored struct{ Metrics map[string]float64 }
		orFail(0, json.Unmarshal([]byte(apply(t, evalCommand, path, "--json").expect(t).stdout), &scored))(t)
		for _, metrics := range []map[string]float64{r.Metrics, r.lastLine(t, 2).Metrics} {
			got := map[string]float64{}
			for _, name := range []string{"accuracy", "loss", "balanced_accuracy", "auc"} {
				got[name] = metrics["average_"+name]
			}
			expectMetrics(t, got, scored.Metrics, 1e-6)
		}
	}
	if math.Abs(r.Metrics["average_loss"]-r.Metrics["loss"]) < 1e-4 {
		t.Error("the nodes have one model, so this test shows nothing")
	}
	var validated plainScore
	validated.add(t, plain, dataOfNode(t, c, 0).Validation)
	validated.expect(t, r.Metrics, "average_validation_")
	expectWithin(t, r.closing, fmt.Sprintf("average   accuracy %.2f%% and loss", r.Metrics["average_accuracy"]))
}

func TestTheAverageIsScoredOnEverySitesSamples(t *testing.T) {
	c := scoresConfig(t, "three-sites", "mode=gossip", "graph.kind=star", "rounds=3", "eval.average=true", "data.validation=0.3")
	r := runAlone(t, c)
	plain := r.saveMean(t)
	var tested, validated plainScore
	for id := range 3 {
		tested.add(t, plain, dataOfNode(t, c, id).Test)
		validated.add(t, plain, dataOfNode(t, c, id).Validation)
	}
	tested.expect(t, r.Metrics, "average_")
	validated.expect(t, r.Metrics, "average_validation_")
	err := apply(t, evalCommand, filepath.Join(r.out, runlog.AverageFile)).err
	expectWithin(t, fmt.Sprint(err), "name a test set with --data")
}

func TestProgressGivesOnlyTheMainOfTheExtraScores(t *testing.T) {
	got := scoresText(map[string]float64{
		"accuracy": 80, "balanced_accuracy": 1, "auc": 1, "validation_accuracy": 79, "validation_auc": 1,
		"average_accuracy": 83, "average_auc": 1, "shard_loss": 1,
	})
	if want := "  accuracy 80.0%  validation 79.0%  average 83.0%"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
