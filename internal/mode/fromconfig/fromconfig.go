// Package fromconfig turns tables of a config into the options of the packages that use them.
package fromconfig

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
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
		Images: d.Images, AtSite: PerNode(d.Path),
	}
	if c.Mode != "coded-serve" { // which scores only answers
		o.Validation = d.Validation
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
		Kind: d.Partition, Nodes: nodes, Shards: d.Shards, Alpha: d.Alpha, Balance: d.Balance,
		MinSize: c.Train.Batch, Seed: *d.Seed,
	}
}

// Robust returns the robust rule, or nil if there is none.
func Robust(c *configs.Config) *aggregate.Robust {
	if c.Robust.Rule == "none" {
		return nil
	}
	return &aggregate.Robust{Name: c.Robust.Rule, Liars: c.Robust.Liars, Tolerance: c.Robust.Tolerance}
}

// Peer is python.learner in a run that a script drives, through starling.Peer. Each machine then has one node.
const Peer = "peer"

// In a path, these stand for a node's id and for the name of its site.
const (
	NodeMark = "{node}"
	SiteMark = "{site}"
)

// PerNode reports whether a path stands for one file for each node.
func PerNode(path string) bool {
	return strings.Contains(path, NodeMark) || strings.Contains(path, SiteMark)
}

// ForNode returns the options with the paths of one node's files.
func ForNode(c *configs.Config, o datasets.Options, id string) datasets.Options {
	marks := strings.NewReplacer(NodeMark, id, SiteMark, siteOf(c, id))
	o.Path = marks.Replace(o.Path)
	o.TestPath = marks.Replace(o.TestPath)
	o.Images = marks.Replace(o.Images)
	return o
}

// siteOf returns the name of a node's site. It leaves the mark if there is none.
func siteOf(c *configs.Config, node string) string {
	id, err := strconv.Atoi(node)
	if err != nil || len(c.Cluster.Sites) == 0 {
		return SiteMark
	}
	for machine, share := range Shares(c) {
		if id -= share; id < 0 {
			return strings.TrimSpace(c.Cluster.Sites[machine].Name)
		}
	}
	return SiteMark
}

// Machines returns how many a config lists, as machines or as sites. It is 0 without a cluster.
func Machines(c *configs.Config) int { return max(len(c.Cluster.Machines), len(c.Cluster.Sites)) }

// Shares returns how many nodes each machine has. It is empty if the config leaves them to be spread evenly.
func Shares(c *configs.Config) (shares []int) {
	if len(c.Cluster.Sites) == 0 {
		return c.Cluster.NodesPerMachine
	}
	for _, site := range c.Cluster.Sites {
		shares = append(shares, *cmp.Or(site.Nodes, new(1)))
	}
	return shares
}
