package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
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
			f, err := own.findModel(cmd, args[0], source, sets)
			if err != nil {
				return err
			}
			if !f.fromRun && source == "" && !sets.touches("data.") {
				return fmt.Errorf("%s does not say where its data is; name a test set with --data", f.path)
			}
			m, data, err := f.openWithTestSet()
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

// openWithTestSet returns the model and the data to score it on, whose Source names the test set.
func (f *modelFile) openWithTestSet() (m learning.Predictor, data *datasets.Dataset, err error) {
	o, err := f.dataOptions()
	if err != nil {
		return nil, nil, err
	}
	if f.foreign {
		m, data, err = f.openForData(o)
	} else {
		m, err = openOwn(f.path, f.about)
	}
	if err != nil {
		return nil, nil, err
	}
	if data == nil || m.Schema().Target != data.Schema.Target {
		o.Schema = new(m.Schema())
		o.Path = cmp.Or(o.TestPath, o.Path) // the schema has all that the training set could tell
		if data, err = datasets.Load(o); err != nil {
			return nil, nil, err
		}
	}
	data.Source = cmp.Or(o.TestPath, data.Source)
	for _, note := range data.Notes {
		f.note(note)
	}
	return m, data, nil
}
