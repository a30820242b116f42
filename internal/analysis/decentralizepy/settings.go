package decentralizepy

import (
	"strconv"
	"strings"
)

const (
	ownCoding    = "Starling gap-codes indices, and sends values as float32"
	ownTransport = "Starling talks over libp2p"
	ownFolder    = "everything is written to the folder that --out names"
)

// reasons says why the keys that are often seen have no counterpart.
var reasons = map[string]string{
	"compress": ownCoding, "compression_package": ownCoding, "compression_class": ownCoding,
	"float_precision": ownCoding,
	"comm_package":    ownTransport, "comm_class": ownTransport, "recv_timeout": ownTransport,
	"log_dir": ownFolder, "weights_store_dir": ownFolder,
	"sizes":                "the partition decides how many samples a node has",
	"test_batch_size":      "Starling chooses it, and results do not depend on it",
	"train_evaluate_after": "the shard's loss is measured at each evaluation, as their plot.py needs",
	"machine_id":           "give it to `starling run` as --machine",
	"reset_optimizer":      "under a coordinator, each round starts with a fresh optimizer",
	"working_rate":         "it applies to their federated server; for that, add --set mode=fedavg",
}

// keyPair is a key of ours, and its counterpart.
type keyPair struct{ ours, theirs string }

// class reads the name of a Python class, in lower case. It is empty if there is none, or if
// it comes from another package than home, where the same name may mean anything.
func (c *converter) class(section, kind, home string) (string, *entry) {
	e := c.take(section, kind+"_class")
	pkg := c.take(section, kind+"_package")
	if e == nil {
		c.drop(pkg, "it names no class")
		return "", nil
	}
	if pkg != nil && !strings.HasPrefix(strings.ToLower(pkg.value), home) {
		return "", &entry{section: section, key: e.key, value: pkg.value + "." + e.value}
	}
	return strings.ToLower(e.value), e
}

// unmatched refuses a class that has no counterpart, unless --set supplies one of the keys.
func (c *converter) unmatched(e *entry, theirs, known string, keys ...string) {
	remedy := "--set " + strings.Join(keys, "=... or --set ") + "=..."
	switch {
	case c.supplied(keys...):
		c.drop(e, "replaced by --set")
	case e == nil:
		c.fail(nil, "%s is missing; add it, or choose with %s", theirs, remedy)
	default:
		c.fail(e, "Starling has no counterpart (it maps %s); choose a replacement with %s", known, remedy)
	}
}

func (c *converter) optimizer() {
	const section = "optimizer_params"
	if name, e := c.class(section, "optimizer", "torch"); name == "sgd" || name == "adam" {
		c.set("train.optimizer", name, e)
	} else {
		c.unmatched(e, "[OPTIMIZER_PARAMS] optimizer_class", "SGD and Adam", "train.optimizer")
	}
	c.carry("train.lr", section, "lr", "0.001")
	c.carry("train.momentum", section, "momentum", "")
	c.carry("train.weight_decay", section, "weight_decay", "")
}

func (c *converter) training(data string) {
	const section = "train_params"
	if name, e := c.class(section, "training", "decentralizepy"); name != "training" {
		c.drop(e, "nodes train by plain mini-batch steps")
	}
	loss := "CrossEntropyLoss"
	if data == "movielens" {
		loss = "MSELoss"
	}
	if name, e := c.class(section, "loss", "torch"); !strings.EqualFold(name, loss) {
		c.drop(e, "the loss is "+loss)
	}
	epochs, e := c.flag(section, "full_epochs", false)
	switch { // their rounds are steps, or epochs with full_epochs
	case !epochs:
		c.carry("train.steps", section, "rounds", "1")
		c.imply("train.restart", "true", "each round of theirs starts a new pass")
	case c.supplied("train.steps") && !c.supplied("train.epochs"):
		c.drop(e, "replaced by --set train.steps")
	default:
		c.carry("train.epochs", section, "rounds", "1")
		if c.config.Train.Epochs == 0 && !c.supplied("train.epochs") {
			c.fail(e, "rounds must be at least 1")
		}
	}
	c.carry("train.batch", section, "batch_size", "1")
	c.carryFlag("train.shuffle", section, "shuffle", false, "true", "false")
}

// strategies gives our strategy for each of their sharing classes.
var strategies = map[string]string{
	"sharing": "full", "plainaveragesharing": "full", "partialmodel": "topk", "lowerboundtopk": "lowerbound",
	"wavelet": "wavelet", "waveletbound": "wavelet", "jwins": "jwins", "subsampling": "random", "choco": "choco",
}

// sharing sets every key. Those that the strategy does not use are left out of the result, and reported.
func (c *converter) sharing() {
	const section = "sharing"
	name, e := c.class(section, "sharing", "decentralizepy")
	if strategies[name] == "" {
		c.unmatched(e, "[SHARING] sharing_class",
			"Sharing, PlainAverageSharing, PartialModel, LowerBoundTopK, Wavelet, WaveletBound, JWINS, "+
				"SubSampling and Choco", "sharing.strategy")
	} else {
		c.set("sharing.strategy", strategies[name], e)
	}
	if name == "plainaveragesharing" {
		c.set("sharing.averaging", "participation", e)
	} else {
		c.carryFlag("sharing.averaging", section, "metro_hastings", true, "metropolis", "participation")
	}
	fallback := func(value string) string { // their defaults mean nothing to a strategy that replaces theirs
		if strategies[name] != c.config.Sharing.Strategy || name == "choco" {
			return ""
		}
		return value
	}
	c.carry("sharing.alpha", section, "alpha", fallback("1"))
	c.carry("sharing.alphas", section, "alpha_list", fallback("[0.1, 0.2, 0.3, 0.4, 1.0]"))
	c.carry("sharing.full_above", section, "metadata_cap", fallback("1"))
	c.carry("sharing.wavelet", section, "wavelet", fallback("haar"))
	c.carry("sharing.level", section, "level", fallback("4"))
	c.carry("sharing.gamma", section, "step_size", "")
	if name == "choco" && (c.origins["sharing.alpha"] == "" || c.origins["sharing.gamma"] == "") {
		c.assume("Choco lacks alpha or step_size, so Starling's default applies")
	}
	c.carryFlag("sharing.select", section, "change_based_selection", true, "change", "magnitude")
	c.accumulation()
	if name == "lowerboundtopk" || name == "waveletbound" {
		c.carry("sharing.lower_bound", section, "lower_bound", "0.1")
	}
	if name == "waveletbound" {
		c.assume("WaveletBound never applied its lower_bound, and Starling does; " +
			"--set sharing.lower_bound=0 repeats their behaviour")
	}
	for _, key := range []keyPair{{"log.shared", "save_shared"}, {"log.scores", "save_accumulated"}} {
		on, e := c.flag(section, key.theirs, false)
		if e != nil {
			c.set(key.ours, strconv.FormatBool(on), e)
		}
	}
}

// accumulation turns their two flags into our one key. The second counts only if the first is on.
func (c *converter) accumulation() {
	on, e := c.flag("sharing", "accumulation", false)
	if !on {
		c.set("sharing.accumulate", "none", e)
		return
	}
	all, averaging := c.flag("sharing", "accumulate_averaging_changes", false)
	if all {
		c.set("sharing.accumulate", "all", averaging)
	} else {
		c.set("sharing.accumulate", "training", e)
	}
}
