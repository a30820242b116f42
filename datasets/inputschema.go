package datasets

import (
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// InputSchema returns what the inputs at o.Path show of a schema, for a model that came without one: their shape and,
// for a table, the names of its columns. The last column, or o.Label, is given as the LabelColumn, though
// it may be a feature. Categories are those that occur, so they need not be all that the model knows.
func InputSchema(o Options) (Schema, error) {
	o.Schema = nil
	o.Classes = nil
	o.AtSite = true    // like a site's rows, inputs may all have one label
	o.Missing = "drop" // a gap in the last column would otherwise be refused as a missing label
	o.Regression = true
	samples, label, err := sampleInputs(o)
	if err != nil { // the last column may be text
		o.Regression = false
		samples, label, err = sampleInputs(o)
	}
	if err != nil {
		return Schema{}, err
	}
	s := Schema{Shape: samples.Shape}
	for _, f := range samples.Fields {
		column := Column{Name: f.Name}
		if f.IsCategorical() {
			column.Categories = f.Categories.Names
		}
		s.Columns = append(s.Columns, column)
		s.LabelColumn = label
	}
	return s, nil
}

func sampleInputs(o Options) (samples *raw.Samples, label string, err error) {
	r, err := newReader(o)
	if err != nil {
		return nil, "", err
	}
	samples, _, err = r.readInputs(o.Path)
	return samples, r.tables.Label, err
}
