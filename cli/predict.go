package cli

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/softmax"
	"github.com/starling-learn/starling/internal/text/sheet"
)

// prediction is a classifier's answer for one sample. Probabilities are in the order of the model's classes.
type prediction struct {
	Input         string    `json:"input"`
	Class         string    `json:"class"`
	Probabilities []float64 `json:"probabilities"`
}

// estimate is a regression's answer for one sample, in the units of the training labels.
type estimate struct {
	Input string  `json:"input"`
	Value float64 `json:"value"`
}

func predictCommand(own Options) *cobra.Command {
	var sets overrides
	var id, source string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "predict MODEL INPUT",
		Short: "Apply a saved model to new rows or images",
		Long: "Apply a saved model, with its scaling and class names, to a table, an image, a folder of images,\n" +
			"or a .npz or .npy file. Prints CSV: the input, and its class with every class's probability,\n" +
			"or its value for a regression. --set takes " + strings.Join(readingKeys, ", ") + ".\n" +
			"For a file saved from PyTorch, say what it holds with --set model.name=... and the like,\n" +
			"and how to feed it with --data or the [data] keys.",
		Args: arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := own.findModel(cmd, args[0], source, sets)
			if err != nil {
				return err
			}
			m, o, err := f.openForInputs(args[1], id, sets)
			if err != nil {
				return err
			}
			set, names, err := datasets.LoadInputs(o)
			if err != nil {
				return err
			}
			outputs := make([][]float32, set.Len())
			keep := func(i int, output []float32) { outputs[i] = slices.Clone(output) }
			if err := m.EachLogits(cmd.Context(), m.Initial(), learning.Whole(set), keep); err != nil {
				return failed(err)
			}
			for i, output := range outputs {
				if !kernel.Finite(output) {
					return fmt.Errorf("%s: the values of input %s are too large for the model", o.Path, names[i])
				}
			}
			if o.Schema.Target != nil {
				return failed(printEstimates(cmd.OutOrStdout(), *o.Schema.Target, names, outputs, asJSON))
			}
			return failed(printPredictions(cmd.OutOrStdout(), o.Schema.Classes, names, outputs, asJSON))
		},
	}
	sets.register(cmd)
	cmd.Flags().StringVar(&id, "id", "", "the `column` whose cells name the rows in the output, in place of their numbers")
	cmd.Flags().StringVar(&source, "data", "", "the `name` or path of the data that a file from PyTorch was trained on")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// openForInputs returns the model, and how to load the inputs at a path for it. Rows are named by the column id.
func (f *modelFile) openForInputs(path, id string, sets overrides) (m learning.Predictor, o datasets.Options, err error) {
	if f.foreign { // the other keys describe the model and its data
		sets = slices.DeleteFunc(slices.Clone(sets), func(assignment string) bool { return !isForReading(assignment) })
	} else if f.source != "" {
		return nil, o, fmt.Errorf("--data is for files without metadata, and %s says itself how to feed it", f.path)
	}
	if o, err = inputOptions(sets); err != nil {
		return nil, o, err
	}
	o.Path = path
	o.User = id
	o.Note = f.note
	if f.foreign {
		m, err = f.openForeign(o)
	} else {
		m, err = openOwn(f.path, f.about)
	}
	if err != nil {
		return nil, o, err
	}
	if !m.Independent() {
		f.note("this model normalises with each batch's own statistics, so its answers hold only for a large and " +
			"mixed set of inputs; of a scalefl run, a level-N.safetensors answers each input by itself")
	}
	o.Schema = new(m.Schema())
	return m, o, nil
}

// readingKeys say how a file is read, which a model file leaves open.
var readingKeys = []string{"data.missing", "data.decimal", "data.encoding", "data.sheet", "data.layout", "data.resize"}

func isForReading(assignment string) bool {
	return slices.ContainsFunc(readingKeys, func(key string) bool { return strings.HasPrefix(assignment, key) })
}

// inputOptions says how to read the inputs. Only what the model file leaves open can be set.
func inputOptions(sets overrides) (datasets.Options, error) {
	for _, assignment := range sets {
		if !isForReading(assignment) {
			return datasets.Options{}, fmt.Errorf("--set %s: only %s can be set; the model file fixes the rest",
				assignment, strings.Join(readingKeys, ", "))
		}
	}
	config := configs.Default()
	if err := sets.apply(config); err != nil {
		return datasets.Options{}, err
	}
	if config.Data.Missing == "drop" {
		return datasets.Options{}, errors.New(`predict answers for every row, so data.missing cannot be "drop"; use "mean"`)
	}
	d := config.Data
	o := datasets.Options{Decimal: d.Decimal, Encoding: d.Encoding, Sheet: d.Sheet, Layout: d.Layout, Resize: d.Resize}
	if config.IsSet("data.missing") { // otherwise gaps are filled in
		o.Missing = d.Missing
	}
	return o, nil
}

func printEstimates(w io.Writer, target datasets.Target, names []string, outputs [][]float32, asJSON bool) error {
	estimates := make([]estimate, len(names))
	for i, name := range names {
		estimates[i] = estimate{name, target.Unscale(outputs[i][0])}
	}
	if asJSON {
		return printJSON(w, map[string]any{"predictions": estimates})
	}
	// An output has about seven digits, and they count from the targets' deviation, however large their mean is.
	decimals := max(0, 6-int(math.Floor(math.Log10(target.Std))))
	out := csv.NewWriter(bufio.NewWriterSize(w, 64<<10))
	_ = out.Write([]string{"input", "value"}) // the writer keeps its error
	for _, e := range estimates {
		_ = out.Write([]string{sheet.Cell(e.Input), strconv.FormatFloat(e.Value, 'f', decimals, 64)})
	}
	out.Flush()
	return out.Error()
}

func printPredictions(w io.Writer, classes, names []string, logits [][]float32, asJSON bool) error {
	predictions := make([]prediction, len(names))
	for i, name := range names {
		predictions[i] = prediction{name, classes[softmax.Best(logits[i])], make([]float64, len(classes))}
		softmax.Of(predictions[i].Probabilities, logits[i], 1)
	}
	if asJSON {
		return printJSON(w, map[string]any{"classes": classes, "predictions": predictions})
	}
	return writePredictions(w, classes, predictions)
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
