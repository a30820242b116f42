package learning

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/node"
)

// Limits on what a learner reports. Metrics go into every line of a log, and into frames.
const (
	MaxMetrics    = 100
	MaxMetricName = 100
)

// custom is the Model that a user's learners stand for.
type custom struct {
	name     string
	layout   flat.Layout
	initial  []float32
	learners map[int]node.Learner
}

// Custom checks that a user's learners, given by node id, mean one model, and returns that.
// If init is not empty, it is the file of the initial vector.
func Custom(name string, learners map[int]node.Learner, init string) (Model, error) {
	ids := slices.Sorted(maps.Keys(learners))
	first := learners[ids[0]]
	c := &custom{name: name, initial: slices.Clone(first.Initial()), learners: learners}
	if err := c.layOut(first.Tensors()); err != nil {
		return nil, fmt.Errorf("the learner %s: %w", name, err)
	}
	for _, id := range ids[1:] {
		switch other := learners[id]; {
		case !reflect.DeepEqual(other.Tensors(), first.Tensors()):
			return nil, fmt.Errorf("the learner %s gives node %d other tensors than node %d", name, id, ids[0])
		case !slices.Equal(other.Initial(), c.initial):
			return nil, fmt.Errorf("the learner %s gives node %d another initial vector than node %d; "+
				"draw it from the config's seed alone", name, id, ids[0])
		}
	}
	var err error
	if init != "" {
		c.initial, err = modelfile.Read(init, &c.layout, name)
	}
	return c, err
}

func (c *custom) layOut(tensors []node.Tensor) error {
	names := map[string]bool{"": true, modelfile.Reserved: true}
	for _, t := range tensors {
		if names[t.Name] {
			return fmt.Errorf("every tensor needs a name of its own, and %q is not one", t.Name)
		}
		names[t.Name] = true
		if slices.ContainsFunc(t.Shape, func(n int) bool { return n < 1 }) {
			return fmt.Errorf("the tensor %s is %s, and so has no values", t.Name, flat.Dimensions(t.Shape))
		}
		if _, err := c.layout.Add(t.Name, append([]int{}, t.Shape...), t.Statistic); err != nil {
			return err
		}
	}
	switch {
	case c.layout.Parameters() == 0:
		return errors.New("it has no tensor to train")
	case len(c.initial) != c.layout.Size:
		return fmt.Errorf("its tensors have %d values, but its initial vector has %d", c.layout.Size, len(c.initial))
	case !kernel.Finite(c.initial):
		return errors.New("its initial vector holds NaN or infinity")
	}
	return nil
}

func (c *custom) Layout() *flat.Layout { return &c.layout }
func (c *custom) Initial() []float32   { return c.initial }

func (c *custom) Describe() string {
	return fmt.Sprintf("%s, %s parameters", c.name, humanize.Comma(int64(c.layout.Parameters())))
}

// Memory is not known, and whatever the learners hold, they hold already.
func (*custom) Memory() (perCore, perLearner int64, err error) { return 0, 0, nil }

// Save writes the tensors alone, as only the user's program can run them.
func (c *custom) Save(path string, x []float32) error { return modelfile.Save(path, &c.layout, x, nil) }

func (c *custom) NewLearner(a Assignment) node.Learner {
	return guarded{Learner: c.learners[a.Node], Assignment: a}
}

// guarded holds a user's learner to the contract, so that the modes can rely on it.
type guarded struct {
	node.Learner
	Assignment Assignment
}

func (g guarded) blame(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the learner of node %d failed %s: %w", g.Assignment.Node, doing, err)
}

func (g guarded) Train(ctx context.Context, round int, x []float32) ([]node.Metric, error) {
	if g.Assignment.Fresh {
		g.Reset()
	}
	metrics, err := Tidy(g.Learner.Train(ctx, round, x))
	if err == nil && metrics.Value(Loss) == nil {
		err = errors.New(`it returned no metric named "loss"`)
	}
	return metrics, g.blame(fmt.Sprint("in round ", round+1), err)
}

func (g guarded) Evaluate(ctx context.Context, x []float32) ([]node.Metric, error) {
	metrics, err := Tidy(g.Learner.Evaluate(ctx, x))
	return metrics, g.blame("to evaluate", err)
}

// Has implements PartScorer. A run that needs a part has refused a learner which is no node.SampleEvaluator.
func (g guarded) Has(part Part) bool {
	samples, _ := g.Assignment.Samples(part)
	_, able := g.Learner.(node.SampleEvaluator)
	return able && samples.Len() > 0
}

func (g guarded) EvaluatePart(ctx context.Context, _ int, part Part, x []float32) (Outcome, error) {
	samples, _ := g.Assignment.Samples(part)
	score, err := Tidy(g.Learner.(node.SampleEvaluator).EvaluateOn(ctx, x, samples))
	if err == nil && score.Value(Loss) == nil {
		err = errors.New(`it returned no metric named "loss"`)
	}
	for i := range score {
		score[i].Weight = float64(samples.Len())
	}
	return Outcome{Score: score}, g.blame(fmt.Sprintf("to evaluate its %s samples", part), err)
}

// WithParts returns the model of a user's learners, with the samples that each node scores in EvaluatePart.
// The modes cannot assign those, as they do not see the data that such learners ask for.
func WithParts(m Model, assignment func(id int) Assignment) Model { return withParts{m, assignment} }

type withParts struct {
	Model
	assignment func(id int) Assignment
}

func (m withParts) NewLearner(a Assignment) node.Learner {
	parts := m.assignment(a.Node)
	a.Train = parts.Train
	a.Validation = parts.Validation
	return m.Model.NewLearner(a)
}

// Tidy returns a copy of the metrics with their weights filled in. A value that is not finite cannot be
// logged, and is left out. The loss stays, as that is how divergence shows.
func Tidy(metrics []node.Metric, err error) (Score, error) {
	if err != nil {
		return nil, err
	}
	if len(metrics) > MaxMetrics {
		return nil, fmt.Errorf("it returned %d metrics, and the limit is %d", len(metrics), MaxMetrics)
	}
	var score Score
	for _, m := range metrics {
		switch {
		case m.Name == "" || len(m.Name) > MaxMetricName || score.Value(m.Name) != nil:
			return nil, fmt.Errorf("every metric needs a name of its own, of 1 to %d bytes, and %.120q is not one",
				MaxMetricName, m.Name)
		case !(m.Weight >= 0 && m.Weight <= maxMagnitude):
			return nil, fmt.Errorf("the metric %s has the weight %v", m.Name, m.Weight)
		case m.Weight == 0:
			m.Weight = 1
		}
		if Usable(m) {
			score = append(score, m)
		} else if m.Name == Loss || m.Name == TrainLoss {
			score = append(score, node.Metric{Name: m.Name, Value: math.NaN(), Weight: m.Weight})
		}
	}
	return score, nil
}

// maxMagnitude keeps every weighted sum of metrics finite.
const maxMagnitude = 1e100

// Usable reports whether a metric can be logged and averaged.
func Usable(m node.Metric) bool {
	return math.Abs(m.Value) <= maxMagnitude && m.Weight > 0 && m.Weight <= maxMagnitude
}

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func (g guarded) Save(w io.Writer) error {
	var state bytes.Buffer
	if err := g.Learner.Save(&state); err != nil {
		return g.blame("to save", err)
	}
	return WriteState(w, state.Bytes())
}

func (g guarded) Restore(r io.Reader) error {
	state, err := ReadState(r)
	if err != nil {
		return err
	}
	return g.blame("to restore", g.Learner.Restore(bytes.NewReader(state)))
}
