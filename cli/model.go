package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/models"
)

// openModel reads a model file that says what it holds.
func (o Options) openModel(path string) (learning.Predictor, modelfile.About, error) {
	about, err := modelfile.ReadAbout(path)
	if errors.Is(err, modelfile.ErrForeign) {
		if learner := o.learnerOf(path); learner != "" {
			err = learnerError{path, learner}
		}
	}
	if err != nil {
		return nil, about, err
	}
	config := configs.Default()
	config.Model.Init = path
	m, err := nativeModel(learning.Request{Config: config, Schema: about.Schema, Saved: true})
	return m, about, err
}

func nativeModel(r learning.Request) (learning.Predictor, error) {
	m, err := models.Native(r)
	if err != nil {
		return nil, err
	}
	return m.(learning.Predictor), nil // as every built-in model is
}

// configOfModel returns the config of the run whose folder a model is in, or else one for its named data set.
func configOfModel(path string, m modelfile.About) (config *configs.Config, knowsData bool, err error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, false, err
	}
	if nodes := filepath.Dir(dir); filepath.Base(nodes) == "nodes" {
		saved := filepath.Join(filepath.Dir(nodes), runlog.ConfigFile)
		if _, err := os.Stat(saved); err == nil {
			config, err = configs.Load(saved)
			return config, true, err
		}
	}
	config = configs.Default()
	if m.Data != "" {
		config.Data.Name = m.Data
	}
	return config, m.Data != "", nil
}

// isBuiltIn reports whether model.name selects one of Starling's own architectures. ResNets come in many depths.
func isBuiltIn(name string) bool {
	depth, isResNet := strings.CutPrefix(name, "resnet")
	if _, err := strconv.Atoi(depth); isResNet && err == nil {
		return true
	}
	return slices.Contains([]string{"linear", "mlp", "cnn", "lenet", "custom"}, name)
}

// learnerError reports a model file that a user's learner made. It holds tensors, but not how to run them.
type learnerError struct{ path, learner string }

func (e learnerError) Error() string {
	return fmt.Sprintf("%s holds the tensors of the learner %q, and eval, predict and serve run only the built-in models; "+
		"read it as a safetensors file in your own program", e.path, e.learner)
}

// Unwrap lets eval treat the file as any other without metadata, once the user has said what model it holds.
func (learnerError) Unwrap() error { return modelfile.ErrForeign }

// learnerOf returns the name of the user's learner in whose run folder a file is, or "" if it is in none.
func (o Options) learnerOf(path string) string {
	config, inRun, err := configOfModel(path, modelfile.About{})
	if err != nil || !inRun {
		return ""
	}
	if config.Python.Learner != "" {
		return config.Python.Learner
	}
	name := config.Model.Name
	if _, replaced := o.Learners[name]; isBuiltIn(name) && !replaced {
		return ""
	}
	return name
}
