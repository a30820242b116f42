package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
)

// configOfModel returns the config of the run whose folder a model is in, or else one for its named data set.
func configOfModel(path string, m modelfile.About) (config *configs.Config, knowsData bool, err error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, false, err
	}
	if nodes := filepath.Dir(dir); filepath.Base(nodes) == "nodes" {
		config, err = savedConfig(filepath.Dir(nodes), filepath.Base(dir))
		if config != nil || err != nil {
			return config, true, err
		}
	}
	if filepath.Base(path) == runlog.AverageFile {
		config, err = savedConfig(dir, "0")
		if config != nil || err != nil {
			return config, true, err
		}
	}
	config = configs.Default()
	if m.Data != "" {
		config.Data.Name = m.Data
	}
	return config, m.Data != "", nil
}

// configOfMachine matches the names under which machines save their configs: config.toml, config.1.toml and so on.
var configOfMachine = regexp.MustCompile(`^config(\.\d+)?\.toml$`)

// savedConfig returns a run's config, or nil if the folder has none. Machines that share a folder each save
// their own, and their paths may differ, so it prefers one by which this node's test set can be found.
func savedConfig(run, node string) (*configs.Config, error) {
	files, _ := os.ReadDir(run) // a folder that cannot be listed is not taken for a run's
	var chosen *configs.Config
	for _, file := range files {
		if !configOfMachine.MatchString(file.Name()) {
			continue
		}
		config, err := configs.Load(filepath.Join(run, file.Name()))
		if err != nil {
			return nil, err
		}
		// A run from before the key existed held out its test set by the first rules.
		config.Data.Rules = cmp.Or(config.Data.Rules, new(1))
		o := fromconfig.ForNode(config, fromconfig.Data(config), node)
		_, err = os.Stat(cmp.Or(o.TestPath, o.Path))
		if chosen == nil || err == nil {
			chosen = config
		}
	}
	return chosen, nil
}

// namesData reports whether the file's run or the user has said what data the model is for.
func (f *modelFile) namesData() bool {
	return f.fromRun || f.source != "" || f.config.Data.Path != "" || f.config.IsSet("data.name")
}

// dataOptions says what data the model is scored on.
func (f *modelFile) dataOptions() (datasets.Options, error) {
	o := fromconfig.Data(f.config)
	dir, err := filepath.Abs(filepath.Dir(f.path))
	if err != nil {
		return o, err
	}
	owner := filepath.Base(dir)
	switch {
	case f.source != "" && o.TestPath == "":
		o.TestPath = o.Path // all of it, if it has no test set of its own
	case !fromconfig.PerNode(o.Path):
		// All nodes had the same files, so the config says it all.
	case o.TestPath != "" && !fromconfig.PerNode(o.TestPath):
		o.Path = o.TestPath
	case owner == runlog.Coordinator:
		return o, fmt.Errorf(
			"%s was trained on per-node files, and the coordinator has none; name a test set with --data", f.path)
	case filepath.Base(f.path) == runlog.AverageFile:
		return o, fmt.Errorf(
			"%s was trained on per-node files, and is no one node's model; name a test set with --data", f.path)
	default: // a node's model is scored on that node's own rows
		o = fromconfig.ForNode(f.config, o, owner)
	}
	return o, nil
}
