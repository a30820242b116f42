package experiment

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// loadedData is this machine's data.
type loadedData struct {
	schema  datasets.Schema
	name    string // of the named set; empty for own data
	summary string
	notes   []string
	bytes   int64

	shared *datasets.Dataset // nil if every node has its own files
	test   node.Shard        // the common test set, if there is one
	// By node id. With per-node files, only this machine's nodes have entries.
	train, ownTest []node.Shard
}

// testFor returns what a node's own model is tested on.
func (d *loadedData) testFor(id int) node.Shard {
	if d.test.Set != nil {
		return d.test
	}
	return d.ownTest[id]
}

// loadShared loads a data set that every machine has. A saved model's schema may be given.
func (p *plan) loadShared(schema *datasets.Schema) error {
	o := fromconfig.Data(p.config)
	for _, path := range [][2]string{{"data.path", o.Path}, {"data.test_path", o.TestPath}} {
		switch key := path[0]; {
		case !fromconfig.PerNode(path[1]):
		case strings.HasPrefix(p.config.Mode, "coded"):
			return p.blame(key, "%s has {node}, but in %s every machine needs the same data; name one file, or use gossip or fedavg for private files", key, p.config.Mode)
		default:
			return p.blame(key, `%s has {node}, which needs data.partition = "local"`, key)
		}
	}
	o.Schema = schema
	set, err := datasets.Load(o)
	if err != nil {
		return err
	}
	p.data = &loadedData{
		schema: set.Schema, notes: set.Notes, bytes: set.Train.Bytes() + set.Test.Bytes(), shared: set, test: p.testShard(set.Test),
		summary: fmt.Sprintf("%s: %d training and %d test samples", set.Source, set.Train.Len(), set.Test.Len()),
	}
	if o.Path == "" {
		p.data.name = o.Name
	}
	p.facts["the data's fingerprint"] = set.Fingerprint()[:fingerprintLength]
	return nil
}

// testShard picks the fixed subset that eval.samples asks for.
func (p *plan) testShard(set *datasets.Set) node.Shard {
	indices := flat.Indices(set.Len())
	if n := p.config.Eval.Samples; n > 0 && n < set.Len() {
		indices = slices.Sorted(slices.Values(rng.New(*p.config.Data.Seed, "test subset").Perm(set.Len())[:n]))
	}
	return node.Shard{Set: set, Indices: indices}
}

// loadShards loads the data and gives each node its part.
func (p *plan) loadShards() error {
	d := p.config.Data
	if d.Partition == "local" {
		return p.loadLocal()
	}
	if err := p.loadShared(nil); err != nil {
		return err
	}
	set := p.data.shared.Train
	parts, err := set.Partition(datasets.PartitionOptions{
		Kind: d.Partition, Nodes: p.nodes, Shards: d.Shards, Alpha: d.Alpha, MinSize: p.config.Train.Batch, Seed: *d.Seed,
	})
	p.data.ownTest = make([]node.Shard, p.nodes)
	for _, indices := range parts {
		p.data.train = append(p.data.train, node.Shard{Set: set, Indices: indices})
	}
	return p.config.Blame("data.partition", err)
}
