package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/models"
)

// modelFile is a model file, with what its run folder and the command line say of it.
type modelFile struct {
	path  string
	about modelfile.About
	// foreign is set if the file has no metadata, as one from PyTorch. The config then says what it holds.
	foreign bool
	// config is that of the file's run, or else the default one, with the command's --data and --set.
	config *configs.Config
	// fromRun is set if the file says, by its folder or by its metadata, what data it was trained on.
	fromRun bool
	// source is the value of --data.
	source string
	// note tells the user of a guess.
	note func(text string)
}

// findModel gathers what is known of a model file. It reads neither tensors nor data.
func (o Options) findModel(cmd *cobra.Command, path, source string, sets overrides) (*modelFile, error) {
	about, err := modelfile.ReadAbout(path)
	foreign := errors.Is(err, modelfile.ErrForeign)
	if err != nil && !foreign {
		return nil, err
	}
	// The user may know that a learner's tensors are those of a built-in model.
	if foreign && !sets.touches("model.name") {
		if learner := o.learnerOf(path); learner != "" {
			return nil, learnerError{path, learner}
		}
	}
	f := &modelFile{path: path, about: about, foreign: foreign, source: source}
	f.note = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "note:", text) }
	f.config, f.fromRun, err = configOfModel(path, about)
	if err != nil {
		return nil, err
	}
	if source != "" {
		selectData(f.config, source)
		f.config.Data.Rules = nil
	}
	return f, sets.apply(f.config)
}

// describedModel returns the path of a model file that says what it holds. For a foreign file that is a temporary
// copy of the same name, to which the overrides have given an architecture and a schema. The caller calls remove.
func (o Options) describedModel(cmd *cobra.Command, path, source string, sets overrides) (
	described string, remove func(), err error,
) {
	f, err := o.findModel(cmd, path, source, sets)
	if err != nil || !f.foreign {
		return path, func() {}, err
	}
	m, err := f.openForeign(datasets.Options{})
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "starling-model-")
	if err != nil {
		return "", nil, failed(err)
	}
	remove = func() { _ = os.RemoveAll(dir) }
	described = filepath.Join(dir, filepath.Base(path))
	if err := m.Save(described, m.Initial()); err != nil {
		remove()
		return "", nil, failed(err)
	}
	return described, remove, nil
}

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
	m, err := openOwn(path, about)
	return m, about, err
}

// openOwn reads a file that Starling wrote.
func openOwn(path string, about modelfile.About) (learning.Predictor, error) {
	config := configs.Default()
	config.Model.Init = path
	return nativeModel(learning.Request{Config: config, Schema: about.Schema, Saved: true})
}

func nativeModel(r learning.Request) (learning.Predictor, error) {
	m, err := models.Native(r)
	if err != nil {
		return nil, err
	}
	return m.(learning.Predictor), nil // as every built-in model is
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
