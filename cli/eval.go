package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/analysis/report"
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
			e := evaluation{
				metrics: learning.Score(metrics).Values(), details: learner.(learning.Classifier).Details(),
				schema: m.Schema(), samples: test.Len(), source: data.Source,
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), e.fields())
			}
			e.print(cmd.OutOrStdout())
			return nil
		},
	}
	sets.register(cmd)
	cmd.Flags().StringVar(&source, "data", "", "a data set's `name` or path")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with the confusion matrix")
	return cmd
}

// evaluation is what eval reports.
type evaluation struct {
	metrics map[string]float64
	details learning.Details
	schema  datasets.Schema
	samples int
	source  string
}

func (e evaluation) fields() map[string]any {
	fields := map[string]any{"loss": e.metrics[learning.Loss], "samples": e.samples, "metrics": e.metrics}
	if e.schema.Target != nil {
		for name, value := range e.metrics {
			fields[name] = value
		}
		return fields
	}
	fields["accuracy"] = e.metrics[learning.Accuracy]
	fields["top5"] = e.details.Top5
	fields["auc"] = e.details.AUC
	fields["classes"] = e.schema.Classes
	fields["confusion"] = e.details.Confusion
	return fields
}

// print writes a line for each metric that the task and the test set have.
func (e evaluation) print(w io.Writer) {
	percent := func(v float64) string { return fmt.Sprintf("%.2f%%", v) }
	plain := func(v float64) string { return fmt.Sprintf("%.4f", v) }
	line := func(heading, metric string, text func(float64) string) {
		if value, measured := e.metrics[metric]; measured {
			fmt.Fprintf(w, "%-9s %s\n", heading, text(value))
		}
	}
	line("accuracy", learning.Accuracy, percent)
	line("rmse", learning.RMSE, report.Quantity)
	line("mae", learning.MAE, report.Quantity)
	line("r2", learning.R2, plain)
	line("loss", learning.Loss, plain)
	line("auc", learning.AUC, plain)
	line("balanced", learning.BalancedAccuracy, percent)
	fmt.Fprintf(w, "samples   %d of %s\n", e.samples, e.source)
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
