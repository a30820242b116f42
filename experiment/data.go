package experiment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// loadData loads what a mode needs on this machine. A saved model's schema may be given, and must be for mode.NoData.
func loadData(
	c *configs.Config, need mode.DataNeed, where placement, schema *datasets.Schema,
) (*learning.Data, about, error) {
	if err := checkTargetKeys(c); err != nil {
		return nil, about{}, err
	}
	switch {
	case need == mode.NoData:
		return &learning.Data{Schema: *schema}, about{facts: map[string]string{}}, nil
	case need == mode.Partitioned && c.Data.Partition == "local":
		return loadLocal(c, where)
	}
	if err := refusePerNode(c, need); err != nil {
		return nil, about{}, err
	}
	data, info, err := loadCommon(c, schema)
	if err == nil && need == mode.Partitioned {
		data.Train, err = partition(c, data.Common, where.nodes)
	}
	return data, info, err
}

func checkTargetKeys(c *configs.Config) error {
	d := c.Data
	if d.Task != "regression" || (d.TargetMean == nil) == (d.TargetStd == nil) {
		return nil
	}
	key := "data.target_mean"
	if d.TargetMean == nil {
		key = "data.target_std"
	}
	return mode.Blame(c, key, "data.target_mean and data.target_std go together; set both, or neither")
}

func refusePerNode(c *configs.Config, need mode.DataNeed) error {
	key := "data.path"
	switch {
	case fromconfig.PerNode(c.Data.Path):
	case fromconfig.PerNode(c.Data.TestPath):
		key = "data.test_path"
	default:
		return nil
	}
	mark := fromconfig.NodeMark
	if !strings.Contains(c.Data.Path+c.Data.TestPath, mark) {
		mark = fromconfig.SiteMark
	}
	if need == mode.Whole {
		return mode.Blame(c, key, "%s has %s, but in %s every machine needs the same data; "+
			"name one file, or use gossip or fedavg for private files", key, mark, c.Mode)
	}
	return mode.Blame(c, key, `%s has %s, which needs data.partition = "local"`, key, mark)
}

// loadCommon loads a data set that every machine has.
func loadCommon(c *configs.Config, schema *datasets.Schema) (*learning.Data, about, error) {
	o := fromconfig.Data(c)
	o.Schema = schema
	set, err := datasets.Load(o)
	if err != nil {
		return nil, about{}, err
	}
	validation := validationOf(set)
	info := about{
		summary: fmt.Sprintf("%s: %s%s", set.Source,
			countSamples(set.Train.Len(), validation.Len(), set.Test.Len()), describeSchema(set.Schema)),
		notes: set.Notes, bytes: set.Train.Bytes() + validation.Bytes() + set.Test.Bytes(),
		facts: map[string]string{"the data's fingerprint": set.Fingerprint()[:mode.FingerprintLength]},
	}
	if o.Path == "" {
		info.name = o.Name
	}
	return &learning.Data{
		Schema: set.Schema, Common: set.Train, Test: testShard(c, set.Test), Validation: validationShard(c, validation),
		ClassCounts: learning.Whole(set.Train).Labels(len(set.Schema.Classes)),
	}, info, nil
}

// validationOf returns the validation samples, which may be none.
func validationOf(set *datasets.Dataset) *datasets.Set {
	return cmp.Or(set.Validation, new(datasets.Set))
}

func countSamples(training, validation, test int) string {
	if validation == 0 {
		return fmt.Sprintf("%d training and %d test samples", training, test)
	}
	return fmt.Sprintf("%d training, %d validation and %d test samples", training, validation, test)
}

func testShard(c *configs.Config, set *datasets.Set) learning.Shard {
	return scoredSubset(c, set, "test subset")
}

func validationShard(c *configs.Config, set *datasets.Set) learning.Shard {
	return scoredSubset(c, set, "validation subset")
}

// scoredSubset picks the fixed subset that eval.samples asks for.
func scoredSubset(c *configs.Config, set *datasets.Set, purpose string) learning.Shard {
	n := c.Eval.Samples
	if n == 0 || n >= set.Len() {
		return learning.Whole(set)
	}
	indices := rng.New(*c.Data.Seed, purpose).Perm(set.Len())[:n]
	slices.Sort(indices)
	return learning.Shard{Set: set, Indices: indices}
}

// partition gives each node its part of a set.
func partition(c *configs.Config, set *datasets.Set, nodes int) (map[int]learning.Shard, error) {
	parts, err := set.Partition(fromconfig.Partition(c, nodes))
	if err != nil && c.Data.Validation > 0 {
		err = fmt.Errorf("%w (after data.validation = %v has taken its share)", err, c.Data.Validation)
	}
	shards := map[int]learning.Shard{}
	for id, indices := range parts {
		shards[id] = learning.Shard{Set: set, Indices: indices}
	}
	return shards, c.Blame("data.partition", err)
}
