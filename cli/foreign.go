package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
)

// openForeign reads a file without metadata as the model that the config names. The schema is that of the data,
// if any is named. Otherwise it is put together from the tensors' shapes, the [data] keys, and the inputs if there are any.
func (f *modelFile) openForeign(inputs datasets.Options) (learning.Predictor, error) {
	if f.namesData() {
		o, err := f.dataOptions()
		if err != nil {
			return nil, err
		}
		m, _, err := f.openForData(o)
		return m, err
	}
	schema, err := f.guessSchema(inputs)
	if err != nil {
		return nil, err
	}
	f.noteFolderOrder(inputs.Path, schema)
	return f.openAs(schema)
}

// openForData reads a foreign file as a model that was trained on some data, and returns that too.
func (f *modelFile) openForData(o datasets.Options) (learning.Predictor, *datasets.Dataset, error) {
	data, err := datasets.Load(o)
	if err != nil {
		return nil, nil, err
	}
	schema := data.Schema
	if !f.fromRun { // a learner in a run was given the data as it is now loaded
		f.noteScaling(data)
		f.noteFolderOrder(o.Path, schema)
		if schema.Target != nil {
			schema.Target = f.unscaledTarget()
		}
	}
	m, err := f.openAs(schema)
	return m, data, err
}

func (f *modelFile) openAs(schema datasets.Schema) (learning.Predictor, error) {
	config := f.config.Clone()
	config.Model.Init = f.path
	return nativeModel(learning.Request{Config: config, Schema: schema})
}

func (f *modelFile) unscaledTarget() *datasets.Target {
	f.note("the model's output is taken for the number to predict, without scaling")
	return &datasets.Target{Std: 1}
}

func (f *modelFile) scalingIsGiven() bool {
	return len(f.config.Data.Mean) > 0 && len(f.config.Data.Std) > 0
}

// noteScaling states the scaling that was assumed, as the file cannot say what it was trained with.
func (f *modelFile) noteScaling(data *datasets.Dataset) {
	const remedy = "if the model was trained with another scaling, set data.mean and data.std"
	switch s := data.Schema; {
	case f.scalingIsGiven():
	case len(s.Columns) > 0:
		f.note(fmt.Sprintf("the columns are scaled by their means and deviations in %s; %s", data.Source, remedy))
	case len(s.Mean) > 0:
		f.note(fmt.Sprintf("pixels of 0 to 1 are scaled by the mean %v and the deviation %v; %s", s.Mean, s.Std, remedy))
	}
}

func (f *modelFile) noteFolderOrder(data string, s datasets.Schema) {
	if warning := modelfile.FolderOrder(data, s.Labels); warning != "" && len(f.config.Data.Classes) == 0 {
		f.note(warning)
	}
}

// guessSchema makes a schema for a model of which no data is named.
func (f *modelFile) guessSchema(inputs datasets.Options) (s datasets.Schema, err error) {
	if inputs.Path != "" {
		o := fromconfig.Data(f.config)
		o.Path = inputs.Path
		o.User = cmp.Or(inputs.User, o.User)
		if s, err = datasets.InputSchema(o); err != nil {
			return s, err
		}
	}
	height, width := max(1, s.Shape[1]), max(1, s.Shape[2])
	if size := f.config.Data.Resize; len(size) > 0 {
		height, width = size[0], size[len(size)-1]
		s.Resize = true
	}
	channels, outputs, err := f.ends(height, width)
	if err != nil {
		return s, err
	}
	s.Shape = [3]int{channels, height, width}
	if height*width == 1 {
		if err := f.guessColumns(&s, inputs.Path); err != nil {
			return s, err
		}
	}
	if err := f.guessScaling(&s); err != nil {
		return s, err
	}
	return s, f.guessOutputs(&s, outputs)
}

// ends returns how many channels of this size the file's first layer takes, and how many outputs its last one gives.
func (f *modelFile) ends(height, width int) (channels, outputs int, err error) {
	// The tensors' names depend on neither number, so any model of this architecture tells which to look at.
	config := f.config.Clone()
	config.Model.Init = ""
	anyData := datasets.Schema{Shape: [3]int{1, height, width}, Classes: []string{"0", "1"}}
	like, err := nativeModel(learning.Request{Config: config, Schema: anyData})
	if err != nil {
		return 0, 0, fmt.Errorf("%w; %s", err, howToDescribe)
	}
	shapes, err := modelfile.Shapes(f.path, like.Layout())
	if err != nil {
		return 0, 0, fmt.Errorf("%w; %s", err, howToDescribe)
	}
	first, last := shapes[0], shapes[len(shapes)-1]
	switch len(first) {
	case 1: // a norm has a weight for each channel
		channels = first[0]
	case 2: // a dense layer has one for each output and each value of a sample
		channels = first[1] / (height * width)
	case 4: // a convolution has a window for each output and each channel
		channels = first[1]
	}
	const most = 1 << 20 // far above real use, so that a damaged header cannot ask for the memory of all their names
	if channels < 1 || channels > most || len(last) != 1 || last[0] < 1 || last[0] > most {
		return 0, 0, fmt.Errorf("%s: the first or the last layer does not fit the model %s; %s",
			f.path, config.Model.Name, howToDescribe)
	}
	return channels, last[0], nil
}

const howToDescribe = "the file has no Starling metadata, so say what it holds with --set model.name=... and the like, " +
	"and name its data with --data, or the size of its images with --set data.resize=..."

// guessColumns settles which of the schema's columns, those of the table at path, the model takes.
func (f *modelFile) guessColumns(s *datasets.Schema, path string) error {
	features := s.Shape[0]
	hasCategories := func(c datasets.Column) bool { return len(c.Categories) > 0 }
	switch {
	case s.Columns == nil:
		for i := range features { // as in a table without a header
			s.Columns = append(s.Columns, datasets.Column{Name: strconv.Itoa(i + 1)})
		}
	case slices.ContainsFunc(s.Columns, hasCategories):
		return fmt.Errorf("%s has the column of text %.40q, and %s does not say what categories it knows; "+
			"name its training table with --data, or leave the column out with data.ignore",
			path, s.Columns[slices.IndexFunc(s.Columns, hasCategories)].Name, f.path)
	case len(s.Columns) == features:
		f.note(fmt.Sprintf("the model takes %d columns, so %.40q is left out as the label", features, s.LabelColumn))
	case len(s.Columns) == features-1 && f.config.Data.Label == "":
		s.Columns = append(s.Columns, datasets.Column{Name: s.LabelColumn})
		s.LabelColumn = ""
	default:
		return fmt.Errorf("%s has %d columns, but %s takes %d; name its training table with --data, "+
			"or leave columns out with data.ignore", path, len(s.Columns)+1, f.path, features)
	}
	return nil
}

// guessScaling applies data.mean and data.std. Without them, columns are left as they are, and pixels get the usual 0.5.
func (f *modelFile) guessScaling(s *datasets.Schema) (err error) {
	mean, std, kind := 0.0, 1.0, "values"
	if s.Columns == nil {
		mean, std, kind = 0.5, 0.5, "pixels of 0 to 1"
	}
	d := f.config.Data
	if s.Mean, err = forEachChannel("data.mean", d.Mean, mean, s.Shape[0]); err != nil {
		return err
	}
	if s.Std, err = forEachChannel("data.std", d.Std, std, s.Shape[0]); err != nil {
		return err
	}
	if len(d.Mean) == 0 && len(d.Std) == 0 {
		f.note(fmt.Sprintf("%s are scaled by the mean %v and the deviation %v; if the model was trained with "+
			"another scaling, set data.mean and data.std, or name its data with --data", kind, mean, std))
	}
	return nil
}

// forEachChannel returns a key's values, which may be one for all channels, or none for the usual one.
func forEachChannel(key string, given []float64, usual float64, channels int) ([]float32, error) {
	if len(given) == 0 {
		given = []float64{usual}
	}
	if len(given) != 1 && len(given) != channels {
		return nil, fmt.Errorf("%s has %d values; give one, or one for each of the %d channels or columns",
			key, len(given), channels)
	}
	values := make([]float32, channels)
	for c := range values {
		values[c] = float32(given[c%len(given)])
	}
	return values, nil
}

// guessOutputs names the classes as data.classes does, or else by their numbers. A single output is a regression's.
func (f *modelFile) guessOutputs(s *datasets.Schema, outputs int) error {
	d := f.config.Data
	switch {
	case len(d.Classes) > 0 && len(d.Classes) != outputs:
		return fmt.Errorf("data.classes lists %d classes, but %s has %d outputs", len(d.Classes), f.path, outputs)
	case outputs == 1 || d.Task == "regression":
		s.Target = f.unscaledTarget()
		return nil
	case len(d.Classes) > 0:
		s.Labels = d.Classes
	default:
		f.note(fmt.Sprintf("the classes are named 0 to %d, after the model's outputs; data.classes can name them", outputs-1))
		for class := range outputs {
			s.Labels = append(s.Labels, strconv.Itoa(class))
		}
	}
	s.Classes = s.Labels
	return nil
}
