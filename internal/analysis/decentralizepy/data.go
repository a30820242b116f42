package decentralizepy

import (
	"strconv"
	"strings"
)

// data returns the name of their data set, which their models belong to.
func (c *converter) data() string {
	const section = "dataset"
	name, e := c.class(section, "dataset", "decentralizepy")
	c.carry("seed", section, "random_seed", "1234")
	c.assume("the same seed gives other draws here, so runs agree in distribution and not bit for bit")
	switch {
	case starterModels[name] != "" && !c.supplied("data.name", "data.path", "model.name"):
		c.learner(name, e)
		return name
	case name == "celeba" && !c.supplied("data.name"):
		c.celeba(e)
	case name == "femnist" && !c.supplied("data.name"):
		c.leaf(e)
		c.assume("their Femnist leaves out the short last batch of a pass, and Starling trains on it")
	case name == "cifar10" && !c.supplied("data.name", "data.path"):
		c.set("data.name", "cifar10", e)
		for _, key := range []string{"train_dir", "test_dir"} {
			c.drop(c.take(section, key), "their folder holds Python pickles; run `starling data get cifar10`")
		}
		c.partition()
	default:
		c.unmatched(e, "[DATASET] dataset_class", "CIFAR10, Femnist, Celeba, Shakespeare, Reddit and MovieLens",
			"data.name", "data.path", "python.learner")
		c.partition()
	}
	c.validation()
	return name
}

// partitions gives our name for each value of their partition_niid.
var partitions = map[string]string{
	"false": "iid", "iid": "iid", "simple": "contiguous", "true": "kshard", "kshard": "kshard", "dirichlet": "dirichlet",
}

func (c *converter) partition() {
	const section = "dataset"
	partition := "simple"
	e := c.take(section, "partition_niid")
	if e != nil {
		partition = strings.ToLower(e.value)
	}
	ours := partitions[partition]
	if ours == "" {
		c.unmatched(e, "", "False, iid, simple, True, kshard and dirichlet", "data.partition")
	} else {
		c.set("data.partition", ours, e)
	}
	c.carry("data.shards", section, "shards", "1")
	c.carry("data.alpha", section, "alpha", "100")
	if ours == "dirichlet" {
		c.imply("data.balance", "true", "their Dirichlet split is balanced")
	}
}

// validation carries a share of the training set over. They need both keys to hold anything out.
func (c *converter) validation() {
	source := c.find("dataset", "validation_source")
	size := c.find("dataset", "validation_size")
	if source == nil || size == nil {
		return
	}
	source.handled = true
	size.handled = true
	if source.value == "Train" {
		c.set("data.validation", fromPython(size.value), size)
		return
	}
	for _, e := range []*entry{source, size} {
		c.drop(e, "the test set is used whole; --set data.validation=SHARE holds out training samples")
	}
}

// carryPath sets a key to one of their folders, and reports whether the key has a value.
func (c *converter) carryPath(key, theirs string) bool {
	e := c.take("dataset", theirs)
	if e == nil {
		return c.supplied(key)
	}
	path := c.path(e.value)
	c.set(key, path, e)
	if path != e.value && !c.supplied(key) {
		c.assume("%s is relative to the INI file", e.name())
	}
	return true
}

// leaf points the config at their LEAF files, which come divided by user.
func (c *converter) leaf(class *entry) {
	if !c.carryPath("data.path", "train_dir") {
		c.fail(class, "train_dir is missing; name the folder of LEAF JSON files with --set data.path=..., "+
			"or choose other data with --set data.name=...")
	}
	if !c.carryPath("data.test_path", "test_dir") {
		c.assume("there is no test_dir, so data.test_fraction of the samples is held out")
	}
	c.set("data.partition", "natural", class)
	c.assume(spareUsers)
}

const spareUsers = "users that do not divide evenly are spread over the nodes, and they give them all to the last"

// celeba adds the images that its LEAF files name.
func (c *converter) celeba(class *entry) {
	if c.supplied("data.path") && !c.supplied("data.images") { // such as a folder of images for each class
		c.drop(class, "replaced by --set data.path; for LEAF's files, also --set data.images")
		c.partition()
		return
	}
	c.leaf(class)
	if !c.carryPath("data.images", "images_dir") {
		c.fail(class, "images_dir is missing; name the folder of the images with --set data.images=...")
	}
	c.imply("data.resize", "84", "their images are 84×84")
	c.imply("data.mean", "0", "their pixels go from 0 to 255")
	c.imply("data.std", strconv.FormatFloat(1.0/255, 'g', -1, 32), "their pixels go from 0 to 255")
	c.assume("images are resized with a bilinear filter, and theirs with a bicubic one")
}

// Their CNNs, as values of model.layers.
const (
	reluPool = `{type = "relu"}, {type = "pool"}, `
	cifarCNN = `[{type = "conv", out = 6, size = 5}, ` + reluPool +
		`{type = "conv", out = 16, size = 5}, ` + reluPool +
		`{type = "dense", out = 120}, {type = "relu"}, {type = "dense", out = 84}, {type = "relu"}]`
	femnistCNN = `[{type = "conv", out = 32, size = 5, padding = 2}, ` + reluPool +
		`{type = "conv", out = 64, size = 5, padding = 2}, ` + reluPool +
		`{type = "dense", out = 512}, {type = "relu"}]`
	// Theirs pools before the ReLU, which gives the same values.
	celebaBlock = `{type = "conv", out = 32, size = 3, padding = 1}, ` + reluPool
	celebaCNN   = "[" + celebaBlock + celebaBlock + celebaBlock + celebaBlock + "]"
)

var customModels = map[string]string{"cifar10 cnn": cifarCNN, "femnist cnn": femnistCNN, "celeba cnn": celebaCNN}

// model sets the architecture. Their classes belong to a data set, so CNN means another for each.
func (c *converter) model(data string) {
	e := c.take("dataset", "model_class")
	name := ""
	if e != nil && !c.supplied("model.name") {
		name = data + " " + strings.ToLower(e.value)
	}
	switch {
	case c.supplied("python.learner") && !c.starter:
		c.drop(e, "replaced by --set")
	case c.starter:
		if e == nil || !strings.EqualFold(e.value, starterModels[data]) {
			c.unmatched(e, "[DATASET] model_class", "this data set's "+starterModels[data], "python.learner")
		}
	case name == "cifar10 lenet":
		c.set("model.name", "lenet", e)
	case name == "femnist logisticregression":
		c.set("model.name", "linear", e)
	case customModels[name] != "":
		c.set("model.name", "custom", e)
		c.set("model.layers", customModels[name], e)
	default:
		c.unmatched(e, "[DATASET] model_class",
			"CIFAR10's LeNet and CNN, Femnist's CNN and LogisticRegression, and Celeba's CNN", "model.name")
	}
}
