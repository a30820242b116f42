package learning

import (
	"github.com/starling-learn/starling/internal/numeric/accountant"
	"github.com/starling-learn/starling/internal/numeric/noise"
)

// Guard holds the secret and the budget of a node that adds noise for differential privacy. Only that node may use it.
type Guard interface {
	// Noise returns the deviation to add, in units of privacy.clip.
	Noise() float64
	// Random returns the node's secret stream for a purpose in a round. It is the same after a resume.
	Random(purpose string, round int) *noise.Stream
	// Spend comes before a round's noise is used, with all that the result depends on apart from the node's samples.
	// It reports false if the node must leave the round out. The budget may be used up, or the round may have been
	// done before from other inputs: the difference of the two results would then be free of noise.
	Spend(round int, inputs ...[]byte) (allowed bool, err error)
}

// SamplePrivate is a model whose learners train by DP-SGD if privacy.unit is "sample".
type SamplePrivate interface {
	Model
	// PrivateSteps returns those of one round, for a node with so many samples.
	PrivateSteps(samples int) accountant.Steps
	// Protect gives a node's learner its guard, before any learner trains. One without a guard refuses to train.
	Protect(node int, g Guard)
}
