package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/store/modelfile"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/models"
)

func evalCommand() *cobra.Command {
	var sets overrides
	var source string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "eval MODEL",
		Short: "Score a saved model on a test set",
		Long: "Score a saved model on the test set of the run that made it, or on --data.\n" +
			"For a file saved from PyTorch, say what it holds with --set model.name=... and the like.",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, data, err := loadForEval(args[0], source, sets)
			if err != nil {
				return err
			}
			test := learning.Whole(data.Test)
			learner := m.NewLearner(learning.Assignment{Test: test, Fresh: true})
			metrics, err := learner.Evaluate(cmd.Context(), m.Initial())
			if err != nil {
				return failed(err)
			}
			accuracy := *learning.Score(metrics).Value(learning.Accuracy)
			loss := *learning.Score(metrics).Value(learning.Loss)
			details := learner.(learning.Classifier).Details()
			stdout := cmd.OutOrStdout()
			if asJSON {
				return printJSON(stdout, map[string]any{
					"accuracy": accuracy, "top5": details.Top5, "loss": loss, "auc": details.AUC, "samples": test.Len(),
					"classes": m.Schema().Classes, "confusion": details.Confusion,
				})
			}
			fmt.Fprintf(stdout, "accuracy  %.2f%%\nloss      %.4f\n", accuracy, loss)
			if details.AUC != nil {
				fmt.Fprintf(stdout, "auc       %.4f\n", *details.AUC)
			}
			fmt.Fprintf(stdout, "samples   %d of %s\n", test.Len(), data.Source)
			return nil
		},
	}
	sets.register(cmd)
	cmd.Flags().StringVar(&source, "data", "", "a data set's `name` or path")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with the confusion matrix")
	return cmd
}

func loadForEval(path, source string, sets overrides) (learning.Predictor, *datasets.Dataset, error) {
	m, about, err := openModel(path)
	foreign := errors.Is(err, modelfile.ErrForeign)
	if err != nil && !foreign {
		return m, nil, err
	}
	config, known, err := configOfModel(path, about)
	if err != nil {
		return m, nil, err
	}
	if source != "" {
		selectData(config, source)
	}
	if err := sets.apply(config); err != nil {
		return m, nil, err
	}
	if !known && source == "" && !sets.touches("data.") {
		return m, nil, fmt.Errorf("%s does not say where its data is; name a test set with --data", path)
	}
	o := fromconfig.Data(config)
	if !foreign {
		o.Schema = &about.Schema
	}
	switch owner := filepath.Base(filepath.Dir(path)); {
	case source != "" && o.TestPath == "":
		o.TestPath = o.Path // all of it, if it has no test set of its own
	case !fromconfig.PerNode(o.Path):
	case o.TestPath != "" && !fromconfig.PerNode(o.TestPath):
		o.Path = o.TestPath
	case owner == runlog.Coordinator:
		return m, nil, fmt.Errorf("%s was trained on per-node files, and the coordinator has none; name a test set with --data", path)
	default: // a node's model is scored on that node's own rows
		o = fromconfig.ForNode(o, owner)
	}
	data, err := datasets.Load(o)
	if err != nil || !foreign {
		return m, data, err
	}
	config.Model.Init = path
	m, err = nativeModel(learning.Request{Config: config, Schema: data.Schema})
	return m, data, err
}

// openModel reads a model file that says what it holds.
func openModel(path string) (learning.Predictor, modelfile.About, error) {
	about, err := modelfile.ReadAbout(path)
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
