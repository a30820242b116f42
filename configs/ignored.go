package configs

import (
	"reflect"
	"slices"
	"strings"
)

// Ignored lists the keys that a file or Set has given a value, and that have no effect, given the others.
// Those of a built-in example are left out, as the user has not written them.
func (c *Config) Ignored() []string {
	var ignored []string
	defaults := Default().keys()
	for i, k := range c.keys() {
		if !c.setByUser(k.name) {
			continue
		}
		// A run's own config.toml lists the dormant keys too, so there only a changed value shows what the user wants.
		if !c.uses(k.name) || c.dormant(k.name) && differs(k.value, defaults[i].value) {
			ignored = append(ignored, k.name)
		}
	}
	return ignored
}

// setByUser is IsSet, except that the keys of a built-in example do not count.
func (c *Config) setByUser(key string) bool {
	byExample := c.example != "" && strings.HasPrefix(c.origins[key], c.example+":")
	return c.IsSet(key) && !byExample
}

// differs takes an empty list for the same as none.
func differs(value, other reflect.Value) bool {
	if value.Kind() == reflect.Slice && value.Len()+other.Len() == 0 {
		return false
	}
	return !reflect.DeepEqual(value.Interface(), other.Interface())
}

// dormant reports whether a key of this mode waits for another to be set before it has an effect.
// Stored runs have such keys among those that a resume compares, so uses cannot leave them out.
func (c *Config) dormant(key string) bool {
	switch key {
	case "faults.straggle_delay", "faults.burst":
		return c.Faults.Straggle == 0
	case "faults.corrupt_noise":
		return c.Faults.Corrupt == 0
	case "federated.error_feedback":
		return c.Federated.Keep == 1
	case "federated.shares":
		return len(c.Federated.Levels) > 0
	case "federated.temperature":
		return c.Federated.Distill == 0
	case "serve.stragglers", "serve.errors":
		return c.Serve.Scheme != "berrut"
	case "serve.parity_model":
		return c.Serve.Scheme != "parity"
	case "data.test_fraction":
		return c.Data.TestPath != ""
	case "train.lr_steps", "train.lr_decay":
		return len(c.Train.LRSteps) == 0 || slices.Min(c.Train.LRSteps) >= c.Rounds
	}
	return false
}
