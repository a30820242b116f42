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
	gossip := c.Mode == "gossip"
	serving := c.Mode == "coded-serve"
	switch table {
	case "rounds", "eval":
		return !serving
	case "data":
		return c.usesData(name)
	case "model":
		return c.usesModel(name)
	case "train":
		return !serving && c.usesTrain(name)
	case "graph":
		return gossip && c.usesGraph(name)
	case "sharing":
		return gossip && c.usesSharing(name)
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
	case "log.shared", "log.scores":
		return gossip
	case "log.checkpoint_every":
		return !serving
	}
	return true
}

func among(name, list string) bool { return slices.Contains(strings.Fields(list), name) }

func (c *Config) classifies() bool { return c.Data.Task != "regression" }

func (c *Config) usesData(name string) bool {
	partitioned := !among(c.Mode, "coded-train coded-serve")
	switch name {
	case "test_fraction", "label", "user", "ignore", "categorical", "missing", "decimal", "encoding", "sheet", "layout":
		return c.Data.Path != ""
	case "classes":
		return c.classifies() && (c.Data.Path != "" || len(c.Data.Classes) > 0)
	case "target_mean", "target_std":
		return !c.classifies()
	case "relabel":
		return c.classifies() && len(c.Data.Relabel) > 0
	case "resize":
		return len(c.Data.Resize) > 0
	case "agree":
		return partitioned && c.Data.Partition == "local"
	case "partition":
		return partitioned
	case "shards":
		return partitioned && c.Data.Partition == "shards"
	case "alpha":
		return partitioned && c.Data.Partition == "dirichlet"
	}
	return true
}

func (c *Config) usesModel(name string) bool {
	switch name {
	case "hidden":
		return c.Model.Name == "mlp"
	case "layers":
		return c.Model.Name == "custom"
	case "width", "exits", "running_stats":
		return strings.HasPrefix(c.Model.Name, "resnet") && c.Mode != "scalefl"
	}
	return true
}

func (c *Config) usesTrain(name string) bool {
	local := c.Mode != "coded-train" // its workers compute gradients, and take no steps
	switch name {
	case "optimizer", "lr", "lr_steps", "weight_decay", "epochs", "shuffle":
		return local
	case "momentum":
		return local && c.Train.Optimizer == "sgd"
	case "steps":
		return local && c.Train.Epochs == 0
	case "lr_decay":
		return local && len(c.Train.LRSteps) > 0
	case "reset_optimizer":
		return c.Mode == "gossip"
	case "class_weights":
		return c.classifies()
	}
	return true
}

func (c *Config) usesGraph(name string) bool {
	generated := c.Graph.File == ""
	switch name {
	case "file", "allow_disconnected":
		return !generated
	case "kind":
		return generated
	case "rewire":
		return generated && c.Graph.Kind == "smallworld"
	case "degree", "seed":
		return generated && !among(c.Graph.Kind, "ring star full torus")
	}
	return true
}

func (c *Config) usesCluster(name string) bool {
	machines := len(c.Cluster.Machines) > 0
	sites := len(c.Cluster.Sites) > 0
	switch name {
	case "machines", "nodes_per_machine", "secret_file":
		return machines
	case "sites", "key_file":
		return sites
	}
	return machines || sites
}

func (c *Config) usesFederated(name string) bool {
	switch name {
	case "weighting", "keep", "error_feedback":
		return c.Mode == "fedavg"
	case "widths", "shares", "levels", "exits", "distill", "temperature", "local_validation":
		return c.Mode == "scalefl"
	}
	return true
}
