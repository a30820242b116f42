package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// setUpTables checks the options for tables, and hands them to their reader.
func (r *reader) setUpTables() error {
	o := r.options
	if err := checkChoice("treatment of missing values", o.Missing, "refuse", "mean", "drop"); err != nil {
		return err
	}
	if err := checkChoice("decimal mark", o.Decimal, "auto", "point", "comma"); err != nil {
		return err
	}
	encoding, err := textfile.Encoding(o.Encoding)
	if err != nil {
		return err
	}
	r.tables = table.Reader{
		Label: o.Label, User: o.User, Ignore: o.Ignore, Categorical: o.Categorical,
		Missing: o.Missing, Decimal: o.Decimal, Encoding: encoding, Classes: vocab.New(o.Classes),
		Relabel: o.Relabel, Regression: o.regression(), Sheet: o.Sheet, FirstRules: o.firstRules(),
		AtSite: o.AtSite,
	}
	if o.Schema != nil {
		r.followColumns(o.Schema)
	}
	return nil
}

// followColumns makes the reader take the tables that a saved model takes.
func (r *reader) followColumns(s *Schema) {
	r.tables.ForModel = true
	r.tables.MaySplit = r.options.TestPath == ""
	r.tables.Classes = vocab.New(s.Labels)
	r.tables.Label = cmp.Or(r.tables.Label, s.LabelColumn)
	r.tables.Relabel = map[string]string{}
	maps.Copy(r.tables.Relabel, s.Relabel)
	maps.Copy(r.tables.Relabel, r.options.Relabel) // a new test set may have labels of its own
	for _, c := range s.Columns {
		f := raw.Field{Name: c.Name}
		if len(c.Categories) > 0 {
			f.Categories = vocab.New(c.Categories)
		}
		r.tables.Fields = append(r.tables.Fields, f)
	}
}

// readTable is the last resort for a file, so one that is not text is of no known format.
func (r *reader) readTable(f files.Folder, name string) (*raw.Samples, error) {
	samples, notes, err := r.tables.Read(f, name)
	r.tables.MaySplit = false // a second file is a test set
	if errors.Is(err, table.ErrNotText) {
		return nil, fmt.Errorf("%s: %w", f.Join(name), errUnknownFormat)
	}
	r.notes = append(r.notes, notes...)
	return samples, err
}
