package datasets

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// inferSchema sets the schema from the options and the data. The test set adds only its labels and
// categories, and nothing of its values, so that a score on it stays honest.
func (d *Dataset) inferSchema(o Options, train, test *raw.Samples) error {
	labels, err := chooseLabels(o.Classes, train, test)
	if err != nil {
		return err
	}
	d.Schema = Schema{Shape: train.Shape, Labels: labels, Classes: slices.Clone(labels)}
	d.noteLabels(train, test)
	switch {
	case train.IsTable():
		return d.inferColumns(o, train)
	case train.Bytes != nil:
		d.Schema.Mean, d.Schema.Std, err = givenScaling(o, train.Shape[0])
	}
	return err
}

// chooseLabels returns the labels in the order of their classes: the listed ones, or else those found, sorted.
func chooseLabels(listed []string, train, test *raw.Samples) ([]string, error) {
	if vocab.HasRepeats(listed) {
		return nil, fmt.Errorf("data.classes lists a label twice: %s", vocab.Abbreviate(listed))
	}
	labels := slices.Clone(listed)
	if len(labels) == 0 {
		labels = vocab.Sort(slices.Concat(train.Labels.Values, test.Labels.Values))
	}
	if n := len(labels); n < 2 || n > limits.Classes {
		return nil, fmt.Errorf("the number of different labels must be 2 to %d, and it is %d: %s; "+
			"data.classes can list those that this data lacks", limits.Classes, n, vocab.Abbreviate(labels))
	}
	return labels, nil
}

// noteLabels tells the user if the labels are not the numbers of their classes, or if some cannot be learnt.
func (d *Dataset) noteLabels(train, test *raw.Samples) {
	labels := d.Schema.Labels
	for class, label := range labels {
		if label != strconv.Itoa(class) {
			d.notef("the labels %s become the classes 0 to %d", vocab.Abbreviate(labels), len(labels)-1)
			break
		}
	}
	unseen := slices.DeleteFunc(slices.Clone(test.Labels.Values), train.Labels.Has)
	if len(unseen) > 0 {
		d.notef("these test labels never occur in training: %s", vocab.Abbreviate(vocab.Sort(unseen)))
	}
}

// givenScaling returns the options' mean and deviation for each channel, or each column of numbers.
func givenScaling(o Options, channels int) (mean, std []float32, err error) {
	mean, err = perChannel("data.mean", o.Mean, channels)
	if err != nil {
		return nil, nil, err
	}
	std, err = perChannel("data.std", o.Std, channels)
	if err != nil {
		return nil, nil, err
	}
	for _, deviation := range std {
		if !(deviation > 0) { // which NaN is not either
			return nil, nil, fmt.Errorf("data.std must be above 0, and it is %v", o.Std)
		}
	}
	return mean, std, nil
}

// perChannel repeats a single value for every channel. The default is 0.5.
func perChannel(key string, given []float64, channels int) ([]float32, error) {
	if len(given) == 0 {
		given = []float64{0.5}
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

// inferColumns sets the part of the schema that turns a table's columns into features.
func (d *Dataset) inferColumns(o Options, train *raw.Samples) error {
	mean, std, err := d.columnScaling(o, train)
	if err != nil {
		return err
	}
	s := &d.Schema
	numeric := 0 // columns of numbers so far
	for _, f := range train.Fields {
		if !f.IsCategorical() {
			s.Columns = append(s.Columns, Column{Name: f.Name})
			s.addFeature(mean[numeric], std[numeric])
			numeric++
			continue
		}
		categories := slices.Clone(f.Categories.Names)
		if len(categories) == 0 {
			return errNoValues(f)
		}
		if !f.Categories.Closed {
			vocab.Sort(categories) // so that the order of the rows does not matter
		}
		s.Columns = append(s.Columns, Column{Name: f.Name, Categories: categories})
		for range categories {
			s.addFeature(0, 1) // which leaves it 0 or 1
		}
	}
	s.Shape = [3]int{len(s.Mean), 1, 1}
	return nil
}

func (s *Schema) addFeature(mean, std float32) {
	s.Mean = append(s.Mean, mean)
	s.Std = append(s.Std, std)
}

// columnScaling returns the mean and deviation of each column of numbers: the given ones, or the rows' own.
func (d *Dataset) columnScaling(o Options, train *raw.Samples) (mean, std []float32, err error) {
	if len(o.Mean) > 0 && len(o.Std) > 0 {
		numeric := slices.DeleteFunc(slices.Clone(train.Fields), raw.Field.IsCategorical)
		return givenScaling(o, len(numeric))
	}
	if len(o.Mean) > 0 || len(o.Std) > 0 {
		d.notef("a table takes data.mean and data.std only together, so the training rows' own are used")
	}
	columns := make([]moments, len(train.Fields))
	for row := range slices.Chunk(train.Floats, len(columns)) {
		for i, v := range row {
			columns[i].add(float64(v))
		}
	}
	for i, f := range train.Fields {
		if f.IsCategorical() {
			continue
		}
		if columns[i].count == 0 {
			return nil, nil, errNoValues(f)
		}
		mean = append(mean, columns[i].mean())
		std = append(std, columns[i].deviation())
	}
	return mean, std, nil
}

func errNoValues(f raw.Field) error {
	return fmt.Errorf("the column %.40q has no value in the training rows; %s", f.Name, table.HowToIgnore(f.Name))
}

// moments gives a column's mean and standard deviation in one pass.
//
// The sums are taken about the first value, so that a large offset costs no precision. Each product is
// converted before it is added, which forbids fusing the two: that would differ between processors.
type moments struct {
	count        float64
	origin       float64
	sum, squares float64
}

// add skips a missing value, which is NaN.
func (m *moments) add(x float64) {
	if math.IsNaN(x) {
		return
	}
	if m.count == 0 {
		m.origin = x
	}
	m.count++
	x -= m.origin
	m.sum += x
	m.squares += float64(x * x)
}

func (m *moments) mean() float32 { return float32(m.origin + m.sum/m.count) }

// deviation is 1 for a constant column, so that it can be divided by.
func (m *moments) deviation() float32 {
	shift := m.sum / m.count
	deviation := float32(math.Sqrt(m.squares/m.count - float64(shift*shift)))
	if !(deviation > 0) { // rounding can make the variance negative, and its root NaN
		return 1
	}
	return deviation
}
