package experiment

import (
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/node"
)

// scoringKeys lists the keys in force that have a model scored on other samples than the test set.
func scoringKeys(c *configs.Config) (keys []string) {
	if c.Data.Validation > 0 {
		keys = append(keys, "data.validation")
	}
	if slices.Contains(c.Settings(), configs.Setting{Key: "eval.train", Value: "true"}) {
		keys = append(keys, "eval.train")
	}
	return keys
}

// checkScoring refuses a user's learner in Go that cannot give the scores which the config asks for.
// needsData is set if it trains, and has not asked for the config's data.
func checkScoring(c *configs.Config, learner node.Learner, needsData bool) error {
	keys := scoringKeys(c)
	if keys == nil {
		return nil
	}
	if needsData {
		return mode.Blame(c, keys[0], "%s scores samples of the data that the config names, and the learner %s "+
			"has not called Setup.Data; remove the key, and have Evaluate return that score under a name of its own",
			keys[0], c.Model.Name)
	}
	if _, able := learner.(node.SampleEvaluator); !able {
		return mode.Blame(c, keys[0], "%s needs the method EvaluateOn of node.SampleEvaluator, and the learner %s "+
			"lacks it; add the method, or remove the key", keys[0], c.Model.Name)
	}
	return nil
}
