package native

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learning"
)

// classWeights returns a weight for each class, or nil if all count alike. counts has the training samples by class,
// and is nil if they are not known.
//
// Given the counts, the samples' mean weight is 1. A batch's loss can then be divided by
// its size, and is on average what PyTorch's weighted mean gives for the whole set.
func classWeights(asked *configs.ClassWeights, counts []int) []float64 {
	if asked == nil || (!asked.Balanced && len(asked.PerClass) == 0) {
		return nil
	}
	weights := slices.Clone(asked.PerClass)
	if asked.Balanced {
		weights = inverses(counts)
	}
	if len(counts) != len(weights) { // a list of the wrong length is refused before any training
		return weights
	}
	var samples, total float64
	for class, count := range counts {
		samples += float64(count)
		total += float64(float64(count) * weights[class]) // the conversion keeps the two from being fused
	}
	for class := range weights {
		if total > 0 {
			weights[class] *= samples / total
		}
	}
	return weights
}

// inverses returns 1/count for each class. One without samples needs no weight, and gets 0.
func inverses(counts []int) (weights []float64) {
	for _, count := range counts {
		weight := 0.0
		if count > 0 {
			weight = 1 / float64(count)
		}
		weights = append(weights, weight)
	}
	return weights
}

// listsWeights reports whether train.class_weights is a list. A node's steps then divide by the sum of the batch's
// weights, as PyTorch's do. That would not do for "balanced": a batch without the rare class would count as
// much as ever, and most batches lack it. Nor does it for gradient coding, whose parts must add up.
func (m *model) listsWeights() bool {
	asked := m.Config.Train.ClassWeights
	return asked != nil && len(asked.PerClass) > 0
}

// balances reports whether train.class_weights is "balanced".
func (m *model) balances() bool {
	asked := m.Config.Train.ClassWeights
	return asked != nil && asked.Balanced
}

// weightsFor returns the class weights of a node. It balances its own samples if it knows of no others.
func (m *model) weightsFor(shard learning.Shard) []float64 {
	if m.ClassCounts != nil || !m.balances() {
		return m.weights
	}
	return classWeights(m.Config.Train.ClassWeights, shard.Labels(len(m.Schema().Classes)))
}

// isHeavy reports whether a balanced weight is that of a rare class, which has under half of an even share.
func isHeavy(weight float64) bool { return weight > 2 }

// spreadClasses reorders samples so that those of each class come at even intervals, from a random start. Under
// balanced weights a sample of a rare class takes a long step. Left to chance, such samples come in clumps and
// droughts, which swing the model to and fro, so that its last state says more of the order than of the data.
func spreadClasses(order []int, set learning.Set, classes int, r *rand.Rand) {
	counts := learning.Shard{Set: set, Indices: order}.Labels(classes)
	passed := make([]float64, classes) // how many of a class's intervals lie before its next sample
	for class := range passed {
		passed[class] = r.Float64()
	}
	type placed struct {
		sample int
		at     float64 // from 0 to 1, through the epoch
	}
	places := make([]placed, len(order))
	for i, sample := range order {
		class := set.Label(sample)
		places[i] = placed{sample, passed[class] / float64(counts[class])}
		passed[class]++
	}
	slices.SortStableFunc(places, func(a, b placed) int { return cmp.Compare(a.at, b.at) })
	for i, p := range places {
		order[i] = p.sample
	}
}
