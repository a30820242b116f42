package learning

import "context"

// Part names samples of a node other than its test set.
type Part string

// The parts.
const (
	// ValidationPart is what data.validation holds out of training.
	ValidationPart Part = "validation"
	// ShardPart is all that the node trains on.
	ShardPart Part = "shard"
)

// PartScorer is a learner that can score a vector on more than its test set.
type PartScorer interface {
	// Has reports whether the node has such samples.
	Has(part Part) bool
	// EvaluatePart scores x after a round, on a part that the node has. The metrics include the loss.
	// It changes neither x, nor what Train will do, nor what Details and Tally return.
	EvaluatePart(ctx context.Context, round int, part Part, x []float32) (Outcome, error)
}

// Samples returns one of the assignment's parts, and whether no other node has those samples.
func (a Assignment) Samples(part Part) (samples Shard, own bool) {
	if part == ValidationPart {
		return a.Validation, a.OwnValidation
	}
	return a.Train, true
}
