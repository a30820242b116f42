package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/cli"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/sharing"
)

// asUsersProgram makes the test binary stand in for a program with learners and a strategy of its own.
const asUsersProgram = "as-users-program"

// hostileName is markup, a formula and a terminal's escape at once.
const hostileName = "=1+<script>\x1b[2J\n\"accuracy"

// counter is a learner without data or classes. Its one value counts the rounds, so every score is known.
type counter struct {
	sharing.Stateless
	score func(count float64) []node.Metric
}

func (counter) Tensors() []node.Tensor { return []node.Tensor{{Name: "count", Shape: []int{1}}} }
func (counter) Initial() []float32     { return []float32{0} }
func (counter) Samples() int           { return 1 }
func (counter) Rate(int) float64       { return 1 }
func (counter) Reset()                 {}

func (counter) Train(_ context.Context, _ int, x []float32) ([]node.Metric, error) {
	x[0]++
	return []node.Metric{{Name: "loss", Value: 1}, {Name: "steps", Value: float64(x[0])}}, nil
}

func (c counter) Evaluate(_ context.Context, x []float32) ([]node.Metric, error) {
	return c.score(float64(x[0])), nil
}

// silent is a strategy that shares nothing.
type silent struct{ sharing.Stateless }

func (silent) Share(dst []byte, _ int, _ []float32) ([]byte, error) { return append(dst, 0), nil }
func (silent) Merge(int, []float32, []sharing.Message) error        { return nil }

// usersProgram is what the test binary adds to the commands when its first argument is asUsersProgram.
func usersProgram() cli.Options {
	scoring := func(score func(float64) []node.Metric) node.Factory {
		return func(node.Setup) (node.Learner, error) { return counter{score: score}, nil }
	}
	return cli.Options{
		Strategies: map[string]sharing.Factory{
			"silent": func(sharing.Setup) (sharing.Strategy, error) { return silent{}, nil },
		},
		Learners: map[string]node.Factory{
			"counter": scoring(func(count float64) []node.Metric {
				return []node.Metric{{Name: "loss", Value: 1 / count}, {Name: "reward", Value: -10 * count}}
			}),
			"unruly": scoring(func(count float64) []node.Metric {
				metrics := []node.Metric{{Name: hostileName, Value: count}}
				for i := range 20 {
					metrics = append(metrics, node.Metric{Name: fmt.Sprintf("m%02d", i), Value: count})
				}
				return metrics
			}),
		},
	}
}

// program starts a command of the user's program, on a run of four rounds.
func program(t *testing.T, dir, line string) *process {
	t.Helper()
	small := set("network.transport=memory", "model.name=counter", "nodes=2", "rounds=4", "eval.every=2")
	args := strings.Fields(line)
	return launch(t, dir, nil, slices.Concat([]string{asUsersProgram}, args[:1], small, args[1:])...)
}

func expectTexts(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%.3000s", want, text)
		}
	}
}

// csvColumn returns the cells under a heading, joined by spaces.
func csvColumn(t *testing.T, heading string, path ...string) string {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(studyFile(t, path...))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	column := slices.Index(records[0], heading)
	if column < 0 {
		t.Fatalf("%q is not among %q", heading, records[0])
	}
	var cells []string
	for _, record := range records[1:] {
		cells = append(cells, record[column])
	}
	return strings.Join(cells, " ")
}

func TestALearnersMetricsAreShown(t *testing.T) {
	for mode, rewards := range map[string]string{"gossip": "-40 -40", "fedavg": "-40 -40 -40"} {
		t.Run(mode, func(t *testing.T) {
			dir := t.TempDir()
			closing := program(t, dir, "run --out out --set mode="+mode).expect(0, "round 4/4  loss 0.25  reward -40")
			expectTexts(t, closing, "loss      0.25\nmetric    reward -40\nmetric    train_steps 4\n")

			page := studyFile(t, dir, "out", runlog.ReportFile)
			expectFigures(t, page, "loss-rounds", "metric-reward-rounds", "metric-train_steps-rounds")
			expectTexts(t, page, `<dt>Test loss</dt><dd class="value">0.25<`, `<dt>reward</dt><dd class="value">-40<`,
				"<td>-40</td>", ">-30</text>")
			for _, untrue := range []string{"ccuracy", "counter, digits", `id="labels"`} {
				if strings.Contains(page, untrue) {
					t.Errorf("the page holds %q", untrue)
				}
			}

			starling(t, dir, "export", "out", "--out", "tables").expect(0)
			if got := csvColumn(t, "metrics.reward", dir, "tables/nodes.csv"); got != rewards {
				t.Errorf("the nodes' rewards are %q, want %q", got, rewards)
			}
			expectTexts(t, csvColumn(t, "metrics.reward", dir, "tables/metrics.csv"), " -20  -40")
			expectTexts(t, csvColumn(t, "metrics.train_steps", dir, "tables/metrics.csv"), "1 2 3 4")
		})
	}
}

func TestALearnersMetricsAreCappedAndStayText(t *testing.T) {
	dir := t.TempDir()
	p := program(t, dir, "run --out out --set model.name=unruly")
	closing := p.expect(0)
	expectTexts(t, closing, fmt.Sprintf("metric    %q 4\n", hostileName), "10 more are in summary.json")
	table := program(t, dir, "sweep quickstart --seeds 1 --target 2 --out grid --set model.name=unruly").expect(0)
	expectTexts(t, table, "2% in 0/1")
	if strings.Contains(closing+p.stderr.String()+table, "\x1b") {
		t.Error("an escape reached the terminal")
	}
	for _, folder := range []string{"out", "grid"} {
		page := studyFile(t, dir, folder, runlog.ReportFile)
		expectInert(t, page, "=1+<script>", "12 of the 22 named metrics")
		if figures := strings.Count(page, `<figure id="metric-`); figures != 12 {
			t.Errorf("%s has %d figures of metrics", folder, figures)
		}
	}
	starling(t, dir, "report", "out", "--figures", "figures", "--format", "pdf").expect(0)
	if _, err := os.Stat(filepath.Join(dir, "figures", "metric-1-rounds.pdf")); err != nil {
		t.Error(err)
	}
	starling(t, dir, "export", "out", "--out", "tables").expect(0)
	expectTexts(t, csvColumn(t, "metrics."+hostileName, dir, "tables/nodes.csv"), "4 4")
	expectTexts(t, csvColumn(t, "metrics.m19_mean", dir, "grid/results.csv"), "4")
}

func TestALearnerAndAStrategyReachCheckAndSweep(t *testing.T) {
	dir := t.TempDir()
	expectTexts(t, program(t, dir, "check --set sharing.strategy=silent").expect(0), "counter", "silent")
	const sweep = "sweep quickstart --vary rounds=4,8 --seeds 2 --out grid --set sharing.strategy=silent"
	expectTexts(t, program(t, dir, sweep).expect(0), "loss", "reward", "-80 ± 0")
	for heading, want := range map[string]string{
		"accuracy_mean": " ", "loss_mean": "0.25 0.125", "metrics.reward_mean": "-40 -80", "metrics.reward_ci95": "0 0",
	} {
		if got := csvColumn(t, heading, dir, "grid/results.csv"); got != want {
			t.Errorf("%s is %q, want %q", heading, got, want)
		}
	}
	page := studyFile(t, dir, "grid", runlog.ReportFile)
	expectFigures(t, page, "final-loss-bytes", "final-metric-reward-bytes", "metric-reward-rounds")
	if strings.Contains(page, "ccuracy") {
		t.Error("the page speaks of accuracy")
	}
}

func TestALearnersModelFileIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	program(t, dir, "run --out out").expect(0)
	const model = "out/nodes/0/model.safetensors"
	for _, args := range [][]string{{"eval", model}, {"predict", model, "rows.csv"}, {"serve", model}} {
		starling(t, dir, args...).expect(2, `the learner "counter"`)
	}
	// The user may know that the tensors are those of a built-in model.
	starling(t, dir, "eval", model, "--set", "model.name=linear").expect(2, "is missing")
}
