package learning

import (
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// Set is labelled samples.
type Set interface {
	// Fill writes sample i to dst, scaled and channels-last.
	Fill(dst []float32, i int)
	Label(i int) int
	// Target returns the scaled number to predict. It is only for regression.
	Target(i int) float32
}

// Shard is some samples of a set. It implements node.Samples. The zero Shard is empty.
type Shard struct {
	Set     Set
	Indices []int
}

// Whole returns all of a set.
func Whole(set *datasets.Set) Shard { return Shard{Set: set, Indices: flat.Indices(set.Len())} }

// Len returns the number of samples.
func (s Shard) Len() int { return len(s.Indices) }

// Fill writes the shard's sample i to dst.
func (s Shard) Fill(dst []float32, i int) { s.Set.Fill(dst, s.Indices[i]) }

// Label returns the class of the shard's sample i.
func (s Shard) Label(i int) int { return s.Set.Label(s.Indices[i]) }

// Target returns the scaled number to predict for the shard's sample i.
func (s Shard) Target(i int) float32 { return s.Set.Target(s.Indices[i]) }

// Labels counts the samples by class. It returns nil for regression, which has no classes.
func (s Shard) Labels(classes int) []int {
	if classes == 0 {
		return nil
	}
	counts := make([]int, classes)
	for i := range s.Indices {
		counts[s.Label(i)]++
	}
	return counts
}

// Data is a machine's data.
type Data struct {
	Schema datasets.Schema
	// Common is the training set that every machine has. It is nil if every node has its own files.
	Common *datasets.Set
	// Test is the test set that every machine has, if there is one.
	Test Shard
	// Train and OwnTest are by node id. With a file for each node, only this machine's nodes have entries.
	Train, OwnTest map[int]Shard
	// Validation is what data.validation takes of the common training set. With a file for each node,
	// OwnValidation has that by node id instead, even if the test set is common.
	Validation    Shard
	OwnValidation map[int]Shard
	// ClassCounts has the training samples of all nodes by class. It is nil if they are not known, as with
	// a file for each node unless the sites have exchanged their totals.
	ClassCounts []int
}

// Peer returns the assignment of a node that has a model of its own, and so needs a test set.
func (d *Data) Peer(id int) Assignment {
	a := Assignment{Node: id, Train: d.Train[id], Test: d.Test, Validation: d.Validation}
	if d.Test.Len() == 0 {
		a.Test = d.OwnTest[id]
		a.OwnTest = true
	}
	if d.Validation.Len() == 0 {
		a.Validation = d.OwnValidation[id]
		a.OwnValidation = true
	}
	return a
}

// Client returns the assignment of a node that trains a coordinator's model. It tests only on samples that it alone has.
func (d *Data) Client(id int) Assignment {
	return Assignment{
		Node: id, Train: d.Train[id], Test: d.OwnTest[id], OwnTest: true,
		Validation: d.OwnValidation[id], OwnValidation: true, Fresh: true,
	}
}

// Coordinator returns the assignment of a node that only evaluates.
func (d *Data) Coordinator(id int) Assignment {
	return Assignment{Node: id, Test: d.Test, Validation: d.Validation, Fresh: true}
}
