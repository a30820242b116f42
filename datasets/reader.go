package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/images"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// reader reads the files of one data set, and holds what they must have in common.
// A schema sets that, or else the first file, so a test set is always read as its training set was.
type reader struct {
	tables     table.Reader
	imageShape [3]int // zero while it is open
	notes      []string
}

// newReader checks the options that name a choice, before any file is opened.
func newReader(o Options) (*reader, error) {
	if err := checkChoice("treatment of missing values", o.Missing, "refuse", "mean", "drop"); err != nil {
		return nil, err
	}
	if err := checkChoice("decimal mark", o.Decimal, "auto", "point", "comma"); err != nil {
		return nil, err
	}
	encoding, err := textfile.Encoding(o.Encoding)
	if err != nil {
		return nil, err
	}
	r := &reader{tables: table.Reader{
		Label: o.Label, User: o.User, Ignore: o.Ignore, Categorical: o.Categorical,
		Missing: o.Missing, Decimal: o.Decimal, Encoding: encoding, Classes: vocab.New(o.Classes),
	}}
	if o.Schema != nil {
		r.follow(o.Schema)
	}
	return r, nil
}

// checkChoice accepts one of the known choices, and "" for the default.
func checkChoice(kind, choice string, known ...string) error {
	if choice != "" && !slices.Contains(known, choice) {
		return suggest.Unknown(kind, choice, known)
	}
	return nil
}

// follow makes the reader take what a saved model takes.
func (r *reader) follow(s *Schema) {
	r.imageShape = s.Shape
	r.tables.ForModel = true
	r.tables.Classes = vocab.New(s.Labels)
	r.tables.Label = cmp.Or(r.tables.Label, s.LabelColumn)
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
	if errors.Is(err, table.ErrNotText) {
		return nil, fmt.Errorf("%s: %w", f.Join(name), errUnknownFormat)
	}
	r.notes = append(r.notes, notes...)
	return samples, err
}

func (r *reader) readImages(list images.List) (*raw.Samples, error) {
	samples, err := list.Read(r.imageShape)
	if err != nil {
		return nil, err
	}
	r.imageShape = samples.Shape
	return samples, nil
}
