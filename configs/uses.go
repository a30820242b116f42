package configs

import (
	"slices"
	"strings"
)

// uses reports whether a key has any effect, given the others. A key that has none is neither saved nor compared.
//
// The rules name the keys that are idle, and never those that are used. So a key that is
// added to a table counts wherever that table is read, until someone says otherwise here.
func (c *Config) uses(key string) bool {
	table, name, _ := strings.Cut(key, ".")
	if c.Python.Learner == "" && table == "python" || c.Python.Learner != "" && !c.usesPython(key) {
		return false
	}
	if !c.usesPrivacy(key) || !c.usesRobust(key) {
		return false
	}
	gossip := c.Mode == "gossip"
	serving := c.Mode == "coded-serve"
	switch table {
	case "rounds", "duration":
		return !serving
	case "eval":
		return gossip || !serving && !among(name, "average train")
	case "data":
		return c.usesData(name)
	case "model":
		return c.usesModel(name)
	case "train":
		return !serving && c.usesTrain(name)
	case "graph":
		return gossip && c.usesGraph(name)
	case "sharing":
		return gossip && c.usesSharing(name) && (!c.Graph.alone() || worksAlone(name))
	case "federated":
		return among(c.Mode, "fedavg scalefl") && c.usesFederated(name)
	case "coded":
		return c.Mode == "coded-train"
	case "serve":
		return serving
	case "cluster":
		return c.usesCluster(name)
	}
	switch key {
	case "faults.straggle", "faults.straggle_delay", "faults.burst":
		return !gossip
	case "faults.corrupt", "faults.corrupt_noise":
		return serving
	case "faults.slowdown":
		return c.Faults.Slow > 0
	case "faults.away":
		return c.Faults.Churn > 0
	case "network.round_time":
		return c.Network.Clock == "virtual"
	case "network.links", "network.regions", "network.ping_file":
		return c.Network.usesLinks(name)
	case "log.shared", "log.scores":
		return gossip
	case "log.checkpoint_every":
		return !serving
	}
	return true
}

func among(name, list string) bool { return slices.Contains(strings.Fields(list), name) }
