package native

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learning"
)

var _ learning.Checker = (*model)(nil)

// CheckTraining implements [learning.Checker].
func (m *model) CheckTraining(shards map[int]learning.Shard) (notes []string, err error) {
	if err := errors.Join(m.checkNorms(), m.checkWeights(), m.checkAugmentation(), m.checkPrivacy()); err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(shards)) {
		if err := m.checkShard(id, shards[id]); err != nil {
			return nil, err
		}
	}
	return slices.Concat(m.weightNotes(len(shards) > 0), m.sizeNotes(shards), m.warmupNotes()), nil
}

// warmupNotes warns of a run that ends within its warm-up. That is not refused, as a short trial of a config may do so.
func (m *model) warmupNotes() []string {
	c := m.Config
	if c.Train.Warmup < c.Rounds {
		return nil
	}
	return []string{fmt.Sprintf("train.warmup = %d counts rounds, and the run has %d, so it never reaches the full rate",
		c.Train.Warmup, c.Rounds)}
}

// sizeNotes warns of the default model on a small table of targets. It learns their noise, and may end far below a line.
func (m *model) sizeNotes(shards map[int]learning.Shard) []string {
	const fewRows = 1000
	// The examples set these keys to their defaults, so only another value shows that the user has chosen.
	usual := configs.Default().Model
	chosen := m.arch.Spec.Name != usual.Name || !slices.Equal(m.arch.Spec.Hidden, usual.Hidden)
	if m.Schema().Target == nil || len(m.Schema().Columns) == 0 || chosen {
		return nil
	}
	rows := 0
	for _, shard := range shards {
		rows += shard.Len()
	}
	if rows == 0 || rows >= min(fewRows, m.arch.Parameters()) {
		return nil
	}
	return []string{fmt.Sprintf(`the model has %s parameters for %d training rows here, and may learn their noise; `+
		`compare it with model.name = "linear"`, humanize.Comma(int64(m.arch.Parameters())), rows)}
}

// lenient reports whether this is a run from before the norms were checked, which must still resume.
func (m *model) lenient() bool {
	rules := m.Config.Data.Rules
	return rules != nil && *rules == 1
}

// checkNorms refuses a model in which a norm would see one value. It turns that into 0, and all input is lost.
func (m *model) checkNorms() error {
	switch {
	case m.lenient():
		return nil
	case m.arch.LoneGroups:
		return blame(m.Config, "model.layers",
			"model.layers has a norm with one value in each of its groups, which it cannot normalise; give it fewer groups")
	case m.arch.NeedsPairs && m.Config.Train.Batch == 1:
		return blame(m.Config, "train.batch", "train.batch = 1 leaves the batch norm of the model %s one value to "+
			"normalise; use a batch of at least 2, or a model without batch norm", m.arch.Spec.Name)
	}
	return nil
}

func (m *model) checkShard(node int, shard learning.Shard) error {
	if !m.arch.NeedsPairs || shard.Len() != 1 || m.lenient() {
		return nil
	}
	return blame(m.Config, "model.name", "node %d has one training sample, which leaves the batch norm of the model %s "+
		"one value to normalise; give every node at least 2, or use a model without batch norm", node, m.arch.Spec.Name)
}

func (m *model) checkWeights() error {
	asked := m.Config.Train.ClassWeights
	classes := m.Schema().Classes
	if !m.listsWeights() || m.Schema().Target != nil {
		return nil
	}
	if len(asked.PerClass) != len(classes) {
		const shown = 20
		return blame(m.Config, "train.class_weights", "train.class_weights has %d weights, but there are %d classes; "+
			`give one for each in their order, which starts %.40q, or use "balanced"`,
			len(asked.PerClass), len(classes), classes[:min(len(classes), shown)])
	}
	for class, count := range m.ClassCounts {
		if count > 0 && asked.PerClass[class] > 0 {
			return nil
		}
	}
	if m.ClassCounts == nil {
		return nil
	}
	return blame(m.Config, "train.class_weights", "train.class_weights is 0 for every class that has training samples")
}

// weightNotes says where class weights do other than the user may expect. local is set if nodes take their own steps.
func (m *model) weightNotes(local bool) (notes []string) {
	if m.Schema().Target != nil {
		return nil
	}
	if m.balances() && m.ClassCounts == nil {
		notes = append(notes, "each node balances the classes of its own rows; with data.agree = true, all go by the totals")
	}
	if m.listsWeights() && local && m.Config.Train.Batch == 1 && !m.clipsSamples() {
		notes = append(notes, "a list in train.class_weights weighs the samples of a batch against each other, "+
			"so it has no effect with train.batch = 1")
	}
	return notes
}
