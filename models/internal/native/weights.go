package native

import (
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learning"
)

// classWeights returns a weight for each class, or nil if all count alike. counts has the training samples by class,
// and is nil if they are not known.
//
// Given the counts, the samples' mean weight is 1. A step that divides by its batch's weights is the same for any
// common factor, and this one makes gradient coding's steps, which divide by the batch's size, as large on average.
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

// weightsFor returns the class weights of a node. It balances its own samples if it knows of no others.
func (m *model) weightsFor(shard learning.Shard) []float64 {
	asked := m.Config.Train.ClassWeights
	if m.ClassCounts != nil || asked == nil || !asked.Balanced {
		return m.weights
	}
	return classWeights(asked, shard.Labels(len(m.Schema().Classes)))
}
