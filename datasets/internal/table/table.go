// Package table reads tables as people and their programs save them: as text, workbooks, Parquet or ARFF.
//
// A file's start decides the dialect: the separator, the titles and the header. Its columns' names then give the
// layout, and a parser turns each row into floats. A clean table of numbers takes only that one pass.
//
// The parser stops at the first cell that it cannot take. A survey then reads the whole file, and profiles each column.
// Either it finds columns of text, and the parser starts again with those as categories, or it lists all that is
// wrong, with a remedy for each. What is ambiguous is refused.
package table

import (
	"errors"
	"fmt"
	"slices"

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
	// AtSite is set if the files are one site's private share of the data, so that others may have what they lack.
	AtSite bool
	// Fields are the columns that make features. If they are nil, the first file decides them.
	Fields []raw.Field
	// Text names the fields whose categories come from the cells, though Categorical does not ask for that.
	Text []string
	// Classes numbers the labels. It must not be nil.
	Classes *vocab.Vocabulary
	// ForModel is set if the fields and classes are those of a saved model, so that no file may decide them.
	ForModel bool
	// MaySplit is set while a model's test set may have to be held out of the next file, by its users if it has them.
	MaySplit bool
	// Unlabelled is set if the rows are inputs to predict, which need no labels.
	Unlabelled bool
}

// Read reads a file, and returns its rows and the notes that the user should see.
// What is wrong with its columns and cells is a Refusal. Other errors start with its path.
func (r *Reader) Read(f files.Folder, name string) (samples *raw.Samples, notes []string, err error) {
	in := &input{Folder: f, name: name}
	samples, notes, err = r.read(in)
	return samples, notes, in.explain(err)
}

func (r *Reader) read(in *input) (samples *raw.Samples, notes []string, err error) {
	path := in.Join(in.name)
	before := r.clone()
	text := map[int]bool{} // the places of the columns that were found to hold text
	for {
		var p *parser
		opened := false
		err := r.open(in, func(file *rows) (err error) {
			opened = true
			p, err = r.parse(file, text)
			return err
		})
		if err == nil {
			for _, note := range p.notes() {
				notes = append(notes, path+": "+note)
			}
			return p.out, notes, nil
		}
		_, inLine := errors.AsType[lineError](err)
		needsSurvey := opened && (inLine || errors.Is(err, errMistaken))
		if !needsSurvey {
			return nil, nil, place(path, err)
		}
		s, surveyErr := before.surveyFile(in, text)
		switch {
		case surveyErr != nil:
			return nil, nil, place(path, surveyErr)
		case s.problems != nil:
			return nil, nil, s.problems
		case s.text == nil:
			return nil, nil, place(path, err)
		}
		// Only a first file has such columns, so no samples refer to the vocabularies that are replaced.
		for _, column := range s.text {
			text[column] = true
		}
		*r = *before.clone()
	}
}

// clone returns a Reader that later files do not change.
func (r *Reader) clone() *Reader {
	c := *r
	c.Classes = r.Classes.Clone()
	c.Fields = slices.Clone(r.Fields)
	for i, f := range c.Fields {
		if f.IsCategorical() {
			c.Fields[i].Categories = f.Categories.Clone()
		}
	}
	return &c
}

// place puts a file's path, and the line if the error has one, in front of it.
func place(path string, err error) error {
	if _, hasLine := errors.AsType[lineError](err); hasLine {
		return fmt.Errorf("%s:%w", path, err)
	}
	return textfile.Blame(path, err)
}

func (r *Reader) surveyFile(in *input, text map[int]bool) (s *survey, err error) {
	err = r.open(in, func(file *rows) error {
		s, err = r.clone().survey(file, in.Join(in.name), text)
		return err
	})
	return s, err
}

// parse reads a file's rows to their end.
func (r *Reader) parse(file *rows, text map[int]bool) (*parser, error) {
	if r.Fields == nil && r.ForModel {
		return nil, errors.New("this is a table, and the model was not trained on one")
	}
	var found findings
	columns := r.locate(file, text, &found)
	if found.problems != nil {
		return nil, errMistaken
	}
	p := newParser(r, file, columns)
	if err := p.readRows(); err != nil {
		return nil, err
	}
	if columns.isFirst {
		if err := p.checkChoices(); err != nil {
			return nil, err
		}
	}
	return p, nil
}
