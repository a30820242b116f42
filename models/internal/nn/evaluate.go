package nn

import (
	"context"
	"slices"
	"sort"

	"github.com/starling-learn/starling/internal/numeric/softmax"
)

// Score is a model's result on a set of samples.
type Score struct {
	Samples  int
	Accuracy float64 // percent
	Top5     float64 // percent
	Loss     float64 // mean cross-entropy
	// Confusion counts samples by true class and then predicted class. It is kept for up to 100 classes.
	Confusion [][]int
	// AUC is the area under the ROC curve, if there are two classes and both occur.
	AUC *float64
}

const (
	maxConfusion    = 100
	statisticsBatch = 500
)

// evaluationBatch is small enough for the cache. A model that normalises with the
// batch's own statistics needs a large one, and its score depends on the size.
func (a *Architecture) evaluationBatch() int {
	if a.Spec.BatchStats {
		return statisticsBatch
	}
	return max(1, min(32, maxActivations/a.widest))
}

// EachLogits evaluates the listed samples, and calls visit with the logits of each in turn.
func (t *Trainer) EachLogits(ctx context.Context, a *Architecture, params []float32, data Samples, indices []int,
	visit func(i int, logits []float32),
) error {
	classes := a.Spec.Classes
	for batch := range slices.Chunk(indices, a.evaluationBatch()) {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		logits, err := t.Logits(a, params, len(batch), Rows(data, batch))
		if err != nil {
			return err
		}
		for r, i := range batch {
			visit(i, logits[r*classes:][:classes])
		}
	}
	return nil
}

// Evaluate scores the model on the listed samples, of which there is at least one.
func (t *Trainer) Evaluate(ctx context.Context, a *Architecture, params []float32, data Samples, indices []int) (Score, error) {
	s := Score{Samples: len(indices)}
	classes := a.Spec.Classes
	t.classifier.resize(classes)
	for classes <= maxConfusion && len(s.Confusion) < classes {
		s.Confusion = append(s.Confusion, make([]int, classes))
	}
	var margins [2][]float32
	err := t.EachLogits(ctx, a, params, data, indices, func(i int, z []float32) {
		label := data.Label(i)
		if s.Confusion != nil {
			s.Confusion[label][softmax.Best(z)]++
		}
		if classes == 2 {
			margins[label] = append(margins[label], z[1]-z[0])
		}
		s.Loss += softmax.Of(t.classifier.p, z, 1) - float64(z[label])
		place := rank(z, label)
		if place == 0 {
			s.Accuracy++
		}
		if place < 5 {
			s.Top5++
		}
	})
	n := float64(s.Samples)
	s.Accuracy, s.Top5, s.Loss = 100*s.Accuracy/n, 100*s.Top5/n, s.Loss/n
	s.AUC = auc(margins[0], margins[1])
	return s, err
}

// auc returns the chance that a positive sample scores above a negative one. A tie counts half.
func auc(negative, positive []float32) *float64 {
	if len(negative) == 0 || len(positive) == 0 {
		return nil
	}
	slices.Sort(negative)
	wins := 0
	for _, v := range positive {
		wins += sort.Search(len(negative), func(i int) bool { return negative[i] >= v })
		wins += sort.Search(len(negative), func(i int) bool { return negative[i] > v })
	}
	return new(float64(wins) / 2 / float64(len(negative)) / float64(len(positive)))
}

// Calibrate sets the running statistics on the way to the last exit to their means over the listed samples.
func (t *Trainer) Calibrate(a *Architecture, params []float32, data Samples, indices []int) error {
	seen := 0
	for batch := range slices.Chunk(indices, statisticsBatch) {
		p, err := t.load(a, false, len(batch), Rows(data, batch))
		if err != nil {
			return err
		}
		seen += len(batch)
		p.Momentum = float32(len(batch)) / float32(seen)
		p.Forward(params)
		p.Momentum = 0
	}
	return nil
}

// rank counts the classes that beat label. Ties go to the lower class.
func rank(z []float32, label int) int {
	ahead := 0
	for class, v := range z {
		if v > z[label] || v == z[label] && class < label {
			ahead++
		}
	}
	return ahead
}
