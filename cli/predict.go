package cli

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/softmax"
	"github.com/starling-learn/starling/internal/text/sheet"
)

// prediction is the answer for one sample. Probabilities are in the order of the model's classes.
type prediction struct {
	Input         string    `json:"input"`
	Class         string    `json:"class"`
	Probabilities []float64 `json:"probabilities"`
}

func predictCommand(own Options) *cobra.Command {
	var sets overrides
	var id string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "predict MODEL INPUT",
		Short: "Apply a saved model to new rows or images",
		Long: "Apply a saved model, with its scaling and class names, to a CSV or TSV file, an image,\n" +
			"a folder of images, or a .npz or .npy file. " +
			"Prints CSV: the input, its class, and every class's probability.\n" +
			"--set takes data.decimal, data.encoding and data.sheet.",
		Args: arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, about, err := own.openModel(args[0])
			if err != nil {
				return err
			}
			o, err := inputOptions(sets)
			if err != nil {
				return err
			}
			o.Path = args[1]
			o.User = id
			o.Schema = &about.Schema
			o.Note = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "note:", text) }
			set, names, err := datasets.LoadInputs(o)
			if err != nil {
				return err
			}
			predictions := make([]prediction, set.Len())
			err = m.EachLogits(cmd.Context(), m.Initial(), learning.Whole(set), func(i int, logits []float32) {
				probabilities := make([]float64, len(logits))
				softmax.Of(probabilities, logits, 1)
				predictions[i] = prediction{names[i], about.Schema.Classes[softmax.Best(logits)], probabilities}
			})
			if err != nil {
				return failed(err)
			}
			for _, p := range predictions {
				if math.IsNaN(floats.Sum(p.Probabilities)) {
					return fmt.Errorf("%s: the values of input %s are too large for the model", o.Path, p.Input)
				}
			}
			if asJSON {
				result := map[string]any{"classes": about.Schema.Classes, "predictions": predictions}
				return failed(printJSON(cmd.OutOrStdout(), result))
			}
			return failed(writePredictions(cmd.OutOrStdout(), about.Schema.Classes, predictions))
		},
	}
	sets.register(cmd)
	cmd.Flags().StringVar(&id, "id", "", "the `column` whose cells name the rows in the output, in place of their numbers")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// inputOptions says how to read the inputs. Only what the model file leaves open can be set.
func inputOptions(sets overrides) (datasets.Options, error) {
	for _, assignment := range sets {
		isFor := func(key string) bool { return strings.HasPrefix(assignment, key) }
		if !isFor("data.missing") && !isFor("data.decimal") && !isFor("data.encoding") && !isFor("data.sheet") {
			return datasets.Options{}, fmt.Errorf("--set %s: only data.missing, data.decimal, data.encoding and data.sheet "+
				"can be set; the model file fixes the rest", assignment)
		}
	}
	config := configs.Default()
	if err := sets.apply(config); err != nil {
		return datasets.Options{}, err
	}
	if config.Data.Missing == "drop" {
		return datasets.Options{}, errors.New(`predict answers for every row, so data.missing cannot be "drop"; use "mean"`)
	}
	o := datasets.Options{Decimal: config.Data.Decimal, Encoding: config.Data.Encoding, Sheet: config.Data.Sheet}
	if config.IsSet("data.missing") { // otherwise gaps are filled in
		o.Missing = config.Data.Missing
	}
	return o, nil
}

func writePredictions(w io.Writer, classes []string, predictions []prediction) error {
	out := csv.NewWriter(bufio.NewWriterSize(w, 64<<10))
	row := []string{"input", "class"}
	for _, class := range classes {
		row = append(row, "p("+class+")")
	}
	_ = out.Write(row) // the writer keeps its error
	for _, p := range predictions {
		row = append(row[:0], sheet.Cell(p.Input), sheet.Cell(p.Class))
		for _, v := range p.Probabilities {
			row = append(row, strconv.FormatFloat(v, 'f', 6, 64))
		}
		_ = out.Write(row)
	}
	out.Flush()
	return out.Error()
}
