// Package learningtest is the conformance suite of node.Learner.
package learningtest

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/node"
)

// Run checks the learners that a function makes, by node id. They must have samples to train and test on.
func Run(t *testing.T, newLearner func(id int) node.Learner) {
	for name, test := range map[string]func(*testing.T, func(int) node.Learner){
		"nodes agree on the model":      agreeOnTheModel,
		"training lowers the loss":      trainingLowersTheLoss,
		"evaluating changes nothing":    evaluatingChangesNothing,
		"a restored one goes on alike":  restoredGoesOnAlike,
		"a reset one is as good as new": resetIsAsGoodAsNew,
		"nodes may run at once":         nodesMayRunAtOnce,
	} {
		t.Run(name, func(t *testing.T) { test(t, newLearner) })
	}
}

// train returns a copy of x after some rounds. Each gets a new vector, so a learner that keeps one is found out.
func train(t *testing.T, l node.Learner, x []float32, rounds ...int) []float32 {
	t.Helper()
	for _, round := range rounds {
		lent := slices.Clone(x)
		metrics, err := l.Train(t.Context(), round, lent)
		if loss := learning.Score(metrics).Value(learning.Loss); err != nil || loss == nil || !learning.Finite(*loss) {
			t.Errorf("round %d gives %v, and the error %v", round, metrics, err)
		}
		x = slices.Clone(lent)
		for i := range lent {
			lent[i] = float32(math.NaN())
		}
	}
	return x
}

func evaluate(t *testing.T, l node.Learner, x []float32) learning.Score {
	t.Helper()
	metrics, err := l.Evaluate(t.Context(), x)
	if err != nil || len(metrics) == 0 {
		t.Fatalf("evaluating gives %v, and the error %v", metrics, err)
	}
	return metrics
}

func agreeOnTheModel(t *testing.T, newLearner func(int) node.Learner) {
	learners := map[int]node.Learner{0: newLearner(0), 1: newLearner(1)}
	if _, err := learning.Custom("under test", learners, ""); err != nil {
		t.Error(err)
	}
	if l := learners[0]; l.Samples() < 1 || !(l.Rate(0) > 0) {
		t.Errorf("it has %d samples, and the rate %v", l.Samples(), l.Rate(0))
	}
}

func trainingLowersTheLoss(t *testing.T, newLearner func(int) node.Learner) {
	l := newLearner(0)
	before := *evaluate(t, l, l.Initial()).Value(learning.Loss)
	after := *evaluate(t, l, train(t, l, l.Initial(), 0, 1, 2, 3, 4, 5, 6, 7)).Value(learning.Loss)
	if !(after < before) {
		t.Errorf("the loss went from %v to %v", before, after)
	}
}

func evaluatingChangesNothing(t *testing.T, newLearner func(int) node.Learner) {
	l := newLearner(0)
	x := train(t, l, l.Initial(), 0)
	before := slices.Clone(x)
	first := slices.Clone(evaluate(t, l, x))
	if second := evaluate(t, l, x); !reflect.DeepEqual(first, second) || !slices.Equal(x, before) {
		t.Errorf("it gives %v and then %v, or has changed the vector", first, second)
	}
	if !slices.Equal(train(t, l, x, 1), train(t, newLearner(0), l.Initial(), 0, 1)) {
		t.Error("the next round differs from that of a learner that was not evaluated")
	}
}

func restoredGoesOnAlike(t *testing.T, newLearner func(int) node.Learner) {
	l, restored := newLearner(0), newLearner(0)
	x := train(t, l, l.Initial(), 0, 1, 2)
	var state bytes.Buffer
	if err := l.Save(&state); err != nil {
		t.Fatal(err)
	}
	if err := restored.Restore(&state); err != nil {
		t.Fatal(err)
	}
	// Rounds may be skipped, too.
	if !slices.Equal(train(t, l, x, 3, 9), train(t, restored, x, 3, 9)) {
		t.Error("the two differ")
	}
}

func resetIsAsGoodAsNew(t *testing.T, newLearner func(int) node.Learner) {
	l := newLearner(0)
	x := train(t, l, l.Initial(), 0, 1)
	l.Reset()
	if !slices.Equal(train(t, l, x, 1), train(t, newLearner(0), x, 1)) {
		t.Error("it remembers its earlier steps")
	}
}

func nodesMayRunAtOnce(t *testing.T, newLearner func(int) node.Learner) {
	var together [2][]float32
	var all sync.WaitGroup
	for id := range together {
		l := newLearner(id)
		all.Go(func() { together[id] = train(t, l, l.Initial(), 0, 1, 2) })
	}
	all.Wait()
	alone := newLearner(1)
	if !slices.Equal(together[1], train(t, alone, alone.Initial(), 0, 1, 2)) || slices.Equal(together[0], together[1]) {
		t.Error("a node's result depends on the other, or the two are the same")
	}
}
