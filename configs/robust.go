package configs

import (
	"errors"
	"fmt"

	"github.com/starling-learn/starling/internal/system/optional"
)

// Robust is the [robust] table.
type Robust struct {
	Rule      string  `toml:"rule" is:"none|filter|clip|median|trimmed|krum"`
	Liars     int     `toml:"liars" in:"[1,50000]"`
	Tolerance float64 `toml:"tolerance" in:"[1,1e6]"`
}

// usesRobust is for the keys of robust averaging and of simulated liars.
func (c *Config) usesRobust(key string) bool {
	rule := c.Robust.Rule
	if c.Mode == "gossip" && c.Graph.alone() {
		rule = "none" // nothing is received
	}
	switch key {
	case "robust.rule":
		return rule != "none"
	case "robust.liars":
		return among(rule, "clip trimmed krum")
	case "robust.tolerance":
		return rule == "filter"
	case "faults.liars", "faults.attack":
		return len(optional.List(c.Faults.Liars)) > 0
	}
	return true
}

// checkRobust refuses a rule or liars where they cannot work. A note that a rule is ignored could be overlooked.
func (c *Config) checkRobust() error {
	const otherMode = `%s cannot be combined with mode = %q; only "gossip" and "fedavg" have it`
	averages := among(c.Mode, "gossip fedavg")
	switch {
	case len(optional.List(c.Faults.Liars)) > 0 && !averages:
		return c.Blame("faults.liars", fmt.Errorf(otherMode, "faults.liars", c.Mode))
	case c.Robust.Rule == "none":
		return nil
	case !averages:
		return c.Blame("robust.rule", fmt.Errorf(otherMode, "robust.rule", c.Mode))
	case c.Federated.Secure:
		return c.Blame("robust.rule", errors.New(
			"robust.rule must see each client's change, and federated.secure hides them; use one of the two"))
	case c.Privacy.On() && c.Privacy.Unit == "node":
		return c.Blame("robust.rule", errors.New(`robust.rule cannot be combined with privacy.unit = "node", whose `+
			`epsilon holds only for a plain sum; use privacy.unit = "sample"`))
	}
	return nil
}
