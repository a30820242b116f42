package python

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/node"
)

// learner stands for one object that the user's make has returned. It implements learning.Remote.
type learner struct {
	worker  *worker
	slot    int
	id      int
	name    string
	level   int
	standIn bool
	script  bool
	fresh   bool // as in learning.Assignment
	// validates is set if data.validation holds samples out.
	validates bool

	model  *description
	layout flat.Layout
	digest string // of the vector that it was made with
	// initial is that which all nodes start from. The levels of ScaleFL share the global model's, and have none.
	initial []float32

	samples int
	rate    float64
	leaving bool
	trained int  // the latest round
	reset   bool // Reset was called, and the worker has yet to hear of it
}

var _ learning.Remote = (*learner)(nil)

// call makes a request about this learner. doing ends a sentence that starts with its name and "failed".
func (l *learner) call(ctx context.Context, doing string, c call) (reply, error) {
	c.Slot = l.slot
	r, err := l.worker.call(ctx, c)
	if err != nil {
		return r, fmt.Errorf("%s failed %s: %w", l.name, doing, err)
	}
	return r, nil
}

// pendingReset returns whether the optimizer is to be cleared before the next call that depends on it.
func (l *learner) pendingReset() bool {
	pending := l.reset
	l.reset = false
	return pending
}

func (l *learner) make(ctx context.Context, width float64) error {
	made, err := l.call(ctx, "to be made", call{
		request: request{Do: "make", Node: l.id, Level: l.level, Width: width, StandIn: l.standIn},
	})
	if err != nil {
		return err
	}
	l.model = made.Model
	l.samples = made.Samples
	l.rate = made.Rate
	if l.layout, err = layOut(l.model.Shared); err != nil {
		return fmt.Errorf("the model of %s cannot be shared: %w", l.name, err)
	}
	x, err := l.vector(ctx)
	l.digest = flat.Digest(x)
	return err
}

// vector returns the shared tensors as the worker has them.
func (l *learner) vector(ctx context.Context) ([]float32, error) {
	x := make([]float32, l.layout.Size)
	_, err := l.call(ctx, "to give its model", call{request: request{Do: "read"}, out: x})
	return x, err
}

func (l *learner) Tensors() (tensors []node.Tensor) {
	for _, t := range l.layout.Tensors {
		tensors = append(tensors, node.Tensor{Name: t.Name, Shape: t.Shape, Statistic: t.Statistic})
	}
	return tensors
}

func (l *learner) Initial() []float32  { return l.initial }
func (l *learner) Samples() int        { return l.samples }
func (l *learner) Seat() chan struct{} { return l.worker.seat }
func (l *learner) Verbatim() bool      { return l.script }
func (l *learner) Personal() bool      { return l.script || len(l.model.Private) > 0 }
func (l *learner) Leaving() bool       { return l.leaving }
func (l *learner) Reset()              { l.reset = true }

// Rate cannot ask a schedule in Python about other rounds. Under setup.MeasureRate it returns the mean
// rate of the latest round's steps. Otherwise, or if there were none, it returns the optimizer's as it is now.
func (l *learner) Rate(int) float64 { return l.rate }

func (l *learner) Train(ctx context.Context, round int, x []float32) ([]node.Metric, error) {
	doing := fmt.Sprintf("in round %d (train was given round %d, as it counts from 0)", round+1, round)
	if l.script {
		doing = fmt.Sprint("in round ", round+1)
	}
	r, err := l.call(ctx, doing, call{request: request{Do: "train", Round: round, Reset: l.pendingReset()}, in: x, out: x})
	if err != nil {
		return nil, err
	}
	l.trained = round
	l.reset = l.fresh // now, so that a checkpoint need not hold what the next round would drop
	l.leaving = r.Leaving
	l.samples = r.Samples
	l.rate = r.Rate
	return l.metrics(doing, r)
}

func (l *learner) Evaluate(ctx context.Context, x []float32) ([]node.Metric, error) {
	return l.EvaluateAfter(ctx, l.trained, x)
}

func (l *learner) EvaluateAfter(ctx context.Context, round int, x []float32) ([]node.Metric, error) {
	doing := fmt.Sprint("in evaluate, after round ", round+1)
	r, err := l.call(ctx, doing, call{request: request{Do: "evaluate", Round: round}, in: x})
	if err != nil {
		return nil, err
	}
	return l.metrics(doing, r)
}

func (l *learner) metrics(doing string, r reply) ([]node.Metric, error) {
	var metrics []node.Metric
	var err error
	for _, pair := range r.Metrics {
		value, parseErr := strconv.ParseFloat(pair[1], 64)
		if parseErr != nil {
			err = parseErr
		}
		metrics = append(metrics, node.Metric{Name: pair[0], Value: value, Weight: r.Weight})
	}
	score, err := learning.Tidy(metrics, err)
	if err != nil {
		return nil, fmt.Errorf("%s failed %s: %w", l.name, doing, err)
	}
	return score, nil
}

func (l *learner) Save(w io.Writer) error {
	r, err := l.call(context.Background(), "to save its state", call{request: request{Do: "save", Reset: l.pendingReset()}})
	if err != nil {
		return err
	}
	return learning.WriteState(w, r.body)
}

func (l *learner) Restore(r io.Reader) error {
	state, err := learning.ReadState(r)
	if err != nil {
		return err
	}
	l.reset = false
	_, err = l.call(context.Background(), "to restore its state", call{request: request{Do: "restore"}, body: state})
	return err
}

func (l *learner) SaveModel(path string, x []float32) error { return l.write("write own", path, x) }

// write has the worker make a model file, as it alone has the tensors that are not shared.
func (l *learner) write(do, path string, x []float32) error {
	return atomicfile.WriteByName(path, func(temporary string) error {
		_, err := l.call(context.Background(), "to write its model", call{request: request{Do: do, Path: temporary}, in: x})
		return err
	})
}

// observer is a coordinator's learner. The user's code has only nodes that train, so there is nothing to test on.
// A coordinator calls no other method than this one.
type observer struct{ node.Learner }

func (observer) Evaluate(context.Context, []float32) ([]node.Metric, error) { return nil, nil }
