// Package fromconfig turns tables of a config into the options of the packages that use them.
package fromconfig

import (
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
)

// Data returns how to load the data that a config names.
func Data(c *configs.Config) datasets.Options {
	d := c.Data
	o := datasets.Options{
		Name: d.Name, Path: d.Path, TestPath: d.TestPath, TestFraction: d.TestFraction, Seed: c.Seed,
		Mean: d.Mean, Std: d.Std, Classes: d.Classes,
		Label: d.Label, User: d.User, Ignore: d.Ignore, Categorical: d.Categorical,
		Missing: d.Missing, Decimal: d.Decimal, Encoding: d.Encoding, Sheet: d.Sheet,
		Regression: d.Task == "regression", Relabel: d.Relabel, Resize: d.Resize, Layout: d.Layout,
		AtSite: PerNode(d.Path),
	}
	if d.Rules != nil {
		o.Rules = *d.Rules
	}
	if c.Nodes != nil && slices.Contains(c.Settings(), configs.Setting{Key: "data.partition", Value: `"natural"`}) {
		o.MinUsers = *c.Nodes
	}
	if d.TargetMean != nil && d.TargetStd != nil {
		o.Target = &datasets.Target{Mean: *d.TargetMean, Std: *d.TargetStd}
	}
	if d.Seed != nil {
		o.Seed = *d.Seed
	}
	return o
}

// Partition returns how to divide a training set among nodes. The config must be resolved.
func Partition(c *configs.Config, nodes int) datasets.PartitionOptions {
	d := c.Data
	return datasets.PartitionOptions{
		Kind: d.Partition, Nodes: nodes, Shards: d.Shards, Alpha: d.Alpha, MinSize: c.Train.Batch, Seed: *d.Seed,
	}
}

// Peer is python.learner in a run that a script drives, through starling.Peer. Each machine then has one node.
const Peer = "peer"

const nodeMark = "{node}"

// PerNode reports whether a path stands for one file for each node.
func PerNode(path string) bool { return strings.Contains(path, nodeMark) }

// ForNode returns the options with the paths of one node's files.
func ForNode(o datasets.Options, id string) datasets.Options {
	o.Path, o.TestPath = strings.ReplaceAll(o.Path, nodeMark, id), strings.ReplaceAll(o.TestPath, nodeMark, id)
	return o
}
