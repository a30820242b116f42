package role

import (
	"maps"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// Disclosure is what a node tells others about its samples, apart from models and their weight in an average.
// No part of it is the value of one sample.
type Disclosure struct {
	// Latest has the latest value of each metric, by name.
	Latest map[string]float64
	// Outcome is what one round of training or one evaluation has measured.
	Outcome learning.Outcome
	// Labels counts the training samples by class.
	Labels []int
}

// Disclose returns as much as may leave the node. It is the one gate for losses, scores and counts,
// whether they go to or from a coordinator, into the cluster's progress, or into the report at the end.
func (n *Node) Disclose(d Disclosure) Disclosure {
	if !n.CommonData {
		d.Labels = nil
	}
	if n.Private {
		return n.ofCommonSamples(d)
	}
	return d
}

// ofCommonSamples keeps the scores on samples that every machine has and no node trains on.
// They follow from the model alone, and so are covered by its ε.
func (n *Node) ofCommonSamples(d Disclosure) Disclosure {
	if n.OwnTest {
		return Disclosure{}
	}
	private := func(name string) bool {
		validates := strings.Contains(name, learning.ValidationPrefix) // the mean model's have a prefix before it
		return strings.HasPrefix(name, learning.TrainPrefix) || name == learning.ShardLoss || validates && !n.CommonData
	}
	told := Disclosure{Latest: maps.Clone(d.Latest), Outcome: d.Outcome}
	maps.DeleteFunc(told.Latest, func(name string, _ float64) bool { return private(name) })
	told.Outcome.Score = slices.DeleteFunc(slices.Clone(d.Outcome.Score), func(m node.Metric) bool { return private(m.Name) })
	if !n.CommonData {
		told.Outcome.Validation = nil
	}
	return told
}

// Report is what the machine that writes the whole run's summary learns of a node.
type Report struct {
	runlog.NodeSummary
	// Outcome is the latest evaluation, for that machine to pool.
	Outcome learning.Outcome `json:"outcome,omitzero"`
}

// Report returns the node's summary as another machine may see it. The outcome goes along only if it is to be pooled.
func (n *Node) Report(s runlog.NodeSummary, pooled bool) Report {
	own := Disclosure{Latest: s.Metrics, Labels: s.Labels}
	if pooled {
		own.Outcome = n.outcome
	}
	told := n.Disclose(own)
	s.Labels = told.Labels
	s.Metrics = told.Latest
	if n.Private && n.OwnTest {
		s.TestSamples = 0
	}
	// The totals repeat the metrics, so they are made again from what has passed the gate.
	var line runlog.Metrics
	learning.ScoreOf(told.Latest, 1).AddTo(&line)
	s.Accuracy = line.Accuracy
	s.Loss = line.Loss
	s.TrainLoss = line.TrainLoss
	s.Totals.Metrics = nil
	s.Score(line)
	return Report{NodeSummary: s, Outcome: told.Outcome}
}
