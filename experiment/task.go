package experiment

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/models"
	"github.com/starling-learn/starling/node"
)

// task is this machine's model and data, with what is to be said about them.
type task struct {
	learning.Task
	about
	// details are lines for `starling check`, each with its heading.
	details [][2]string
	// release, if set, ends the processes that hold the learners.
	release func()
}

func (t task) close() {
	if t.release != nil {
		t.release()
	}
}

// about describes the data.
type about struct {
	name    string // of the named set; empty for the user's files
	summary string // empty if none was loaded
	notes   []string
	bytes   int64
	facts   map[string]string
	rows    map[int]privateRows // by node id; nil unless the nodes have files of their own
}

// initFact stands for the file in model.init, whose path may differ.
const initFact = "the content of model.init"

func fingerprint(x []float32) string { return flat.Digest(x)[:mode.FingerprintLength] }

func loadTask(
	ctx context.Context, c *configs.Config, outline mode.Outline, where placement, learners map[string]node.Factory,
) (t task, err error) {
	if c.Python.Learner != "" {
		t, err = pythonTask(ctx, c, outline, where)
	} else if factory, own := learners[c.Model.Name]; own {
		t, err = customTask(c, outline, where, factory)
	} else {
		t, err = nativeTask(c, outline, where)
	}
	if err != nil {
		return t, hintAtLearner(err, c.Model.Name, learners)
	}
	t.facts[initFact] = "none"
	if c.Model.Init != "" {
		t.facts[initFact] = fingerprint(t.Model.Initial())
	}
	return t, nil
}

// hintAtLearner adds to an error the user's learner that model.name may have been meant for.
func hintAtLearner(err error, name string, learners map[string]node.Factory) error {
	if len(learners) == 0 {
		return err
	}
	if nearest, distance := suggest.Nearest(name, slices.Sorted(maps.Keys(learners))); distance > 0 && distance <= 2 {
		return fmt.Errorf("%w; or did you mean this program's learner %q?", err, nearest)
	}
	return err
}

func nativeTask(c *configs.Config, outline mode.Outline, where placement) (task, error) {
	// A file of ours says itself what model it holds, and how to prepare data for it.
	var schema *datasets.Schema
	if outline.Saved && c.Model.Init != "" {
		file, err := modelfile.ReadAbout(c.Model.Init)
		if err == nil {
			schema = &file.Schema
		} else if !errors.Is(err, modelfile.ErrForeign) || outline.Data == mode.NoData {
			return task{}, err
		}
	}
	data, info, err := loadData(c, outline.Data, where, schema)
	if err != nil {
		return task{}, err
	}
	if schema == nil {
		notes, err := checkInit(c, data.Schema, where)
		if err != nil {
			return task{}, err
		}
		info.notes = append(info.notes, notes...)
	}
	model, err := models.Native(learning.Request{
		Config: c, Schema: data.Schema, DataName: info.name, Saved: schema != nil, Scale: outline.Scale,
		ClassCounts: data.ClassCounts,
	})
	if err != nil {
		return task{}, err
	}
	if !outline.Saved { // serving does not go by [train]
		notes, err := model.(learning.Checker).CheckTraining(data.Train)
		if err != nil {
			return task{}, err
		}
		info.notes = append(info.notes, notes...)
	}
	return task{Task: learning.Task{Model: model, Data: data}, about: info}, nil
}

// customTask makes the user's learners. The data is loaded only if one of them asks for it.
func customTask(c *configs.Config, outline mode.Outline, where placement, factory node.Factory) (task, error) {
	name := c.Model.Name
	if outline.Native != "" {
		return task{}, mode.Blame(c, "mode", "%s needs %s, which only the built-in models give; "+
			"the learner %s can run under gossip and fedavg", c.Mode, outline.Native, name)
	}
	t := task{about: about{facts: map[string]string{}}}
	load := t.loadOnDemand(c, outline, where)
	learners := map[int]node.Learner{}
	for _, id := range where.local {
		asked := false
		setup := node.Setup{Node: id, Nodes: where.nodes, Config: c, Data: func() (node.Data, error) {
			asked = true
			data, err := load()
			if err != nil {
				return node.Data{}, err
			}
			a := assignment(data, id, where)
			return node.Data{Schema: data.Schema, Train: a.Train, Test: a.Test}, nil
		}}
		learner, err := factory(setup)
		if err != nil {
			return task{}, fmt.Errorf("making the learner of %s: %w", where.name(id), err)
		}
		if id < where.nodes && learner.Samples() < 1 {
			return task{}, fmt.Errorf("the learner of %s has no samples to train on", where.name(id))
		}
		if err := checkScoring(c, learner, id < where.nodes && !asked); err != nil {
			return task{}, err
		}
		learners[id] = learner
	}
	model, err := learning.Custom(name, learners, c.Model.Init)
	if err != nil {
		return task{}, err
	}
	if scoringKeys(c) != nil {
		data, err := load()
		if err != nil {
			return task{}, err
		}
		model = learning.WithParts(model, func(id int) learning.Assignment { return assignment(data, id, where) })
	}
	// The config does not say what this model is, so machines and resumes compare the model itself.
	layout := sha256.Sum256(fmt.Append(nil, model.Layout().Tensors))
	t.facts["the learner's tensors"] = fmt.Sprintf("%x", layout)[:mode.FingerprintLength]
	t.facts["the learner's initial vector"] = fingerprint(model.Initial())
	t.Task = learning.Task{Model: model, Data: &learning.Data{}}
	return t, nil
}

// loadOnDemand returns a function that loads the data at its first call, and then describes it in the task.
func (t *task) loadOnDemand(c *configs.Config, outline mode.Outline, where placement) func() (*learning.Data, error) {
	return sync.OnceValues(func() (*learning.Data, error) {
		data, info, err := loadData(c, outline.Data, where, nil)
		if err != nil {
			return nil, err
		}
		notes, err := checkInit(c, data.Schema, where)
		t.about = info
		t.notes = append(t.notes, notes...)
		return data, err
	})
}

// A user's learner reaches a regression's targets by asserting that its samples are node.Targets.
var _ node.Targets = learning.Shard{}

func assignment(data *learning.Data, id int, where placement) learning.Assignment {
	switch {
	case id >= where.nodes:
		return data.Coordinator(id)
	case where.led():
		return data.Client(id)
	}
	return data.Peer(id)
}
