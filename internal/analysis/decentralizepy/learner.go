package decentralizepy

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
)

// Their sets of text and of ratings have models that are not built in. The Python package has a learner for each,
// in its module starters, which reads its settings from python.options.

// starterModels names the model that the starter for each data set has.
var starterModels = map[string]string{"shakespeare": "LSTM", "reddit": "RNN", "movielens": "MatrixFactorization"}

const optionKey = "python.options."

// learner points the config at the starter for a data set, and at its files.
func (c *converter) learner(data string, class *entry) {
	c.starter = true
	c.set("python.learner", "starling.starters:"+data, class)
	if !c.supplied("python.learner") {
		c.assume("the model is a PyTorch learner of the Python package; to change it, run "+
			"`python -m starling.starters > task.py`, and set python.learner = \"task.py:%s\"", data)
	}
	if data == "movielens" {
		c.pathOption("path", "train_dir", filepath.Join("ml-latest-small", "ratings.csv"))
		c.drop(c.take("dataset", "test_dir"), "30% of each user's ratings are held out, as they do")
		c.imply("data.partition", "contiguous", "they deal users in the order of their ids")
		c.assume("as in decentralizepy, the factors start near 0, and SGD at lr 0.1 takes hundreds of rounds to move them")
		return
	}
	c.pathOption("path", "train_dir", "")
	c.pathOption("test_path", "test_dir", "")
	if data == "reddit" {
		c.pathOption("vocabulary", "train_dir", filepath.Join("..", "..", "vocab", "reddit_vocab.pck"))
	}
	c.imply("data.partition", "natural", "they deal whole users")
	c.assume(spareUsers)
}

// hasOption reports whether a --set has given one.
func (c *converter) hasOption(name string) bool {
	_, given := c.config.Python.Options[name]
	return given
}

// pathOption sets an option to a path from one of their folders. It is absolute, as options are not resolved.
func (c *converter) pathOption(name, theirs, below string) {
	e := c.take("dataset", theirs)
	switch {
	case c.hasOption(name):
		c.drop(e, "replaced by --set "+optionKey+name)
		return
	case e == nil:
		c.fail(nil, "[DATASET] %s is missing; add it, or --set %s%s=...", theirs, optionKey, name)
		return
	}
	path := filepath.Join(c.path(e.value), below)
	if absolute, err := filepath.Abs(path); err == nil && !strings.HasPrefix(path, "~") {
		path = absolute
	}
	c.set(optionKey+name, path, e)
	if c.path(e.value) != e.value {
		c.assume("%s is relative to the INI file", e.name())
	}
}

// learnerOptions hands a starter the keys of [train], which have been read and checked as for a built-in model.
func (c *converter) learnerOptions() {
	if !c.starter {
		return
	}
	builtIn := configs.Default()
	builtIn.Train = c.config.Train
	for _, s := range builtIn.Settings() {
		name, isTraining := strings.CutPrefix(s.Key, "train.")
		if !isTraining || !starterTakes[name] || c.origins[s.Key] == "" || c.hasOption(name) {
			continue
		}
		c.set(optionKey+name, s.Value, c.sources[s.Key])
		c.origins[optionKey+name] = c.origins[s.Key]
		delete(c.origins, s.Key)
	}
	if !c.hasOption("shard_loss") {
		gossip := strconv.FormatBool(c.config.Mode == "gossip")
		c.imply(optionKey+"shard_loss", gossip, "their gossip logs the whole shard's loss")
	}
}

var starterTakes = map[string]bool{
	"optimizer": true, "lr": true, "momentum": true, "weight_decay": true,
	"batch": true, "steps": true, "epochs": true, "shuffle": true,
}
