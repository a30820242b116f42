package objective

import (
	"encoding/json"
	"maps"
	"math"
	"testing"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/numeric/tally"
	"github.com/starling-learn/starling/models/internal/nn"
)

// metricsCase is one of those in bench/golden_metrics.py, whose formulas its methods repeat.
type metricsCase struct {
	Name                              string
	Samples, Classes, Present, Period int
	Signal, Spread, Noise             float32
	Mean, Std                         float64
	Metrics                           map[string]float64
}

func drawBits(stream, i int) int {
	x := uint32(stream*1000003+i+1) * 2654435761
	return int((x ^ x>>15) * 2246822519 >> 16)
}

func drawValue(stream, i int) float32 { return float32(drawBits(stream, i))/(1<<14) - 2 }

func (c metricsCase) Label(i int) int {
	return min(drawBits(0, i)%c.Present, drawBits(1, i)%(2*c.Present))
}

func (c metricsCase) Target(i int) float32 { return c.Spread * drawValue(0, i) }

func (c metricsCase) output(i int) (output []float32) {
	if c.Classes == 0 {
		return []float32{c.Target(i) + c.Noise*drawValue(1, i)}
	}
	for class := range c.Classes {
		output = append(output, drawValue(2+class, i%c.Period))
	}
	output[c.Label(i%c.Period)] += c.Signal
	return output
}

// evaluate scores some of the samples as a site's own, and returns the outcome as another machine would get it.
func (c metricsCase) evaluate(t *testing.T, from, to int) (outcome learning.Outcome) {
	t.Helper()
	var objective nn.Objective = &CrossEntropy{Labels: c}
	if c.Classes == 0 {
		objective = &Regression{Targets: c, Scaling: datasets.Target{Mean: c.Mean, Std: c.Std}}
	}
	score := objective.NewScore(max(1, c.Classes))
	for i := from; i < to; i++ {
		score.Add(i, c.output(i))
	}
	counts := score.(interface{ Tally(bool) *tally.Tally }).Tally(true)
	text, err := json.Marshal(learning.Outcome{Score: score.Metrics(), Tally: counts})
	if err == nil {
		err = json.Unmarshal(text, &outcome)
	}
	if err == nil {
		err = outcome.Check(c.Classes)
	}
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func closeTo(got, want float64) bool { return math.Abs(got-want) <= 1e-7*math.Abs(want) }

func metricsCases(t *testing.T) (cases []metricsCase) {
	golden.Load(t, "testdata/metrics.json", &cases)
	return cases
}

func TestMetricsMatchScikitLearn(t *testing.T) {
	for _, c := range metricsCases(t) {
		if got := c.evaluate(t, 0, c.Samples).Values(); !maps.EqualFunc(got, c.Metrics, closeTo) {
			t.Errorf("%s: %v, want %v", c.Name, got, c.Metrics)
		}
	}
}

// The first site has a single sample, so that it has no AUC and no r² of its own.
func TestPooledMetricsMatchScikitLearnOnAllSamples(t *testing.T) {
	for _, c := range metricsCases(t) {
		if c.Samples == 1 {
			continue
		}
		cut := c.Samples / 5
		pooled := learning.PoolOutcomes([]learning.Outcome{
			c.evaluate(t, 0, 1), c.evaluate(t, 1, cut), c.evaluate(t, cut, c.Samples),
		})
		got := pooled.Values()
		if exact, defined := c.Metrics[learning.AUC]; defined && c.Classes <= tally.MaxSquared {
			_, bound, _ := pooled.Tally.Classes.AUC()
			if miss := math.Abs(got[learning.AUC] - exact); miss > bound+1e-12 || miss > 2e-4 {
				t.Errorf("%s: the AUC is off by %g, and its bound is %g", c.Name, miss, bound)
			}
			delete(got, learning.AUC)
		}
		delete(c.Metrics, learning.AUC)
		if !maps.EqualFunc(got, c.Metrics, closeTo) {
			t.Errorf("%s: %v, want %v", c.Name, got, c.Metrics)
		}
	}
}

func TestAConfidentModelsSamplesAreStillRanked(t *testing.T) {
	// In 64 bits, class 0 has a probability of exactly 1 for both samples.
	score := (&CrossEntropy{Labels: labels{0, 1}}).NewScore(3)
	score.Add(0, []float32{90, 0, 0})
	score.Add(1, []float32{60, 0, 0})
	if got := learning.Score(score.Metrics()).Values(); got[learning.AUC] != 1 {
		t.Errorf("the metrics are %v, want an AUC of 1", got)
	}
}

func TestTooManyValuesHaveNoAUC(t *testing.T) {
	score := (&CrossEntropy{Labels: labels{0, 1, 2}}).NewScore(4).(*classScore)
	score.samples = maxRanked/4 - 2
	for i, want := range []bool{false, true, false} { // the first sample alone is of one class
		score.Add(i, []float32{1, 2, 3, 4})
		if got := score.auc() != nil; got != want {
			t.Errorf("after %d samples, there is an AUC: %v", score.samples, got)
		}
	}
}
