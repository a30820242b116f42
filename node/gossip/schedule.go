package gossip

import (
	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
)

// asynchronous reports whether a config does without the barrier. That matters even to nodes that send nothing:
// with it, the slow ones must reach the round of the fastest before a run can end at its duration.
func asynchronous(c *configs.Config) bool { return !c.Sharing.Synchronous }

// lossy reports whether it is part of a run's design that some messages never reach a neighbour.
func lossy(c *configs.Config) bool { return asynchronous(c) || c.Faults.Drop > 0 || c.Faults.Churn > 0 }

// checkSchedule refuses what cannot work without the barrier, or on the virtual clock.
func checkSchedule(c *configs.Config, top *topology) error {
	if c.Eval.Average && (asynchronous(c) || c.Network.Clock == "virtual") {
		return mode.Blame(c, "eval.average", "eval.average makes all nodes wait for each other at every evaluation, so "+
			`it works with neither sharing.synchronous = false nor network.clock = "virtual"; remove the key`)
	}
	if !asynchronous(c) {
		return nil
	}
	const together = "%s needs all nodes to average in the same round, so it cannot work with " +
		"sharing.synchronous = false; sharing.correction can"
	switch {
	case top.Changes():
		return mode.Blame(c, "sharing.synchronous", "with sharing.synchronous = false, nodes are in different rounds "+
			"and need the same neighbours in all of them, so it cannot run %s", whatChanges(c))
	case c.Sharing.Tracking:
		return mode.Blame(c, "sharing.tracking", together, "sharing.tracking")
	case c.Sharing.OuterMomentum > 0:
		return mode.Blame(c, "sharing.outer_momentum", together, "sharing.outer_momentum")
	}
	return nil
}

// faultNotes warns of what the simulated faults do that the user is unlikely to expect.
func faultNotes(c *configs.Config, chosen chosenGraph) (notes []string) {
	if c.Sharing.Tracking && c.Faults.Drop > 0 {
		notes = append(notes, "each message that faults.drop loses leaves sharing.tracking a lasting bias, "+
			"so it may do worse than plain gossip; sharing.correction recovers")
	}
	if chosen.is("none") && !asynchronous(c) && c.Duration > 0 && c.Faults.Slow > 0 && c.Faults.Slow < 1 {
		notes = append(notes, "the slow nodes go on to the round of the fastest, long after the duration is up; "+
			"set sharing.synchronous = false to end all in time")
	}
	return notes
}

// checkDecodes refuses a strategy that is no sharing.Decoder, for the setting of a key that needs one.
func checkDecodes(c *configs.Config, rule chosenStrategy, key, setting string) error {
	decodes, err := rule.decodes()
	if err != nil || decodes {
		return err
	}
	return mode.Blame(c, key, "%s needs a neighbour's whole model from its messages, and those of the strategy %s "+
		"do not tell it; use full or delta", setting, c.Sharing.Strategy)
}
