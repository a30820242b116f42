// Package tally holds the counts and sums of an evaluation, and derives metrics from them.
//
// The tallies of different samples add up to that of all of them, which metrics do not: the mean of two sites' r² or
// AUC is not that of their rows together. So sites pool tallies, and none has to show the result of a single sample.
package tally

import (
	"errors"
	"fmt"
)

const (
	// MaxSquared is the most classes for which a tally has the parts that grow faster than the classes do.
	MaxSquared = 100
	// maxCount is above any test set that fits in memory, and low enough that no sum over a run's nodes overflows.
	maxCount = 1 << 40
)

// Tally has either Classes or Errors.
type Tally struct {
	// Own is set if no other node tests on these samples. Only such tallies may be pooled into metrics.
	Own     bool     `json:"own,omitempty"`
	Classes *Classes `json:"classes,omitempty"`
	Errors  *Errors  `json:"errors,omitempty"`
}

// Samples returns how many were counted.
func (t *Tally) Samples() int {
	if t.Classes != nil {
		return t.Classes.Samples()
	}
	return t.Errors.Samples
}

// Sum adds up some tallies of one task, of which there must be at least one. It changes none of them.
func Sum(parts []*Tally) *Tally {
	sum := &Tally{Own: true}
	var classes []*Classes
	var errs Errors
	for _, part := range parts {
		sum.Own = sum.Own && part.Own
		if part.Classes != nil {
			classes = append(classes, part.Classes)
		} else {
			errs.merge(part.Errors)
		}
	}
	if classes != nil {
		sum.Classes = sumClasses(classes)
	} else {
		sum.Errors = &errs
	}
	return sum
}

// Check refuses a tally that no evaluation of a task with so many classes could give. Regression has none.
// A tally from another process must pass it before any other use.
func (t *Tally) Check(classes int) error {
	var err error
	switch {
	case classes > 0 && t.Classes != nil && t.Errors == nil:
		err = t.Classes.check(classes)
	case classes == 0 && t.Errors != nil && t.Classes == nil:
		err = t.Errors.check()
	default:
		err = errors.New("they are of another task")
	}
	if err != nil {
		return fmt.Errorf("its counts cannot be right: %w", err)
	}
	return nil
}

// MaxJSON returns the most bytes that the tally of a task with so many classes takes as JSON.
func MaxJSON(classes int) int {
	const (
		fixed    = 512 // the names, and a regression's sums
		perCount = 14  // 13 digits and a comma
		perBin   = 9 + 2*perCount
	)
	size := fixed + 3*classes*perCount
	if classes <= MaxSquared {
		size += classes*(classes+1)*perCount + Rankings(classes)*(2*lastBin+2)*perBin
	}
	return size
}
