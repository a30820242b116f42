package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
)

func evalCommand(own Options) *cobra.Command {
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
			m, data, err := loadForEval(own, args[0], source, sets)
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
					"accuracy": accuracy, "top5": details.Top5, "loss": loss, "auc": details.AUC,
					"samples": test.Len(), "classes": m.Schema().Classes, "confusion": details.Confusion,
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

// loadForEval returns a saved model and the data to score it on. A file without
// metadata, such as PyTorch's, is taken for the model that the config and the overrides name.
func loadForEval(own Options, path, source string, sets overrides) (learning.Predictor, *datasets.Dataset, error) {
	m, about, err := own.openModel(path)
	foreign := errors.Is(err, modelfile.ErrForeign)
	if _, ofLearner := errors.AsType[learnerError](err); ofLearner && !sets.touches("model.name") {
		return nil, nil, err
	}
	if err != nil && !foreign {
		return nil, nil, err
	}
	config, known, err := configOfModel(path, about)
	if err != nil {
		return nil, nil, err
	}
	if source != "" {
		selectData(config, source)
	}
	if err := sets.apply(config); err != nil {
		return nil, nil, err
	}
	if !known && source == "" && !sets.touches("data.") {
		return nil, nil, fmt.Errorf("%s does not say where its data is; name a test set with --data", path)
	}
	o, err := testSetOf(path, config, source != "")
	if err != nil {
		return nil, nil, err
	}
	if !foreign {
		o.Schema = &about.Schema
	}
	data, err := datasets.Load(o)
	if err != nil || !foreign {
		return m, data, err
	}
	config.Model.Init = path
	m, err = nativeModel(learning.Request{Config: config, Schema: data.Schema})
	return m, data, err
}

// testSetOf says what data the model in a file is scored on. named is set if the user named it with --data.
func testSetOf(path string, config *configs.Config, named bool) (datasets.Options, error) {
	o := fromconfig.Data(config)
	owner := filepath.Base(filepath.Dir(path))
	switch {
	case named && o.TestPath == "":
		o.TestPath = o.Path // all of it, if it has no test set of its own
	case !fromconfig.PerNode(o.Path):
		// All nodes had the same files, so the config says it all.
	case o.TestPath != "" && !fromconfig.PerNode(o.TestPath):
		o.Path = o.TestPath
	case owner == runlog.Coordinator:
		return o, fmt.Errorf(
			"%s was trained on per-node files, and the coordinator has none; name a test set with --data", path)
	default: // a node's model is scored on that node's own rows
		o = fromconfig.ForNode(o, owner)
	}
	return o, nil
}
