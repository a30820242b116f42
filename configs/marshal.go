package configs

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// Setting is a key and its value in TOML.
type Setting struct{ Key, Value string }

// Settings lists the keys that have a value and that the mode, model, graph and strategy use.
func (c *Config) Settings() []Setting {
	var settings []Setting
	for _, k := range c.keys() {
		if v := reflect.Indirect(k.value); v.IsValid() && c.uses(k.name) {
			settings = append(settings, Setting{k.name, format(v)})
		}
	}
	return settings
}

// TOML returns the Settings as a file that Load reads.
func (c *Config) TOML() string {
	var text strings.Builder
	table := ""
	for _, s := range c.Settings() {
		if own := strings.TrimSuffix(s.Key, lastPart(s.Key)); own != table {
			table = own
			fmt.Fprintf(&text, "\n[%s]\n", strings.TrimSuffix(table, "."))
		}
		fmt.Fprintf(&text, "%s = %s\n", lastPart(s.Key), s.Value)
	}
	return text.String()
}

// format writes a value as TOML, on one line.
func format(v reflect.Value) string {
	var parts []string
	switch value := v.Interface().(type) {
	case time.Duration:
		return strconv.Quote(value.String())
	case string:
		if quoted := strconv.Quote(value); !strings.Contains(quoted, `\`) {
			return quoted
		}
	case Layer:
		for _, k := range keysOf("", v) {
			if !k.value.IsZero() {
				parts = append(parts, k.name+" = "+format(k.value))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	if v.Kind() == reflect.Slice {
		for _, entry := range v.Seq2() {
			parts = append(parts, format(entry))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	var line bytes.Buffer
	if err := toml.NewEncoder(&line).SetTablesInline(true).Encode(map[string]any{"v": v.Interface()}); err != nil {
		return strconv.Quote(fmt.Sprint(v)) // a program put something other than TOML in the options
	}
	return strings.TrimSpace(strings.TrimPrefix(line.String(), "v = "))
}

// strategyKeys lists the [sharing] keys of each built-in strategy.
var strategyKeys = map[string]string{
	"full":       "averaging",
	"topk":       "averaging alpha accumulate select full_above",
	"lowerbound": "averaging alpha accumulate select full_above lower_bound",
	"wavelet":    "averaging alpha accumulate select full_above lower_bound wavelet level",
	"jwins":      "averaging alphas accumulate select full_above wavelet level",
	"random":     "averaging alpha",
	"choco":      "alpha gamma",
	"delta":      "step dead_zone shrink gain",
}

func among(name, list string) bool { return slices.Contains(strings.Fields(list), name) }

// uses reports whether a key has any effect, given the others.
func (c *Config) uses(key string) bool {
	table, name, _ := strings.Cut(key, ".")
	gossip, serving := c.Mode == "gossip", c.Mode == "coded-serve"
	switch table {
	case "rounds", "eval":
		return !serving
	case "data":
		return c.usesData(name)
	case "model":
		return c.usesModel(name)
	case "train":
		return c.usesTrain(name)
	case "graph":
		return gossip && c.usesGraph(name)
	case "sharing":
		keys, builtIn := strategyKeys[c.Sharing.Strategy]
		return gossip && (name == "strategy" || among(name, keys) || name == "options" && !builtIn && len(c.Sharing.Options) > 0)
	case "federated":
		return among(name, "sample_rate deadline") && among(c.Mode, "fedavg scalefl") ||
			c.Mode == "fedavg" && among(name, "weighting keep error_feedback") ||
			c.Mode == "scalefl" && !among(name, "weighting keep error_feedback")
	case "coded":
		return c.Mode == "coded-train"
	case "serve":
		return serving
	case "cluster":
		return len(c.Cluster.Machines) > 0
	case "faults":
		return name == "on_loss" || !gossip && (serving || !strings.HasPrefix(name, "corrupt"))
	case "log":
		return gossip || name == "checkpoint_every" && !serving
	}
	return true
}

func (c *Config) usesData(name string) bool {
	partitioned := among(c.Mode, "gossip fedavg scalefl")
	switch name {
	case "test_fraction", "label", "classes", "user", "ignore", "categorical", "missing", "decimal":
		return c.Data.Path != "" || name == "classes" && len(c.Data.Classes) > 0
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
	switch {
	case c.Mode == "coded-serve":
		return false
	case c.Mode == "coded-train":
		return name == "batch"
	case name == "momentum":
		return c.Train.Optimizer == "sgd"
	case name == "steps":
		return c.Train.Epochs == 0
	case name == "lr_decay":
		return len(c.Train.LRSteps) > 0
	}
	return name != "reset_optimizer" || c.Mode == "gossip"
}

func (c *Config) usesGraph(name string) bool {
	if c.Graph.File != "" {
		return among(name, "file allow_disconnected")
	}
	return name == "kind" || name == "rewire" && c.Graph.Kind == "smallworld" ||
		among(name, "degree seed") && among(c.Graph.Kind, "regular smallworld random dynamic epidemic")
}
