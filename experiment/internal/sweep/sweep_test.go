package sweep

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/study"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

func TestEqualRunsAreDoneOnce(t *testing.T) {
	f := newFake(t)
	p := f.expectRuns(`grid.graph.degree = [3, 4]
		[[setting]]|name = "Ring"|graph.kind = "ring"
		[[setting]]|name = "Any"
		[[setting]]|name = "Idle keys"|graph.degree = 4|sharing.alpha = 0.3|data.test_fraction = 0.5`,
		"setting=ring/seed-1", "setting=any/graph.degree=3/seed-1", "setting=any/graph.degree=4/seed-1")
	var cells []string
	for _, c := range p.Cells {
		cells = append(cells, fmt.Sprint(c.Setting, c.Values))
	}
	if !slices.Equal(cells, []string{"Ring[]", "Any[3]", "Any[4]", "Idle keys[]"}) || p.Cells[3].Runs[0] != p.Cells[2].Runs[0] {
		t.Errorf("got %+v", p.Cells)
	}
	f.expectNotice("Idle keys seed=1 is the same run as Any graph.degree=4 seed=1")

	// A key that waits for another is recorded, but does not tell runs apart.
	f.expectRuns("mode = 'fedavg'|grid.faults.burst = [2, 3]", "seed-1")
}

func TestASweepGrowsAndReusesItsRuns(t *testing.T) {
	f := newFake(t)
	const a, b = "|[[setting]]|name = 'a'", "|[[setting]]|name = 'b'|grid.train.lr = [0.05, 0.1]"
	f.expectRuns("rounds = 2"+a, "setting=a/seed-1")
	f.expectRuns("rounds = 2|seeds = [4, 1]"+a, "setting=a/seed-4")
	f.expectRuns("rounds = 2"+b, "setting=b/train.lr=0.1/seed-1") // its other cell is what a was
	f.expectRuns("rounds = 3"+b, "+setting=a/seed-1", "+setting=b/train.lr=0.1/seed-1")
	f.expectRuns("rounds = 3" + b + a)
	f.expectRefusal("rounds = 2"+a, Options{}, "rounds is 2 here and 3 there")
	f.expectRefusal("rounds = 4|nodes = 5"+a, Options{}, "nodes is 5 here")

	// The name a is wanted for another run, while b still has the old one.
	f.sweep("rounds = 3"+b+a+"|train.lr = 0.7", Options{})
	if len(f.ran) != 1 || !strings.HasPrefix(f.ran[0], "setting=a/config=") {
		t.Errorf("ran %q", f.ran)
	}
}

func TestARunIsFoundThoughItsRecordIsOlderThanAKey(t *testing.T) {
	f := newFake(t)
	f.expectRuns("[[setting]]|name = 'old'", "setting=old/seed-1")
	record := filepath.Join(f.out, "setting=old", "seed-1.toml")
	text, err := os.ReadFile(record)
	f.check(err)
	before, after, found := strings.Cut(string(text), "\nmomentum = 0.0\n")
	if !found {
		t.Fatalf("the record has no momentum:\n%s", text)
	}
	f.check(os.WriteFile(record, []byte(before+"\n"+after), 0o666))
	f.expectRuns("[[setting]]|name = 'new'")
}

func TestAnUnfinishedRunThatCannotBeResumedIsRefusedAtOnce(t *testing.T) {
	f := newFake(t)
	const a = "|[[setting]]|name = 'a'"
	f.expectRuns("rounds = 5"+a, "setting=a/seed-1")
	f.check(os.Remove(filepath.Join(f.out, "setting=a", "seed-1", runlog.SummaryFile)))
	f.expectRefusal("rounds = 5|train.batch = 7"+a, Options{}, "an unfinished run with another config: train.batch is 7")
	f.expectRefusal("rounds = 4"+a, Options{}, "rounds is 4 here and 5 there; give the setting another name")
	f.expectRuns("rounds = 6|faults.on_loss = 'abort'"+a, "+setting=a/seed-1")
}

func TestALengtheningThatIsStoppedLeavesNoShortRunInTheTable(t *testing.T) {
	f := newFake(t)
	f.expectRuns("rounds = 2|seeds = 2", "seed-1", "seed-2")
	f.sweep("rounds = 3|seeds = 2", Options{Part: 1, Parts: 2})
	if s, err := runlog.ReadSummary(filepath.Join(f.out, "seed-2")); err == nil {
		t.Errorf("the run of %d rounds still counts as finished", s.Rounds)
	}
	f.expectRuns("rounds = 3|seeds = 2", "+seed-2")
}

func TestARunThatCannotGoOnIsKeptAndDoneAnew(t *testing.T) {
	for _, reason := range []string{"keep = 'logs'", "train.schedule = 'cosine'", "mode = 'scalefl'"} {
		t.Run(reason, func(t *testing.T) {
			f := newFake(t)
			f.expectRuns("seeds = 1|rounds = 2|"+reason, "seed-1")
			f.expectRuns("seeds = 1|rounds = 3|"+reason, "rounds=3/seed-1")
			f.expectRuns("seeds = 1|rounds = 2|" + reason)
		})
	}
}

func TestKeepingOnlyLogsAlsoCoversEarlierRuns(t *testing.T) {
	f := newFake(t)
	f.sweep("seeds = 1", Options{})
	f.sweep("seeds = 2", Options{Keep: study.KeepLogs})
	want := []string{"seed-1/nodes/0/metrics.jsonl", "seed-2/nodes/0/metrics.jsonl"}
	if left := find(f.out, "*/nodes/*/*"); !slices.Equal(left, want) {
		t.Errorf("left are %q", left)
	}
}

const (
	validationAccuracy = "validation_accuracy"
	validationLoss     = "validation_loss"
)

func chosen(p *plan.Plan) (cells []string) {
	for _, c := range p.Cells {
		if !c.Trial {
			cells = append(cells, fmt.Sprint(c.Setting, c.Values, c.Edge))
		}
	}
	return cells
}

func TestTuningGoesByValidationAlone(t *testing.T) {
	f := newFake(t)
	// The best rate is a tenth of the batch. The test set says the opposite, and the loss likes low rates.
	f.metrics = func(c *configs.Config) map[string]float64 {
		if c.Train.LR == 4 && c.Train.Batch == 40 && c.Seed == 2 {
			return nil
		}
		miss := math.Abs(c.Train.LR - float64(c.Train.Batch)/10)
		return map[string]float64{"accuracy": miss, validationAccuracy: 90 - miss + float64(c.Seed), validationLoss: c.Train.LR}
	}
	const text = "seeds = 2|data.validation = 0.1|grid.train.batch = [20, 40, 90]|tune.train.lr = [2, 1, 4]"
	p := f.sweep(text, Options{})
	if got := chosen(p); !slices.Equal(got, []string{"[20 2] []", "[40 2] []", "[90 4] [train.lr]"}) {
		t.Errorf("chose %q", got)
	}
	if v := *p.Cells[0].Validation; v != 91.5 || p.TunedBy != validationAccuracy {
		t.Errorf("the first cell has a %s of %v", p.TunedBy, v)
	}
	f.expectNotice("train.batch=90 train.lr=4, with a validation_accuracy of 86.5; that is the highest train.lr")

	p = f.expectRuns("tune_by = 'loss'|" + text) // nor is the run that diverged done again
	if got := chosen(p); got[2] != "[90 1] [train.lr]" {
		t.Errorf("by the loss it chose %q", got)
	}
	f.expectRefusal("seeds = 1|tune.train.lr = [1, 2]", Options{}, "s.toml:2: tuning train.lr needs a validation split")
}

func TestTuningComparesOnlySeedsThatAllValuesHave(t *testing.T) {
	f := newFake(t)
	f.metrics = func(c *configs.Config) map[string]float64 {
		return map[string]float64{validationAccuracy: 10*float64(c.Seed) + c.Train.LR}
	}
	const text = "seeds = 2|data.validation = 0.1|tune.train.lr = [1, 2]"
	if got := chosen(f.sweep(text, Options{Part: 1, Parts: 2})); got != nil {
		t.Errorf("with one value done, it chose %q", got)
	}
	if got := chosen(f.sweep(text, Options{Part: 2, Parts: 4})); !slices.Equal(got, []string{"[2] [train.lr]"}) {
		t.Errorf("with one seed done, it chose %q", got)
	}
}

func TestEachMetricIsTunedInItsOwnDirection(t *testing.T) {
	f := newFake(t)
	best := map[string]string{
		"accuracy": "4", "balanced_accuracy": "4", "auc": "4", "loss": "2", "rmse": "2", "mae": "2", "r2": "4",
	}
	f.metrics = func(c *configs.Config) map[string]float64 {
		all := map[string]float64{}
		for name := range best {
			all["validation_"+name] = float64(*c.Nodes)
		}
		return all
	}
	// A user's learner needs no data.validation, and may have any of the metrics.
	for name, want := range best {
		p := f.sweep("tune_by = '"+name+"'|python.learner = 'm:make'|tune.nodes = [2, 4]", Options{})
		if got := chosen(p); !slices.Equal(got, []string{"[" + want + "] [nodes]"}) {
			t.Errorf("by the %s it chose %q", name, got)
		}
	}
	const builtIn = "|data.validation = 0.1|tune.nodes = [2, 4]"
	f.expectRefusal("tune_by = 'rmse'"+builtIn, Options{}, `s.toml:1: data.task = "classification" has no rmse`)
	f.expectRefusal("mode = 'coded-serve'"+builtIn, Options{}, "s.toml:3: coded-serve has no validation split")
}

func TestAStudyStopsAtTheFirstRunThatLacksItsMetric(t *testing.T) {
	f := newFake(t)
	const text = "python.learner = 'm:make'|tune.python.options.lr = [1, 2]"
	const want = "seed-1 has no validation_loss"
	s, err := f.open(text, Options{})
	f.check(err)
	_, err = s.Run(t.Context())
	if len(f.ran) != 1 || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("it ran %q, and gave %v", f.ran, err)
	}
	s.Close()
	f.expectRefusal(text, Options{}, want)
}

func TestThePlanOfAStudyUnderWayHasTheChoiceSoFar(t *testing.T) {
	f := newFake(t)
	var seen []string
	f.metrics = func(c *configs.Config) map[string]float64 {
		p, err := plan.Read(f.out)
		f.check(err)
		seen = append(seen, fmt.Sprint(chosen(p)))
		return map[string]float64{validationAccuracy: c.Train.LR}
	}
	f.sweep("seeds = 2|data.validation = 0.1|tune.train.lr = [1, 2]", Options{})
	if !slices.Equal(seen, []string{"[]", "[]", "[[2] [train.lr]]", "[[2] [train.lr]]"}) {
		t.Errorf("its runs saw the choices %q", seen)
	}
}

// Parts of arrays of several sizes work at once, so that most runs are given to more than one.
func TestPartsDoEveryRunOnce(t *testing.T) {
	f := newFake(t)
	const text = "seeds = 3|grid.train.lr = [1, 2, 3]"
	var parts []*Sweep
	for _, size := range []int{2, 3} {
		for part := range size {
			s, err := f.open(text, Options{Part: part + 1, Parts: size})
			f.check(err)
			parts = append(parts, s)
		}
	}
	f.expectRefusal(text, Options{}, "in use by another sweep")
	f.expectRefusal("rounds = 7|"+text, Options{Part: 1, Parts: 2}, "in use by the parts of a sweep with other runs")
	if result, err := parts[0].conclude(); err != nil || result.Rows != nil || result.Left != 9 {
		t.Errorf("a part that ends early gave %+v and %v", result, err)
	}
	var all sync.WaitGroup
	for _, s := range parts {
		all.Go(func() {
			defer s.Close()
			if err := s.runAll(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	times := map[string]int{}
	for _, run := range f.ran {
		times[run]++
	}
	if len(times) != 9 || slices.Max(slices.Collect(maps.Values(times))) != 1 {
		t.Errorf("the runs were done so often: %v", times)
	}

	_, err := f.open(text, Options{})
	f.check(err)
	f.expectRefusal(text, Options{Part: 1, Parts: 2}, "in use by another sweep")
}
