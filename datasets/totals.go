package datasets

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// The readers have these limits too.
const (
	maxColumns    = 100_000
	maxCategories = 1000 // of one column
)

// totals is all that a site tells of its data. What the options settle is left out.
// The numbers are of the training rows. The test rows add only the names of their labels and categories.
type totals struct {
	Samples int    `json:"samples"`
	Check   uint16 `json:"check"`
	// Form is the part of the schema that does not follow from the values, such as the shape of an image.
	Form    Schema         `json:"form"`
	Labels  map[string]int `json:"labels,omitempty"` // the samples of each
	Target  spread         `json:"target,omitzero"`
	Columns []columnTotals `json:"columns,omitempty"`
}

// columnTotals is a column of text if it has categories, and else one of numbers unless it is empty.
type columnTotals struct {
	Name       string   `json:"name"`
	Categories []string `json:"categories,omitempty"`
	Listed     bool     `json:"listed,omitempty"` // the options fix the categories and their order
	Empty      bool     `json:"empty,omitempty"`  // no training row has a value
	Numbers    spread   `json:"numbers,omitzero"`
}

// measure returns a site's totals, apart from the check.
func (u *unprepared) measure(o Options) (totals, error) {
	t := totals{Samples: u.train.Len()}
	var err error
	if t.Form, err = u.form(o); err != nil {
		return t, err
	}
	switch {
	case !o.Regression:
		t.Labels = countLabels(u.train, u.test)
	case o.Target == nil:
		t.Target = spreadOf(u.train.Targets)
	}
	if u.train.IsTable() {
		t.Columns = measureColumns(o, u.train)
	}
	return t, t.validate()
}

func (u *unprepared) form(o Options) (Schema, error) {
	if u.train.IsTable() {
		return Schema{LabelColumn: u.labelColumn}, nil
	}
	// The outputs are inferred with the rest, so they get a stand-in that asks nothing of the labels.
	o.Regression = true
	o.Target = &Target{Std: math.MaxFloat64}
	err := u.inferSchema(o, u.train, u.test)
	u.Schema.Target = nil
	return u.Schema, err
}

func countLabels(train, test *raw.Samples) map[string]int {
	counts := map[string]int{}
	for _, label := range test.Labels.Values {
		counts[label] = 0
	}
	for row := range train.Len() {
		counts[train.Labels.At(row)]++
	}
	return counts
}

func measureColumns(o Options, train *raw.Samples) []columnTotals {
	spreads := columnSpreads(train)
	columns := make([]columnTotals, len(spreads))
	for i, f := range train.Fields {
		c := columnTotals{Name: f.Name, Empty: spreads[i].Count == 0}
		switch {
		case f.IsCategorical():
			c.Categories = slices.Clone(f.Categories.Names)
			c.Listed = f.Categories.Closed
			if !c.Listed {
				vocab.Sort(c.Categories) // their order of appearance would tell of the first rows
			}
		case !o.scalesTables():
			c.Numbers = spreads[i]
		}
		columns[i] = c
	}
	return columns
}

// parseTotals reads what may have come from another machine.
func parseTotals(text []byte) (*totals, error) {
	t := new(totals)
	if err := json.Unmarshal(text, t); err != nil {
		return nil, err
	}
	return t, t.validate()
}

// validate refuses totals that no data within the limits can have.
func (t *totals) validate() error {
	switch {
	case t.Samples < 1 || t.Samples > limits.Samples:
		return fmt.Errorf("there must be 1 to %d training samples, not %d", limits.Samples, t.Samples)
	case len(t.Labels) > limits.Classes || len(t.Columns) > maxColumns:
		return fmt.Errorf("the limits are %d classes and %d columns", limits.Classes, maxColumns)
	case !t.Target.plausible(t.Samples):
		return errors.New("the targets' mean or deviation is out of range")
	}
	labelled := 0
	for _, count := range t.Labels {
		if count < 0 || count > t.Samples {
			return errors.New("the count of a class is out of range")
		}
		labelled += count
	}
	if len(t.Labels) > 0 && labelled != t.Samples {
		return errors.New("the counts of the classes do not add up to the samples")
	}
	named := map[string]bool{}
	for _, c := range t.Columns {
		name := vocab.Fold(c.Name)
		if named[name] || len(c.Categories) > maxCategories && !c.Listed || !c.Numbers.plausible(t.Samples) {
			return fmt.Errorf("the column %.40q is repeated, or its totals are out of range", c.Name)
		}
		named[name] = true
	}
	return nil
}
