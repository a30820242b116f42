package datasets

import (
	"fmt"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// inferColumns sets the part of the schema that turns a table's columns into features.
func (d *Dataset) inferColumns(o Options, train *raw.Samples) error {
	spreads := columnSpreads(train)
	if err := refuseEmpty(o, train.Fields, spreads); err != nil {
		return err
	}
	if err := d.Schema.setColumns(o, train.Fields, spreads); err != nil {
		return err
	}
	d.noteScaling(o, train.Fields, spreads)
	return nil
}

// scalesTables reports whether the options give a table's scaling.
func (o Options) scalesTables() bool { return len(o.Mean) > 0 && len(o.Std) > 0 }

// setColumns sets the columns and their scaling. There is a spread for each field, though categories have no use for it.
func (s *Schema) setColumns(o Options, fields []raw.Field, spreads []spread) error {
	mean, std, err := columnScaling(o, fields, spreads)
	if err != nil {
		return err
	}
	numeric := 0 // columns of numbers so far
	for _, f := range fields {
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
func columnScaling(o Options, fields []raw.Field, spreads []spread) (mean, std []float32, err error) {
	if o.scalesTables() {
		return givenColumnScaling(o, fields)
	}
	for i, f := range fields {
		if f.IsCategorical() {
			continue
		}
		if spreads[i].Count == 0 {
			return nil, nil, errNoValues(f)
		}
		mean = append(mean, float32(spreads[i].Mean))
		std = append(std, spreads[i].divisor())
	}
	return mean, std, nil
}

func givenColumnScaling(o Options, fields []raw.Field) (mean, std []float32, err error) {
	var numbers, text []string
	for _, f := range fields {
		if f.IsCategorical() {
			text = append(text, f.Name)
		} else {
			numbers = append(numbers, f.Name)
		}
	}
	mean, std, err = givenScaling(o, len(numbers))
	if err != nil && text != nil { // one odd cell may have turned a column of numbers into text
		err = fmt.Errorf("%w; here the columns %s hold numbers, and %s hold text",
			err, vocab.Abbreviate(numbers), vocab.Abbreviate(text))
	}
	return mean, std, err
}

// columnSpreads returns the spread of each of a table's fields.
func columnSpreads(samples *raw.Samples) []spread {
	columns := make([]moments, len(samples.Fields))
	for row := range slices.Chunk(samples.Floats, len(columns)) {
		for i, v := range row {
			columns[i].add(float64(v))
		}
	}
	spreads := make([]spread, len(columns))
	for i := range columns {
		spreads[i] = columns[i].spread()
	}
	return spreads
}

// refuseEmpty lists the columns that can be neither scaled nor divided into categories.
func refuseEmpty(o Options, fields []raw.Field, spreads []spread) error {
	var empty table.Refusal
	for i, f := range fields {
		isEmpty := spreads[i].Count == 0 && !o.scalesTables()
		if f.IsCategorical() {
			isEmpty = len(f.Categories.Names) == 0
		}
		if isEmpty {
			empty = append(empty, table.Problem{Text: o.Path + ": " + errNoValues(f).Error(), Remedy: table.Ignoring(f.Name)})
		}
	}
	if empty == nil {
		return nil
	}
	return empty
}

func errNoValues(f raw.Field) error {
	return fmt.Errorf("the column %.40q has no value in the training rows; %s", f.Name, table.HowToIgnore(f.Name))
}
