package experiment

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/python"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/system/optional"
)

// pythonTask makes the learners of the [python] table. The data is loaded only if one of them asks for it.
func pythonTask(ctx context.Context, c *configs.Config, outline mode.Outline, where placement) (task, error) {
	if outline.Native != "" && !outline.Scale {
		return task{}, mode.Blame(c, "mode", "%s needs %s, which only the built-in models give; "+
			"a Python learner can run under gossip, fedavg and scalefl", c.Mode, outline.Native)
	}
	// A note would not do: the run would go on to the very result that the weights were set to avoid.
	if w := c.Train.ClassWeights; w != nil && (w.Balanced || len(w.PerClass) > 0) {
		return task{}, mode.Blame(c, "train.class_weights", "train.class_weights is for the built-in models, and a Python "+
			"learner has a loss of its own; remove the key, and give that loss the weights, as in CrossEntropyLoss(weight=...)")
	}
	t := task{about: about{facts: map[string]string{}}}
	hub := func(id int) bool { return id >= where.nodes }
	site := ""
	if len(where.roster) > 0 {
		site = where.roster[where.machine].Name
	}
	team, err := python.Start(ctx, python.Request{
		Config: c, Site: site, Nodes: where.nodes, Local: slices.DeleteFunc(slices.Clone(where.local), hub),
		Led: where.led(), Levels: outline.Levels, Name: where.name, Data: t.loadOnDemand(c, outline, where),
		Scoring: scoringKeys(c),
	})
	if err != nil {
		return task{}, err
	}
	// The coordinator has no test set, so under one it is the clients that evaluate.
	t.Task = learning.Task{Model: team.Model, Data: &learning.Data{}}
	t.release = team.Close
	t.details = team.Details
	t.notes = slices.Concat(t.notes, team.Notes, unsizedNotes(c, team.Model, where))
	maps.Copy(t.facts, team.Facts)
	return t, nil
}

// unsizedNotes warns of a learner whose size gossip is to go by, and which has not stated one, and so counts as 1.
func unsizedNotes(c *configs.Config, model learning.Model, where placement) []string {
	if where.led() || c.Sharing.Weighting != "samples" {
		return nil
	}
	for _, id := range where.local {
		if model.NewLearner(learning.Assignment{Node: id}).Samples() == 1 {
			return []string{fmt.Sprintf(`node %d counts as one sample under sharing.weighting = "samples"; `+
				"set `samples` on the learner or the Peer, as gossip does not go by those that a round reports", id)}
		}
	}
	return nil
}

// rateKey says what to lower if a model diverges.
func rateKey(c *configs.Config) string {
	keys := "train.lr"
	if c.Python.Learner != "" {
		keys = "learning rate"
	}
	// These feed averaging back into the model, which on some graphs is unstable at any rate.
	if c.Mode == "gossip" && c.Sharing.Correction > 0 {
		keys += " or sharing.correction"
	}
	if c.Mode == "gossip" && c.Sharing.OuterMomentum > 0 {
		keys += " or sharing.outer_momentum"
	}
	if len(optional.List(c.Faults.Liars)) > 0 {
		keys += " or fewer faults.liars"
	}
	return keys
}
