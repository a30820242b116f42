package configs

import (
	"path/filepath"
	"strings"
)

// Python is the [python] table. With a Learner, the model, its data and its training are the user's PyTorch code.
type Python struct {
	// Learner is "file.py:name" or "module:name". A script that uses starling.Peer has "peer".
	// Its code is not compared, so that a run can go on once a fault in it is mended. Its model is.
	Learner     string         `toml:"learner" path:"source" varies:"resume,machine"`
	Interpreter string         `toml:"interpreter" path:"command" varies:"resume,machine,sweep"` // empty: found by itself
	Workers     int            `toml:"workers" in:"[0,1024]" varies:"resume,machine,sweep"`      // 0: by the cores
	Threads     int            `toml:"threads" in:"[1,1024]" varies:"resume,machine"`
	Private     []string       `toml:"private"`
	Options     map[string]any `toml:"options"`
}

// isPath reports whether the value of a key with the tag "path" starts with one. The tag says when that is.
func isPath(tag, value string) bool {
	switch tag {
	case "source": // and not a module's name
		return strings.Contains(value, ".py:") || strings.HasSuffix(value, ".py")
	case "command": // and not a name to look for on the PATH
		return filepath.Base(value) != value && value != ""
	}
	return value != ""
}

// usesPython is for the keys that a Python learner brings in, or takes over.
func (c *Config) usesPython(key string) bool {
	table, name, _ := strings.Cut(key, ".")
	switch table {
	case "python":
		return c.Python.Learner != "peer" || among(name, "learner private")
	case "model":
		return name == "init"
	case "train":
		return name == "reset_optimizer" || name == "batch" && c.Data.Partition == "dirichlet" // its smallest shard
	case "federated":
		return !among(name, "exits distill temperature local_validation")
	}
	return true
}
