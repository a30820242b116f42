// Package table reads CSV and TSV files as people and spreadsheets save them.
//
// A file is read in one pass. Its start decides the dialect: the separator, the titles and the header. Its columns'
// names then give the layout, and a parser turns each row into floats. What is ambiguous is refused, with the remedy.
package table

import (
	"errors"
	"fmt"

	"golang.org/x/text/encoding"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/text/textfile"
)

const (
	maxColumns    = 100_000
	maxCategories = 1000 // of one column
	maxRowBytes   = 4 << 20
)

// ErrNotText is returned for a binary file.
var ErrNotText = errors.New("this is not a text file")

// Reader reads the tables of one data set. They share their fields and vocabularies,
// so a code means the same in the test file as in the training file.
type Reader struct {
	// These are as in datasets.Options. The first file sets Label to its own spelling.
	Label, User         string
	Ignore, Categorical []string
	Missing, Decimal    string
	Relabel             map[string]string
	Regression          bool

	// Encoding is that of the files, or nil to detect it.
	Encoding encoding.Encoding
	// Sheet names the sheet to read from a workbook.
	Sheet string
	// FirstRules is set if a file must be read as it was under data.rules = 1.
	FirstRules bool
	// Fields are the columns that make features. If they are nil, the first file decides them.
	Fields []raw.Field
	// Classes numbers the labels. It must not be nil.
	Classes *vocab.Vocabulary
	// ForModel is set if the fields and classes are those of a saved model, so that no file may decide them.
	ForModel bool
	// Unlabelled is set if the rows are inputs to predict, which need no labels.
	Unlabelled bool
}

// Read reads a file, and returns its rows and the notes that the user should see. Errors start with its path.
func (r *Reader) Read(f files.Folder, name string) (samples *raw.Samples, notes []string, err error) {
	path := f.Join(name)
	var p *parser
	err = r.open(f, name, func(file *rows) error {
		p, err = r.parse(file)
		return err
	})
	if _, hasLine := errors.AsType[lineError](err); hasLine {
		return nil, nil, fmt.Errorf("%s:%w", path, err)
	}
	if err != nil {
		return nil, nil, textfile.Blame(path, err)
	}
	for _, note := range p.notes() {
		notes = append(notes, path+": "+note)
	}
	return p.out, notes, nil
}

// parse reads a file's rows to their end.
func (r *Reader) parse(file *rows) (*parser, error) {
	decidesFields := r.Fields == nil
	if decidesFields && r.ForModel {
		return nil, errors.New("this is a table, and the model was not trained on one")
	}
	columns, err := r.locate(file)
	if err != nil {
		return nil, lineError{file.firstLine, err}
	}
	p := newParser(r, file, columns)
	if err := p.readRows(); err != nil {
		return nil, err
	}
	if decidesFields {
		if err := p.checkChoices(); err != nil {
			return nil, err
		}
	}
	return p, nil
}
