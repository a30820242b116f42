package table

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// parser turns the rows of one file into samples.
type parser struct {
	*Reader
	rows    *rows
	columns layout
	decimal decimalMark
	relabel relabeller
	out     *raw.Samples

	dropped int // rows
	filled  int // values
}

func newParser(r *Reader, file *rows, columns layout) *parser {
	p := &parser{Reader: r, rows: file, columns: columns, relabel: newRelabeller(r.Relabel)}
	p.out = &raw.Samples{Shape: [3]int{len(r.Fields), 1, 1}, Fields: r.Fields}
	if r.Decimal == point || r.Decimal == comma {
		p.decimal.decide(r.Decimal, "data.decimal")
	}
	return p
}

// readRows reads to the end of the file, and settles what only the whole of it can tell.
func (p *parser) readRows() error {
	for {
		cells, err := p.rows.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := p.reserve(); err != nil {
			return err
		}
		if err := p.addRow(cells); err != nil {
			return err
		}
	}
	switch {
	case p.out.Len() == 0 && p.dropped > 0:
		return fmt.Errorf("all %d rows have a missing value; "+
			`put empty columns in data.ignore, or set data.missing = "mean"`, p.dropped)
	case p.out.Len() == 0:
		return errors.New("there are no rows below the header")
	}
	return p.decimal.settle(p.out)
}

// reserve makes room for as many rows as the file's size and those so far suggest.
// Growing by append alone leaves several times the table's size behind as garbage.
func (p *parser) reserve() error {
	const margin = 1.05
	expected := 0.0
	if p.out.Len() >= sniffedRows {
		expected = margin * float64(len(p.out.Floats)) / p.rows.progress()
		expected = min(expected, limits.Floats)
	}
	return p.out.GrowFloats(len(p.Fields), int(expected))
}

// blame places an error in a column of the current row.
func (p *parser) blame(column int, err error) error {
	return lineError{p.rows.line(), fmt.Errorf("column %.40q: %w", p.rows.names[column], err)}
}

func (p *parser) addRow(cells []string) error {
	// A row is dropped before any cell is read, so that it adds no category or class.
	if p.Missing == "drop" && p.isIncomplete(cells) {
		p.dropped++
		return nil
	}
	if p.out.Len() == limits.Samples || len(p.out.Floats) > limits.Floats {
		return fmt.Errorf("the table is over the limit of %d rows or %s of values",
			limits.Samples, humanize.IBytes(limits.Bytes))
	}
	for i, column := range p.columns.fields {
		v, err := p.value(p.Fields[i], cells[column])
		if err != nil {
			return p.blame(column, err)
		}
		p.out.Floats = append(p.out.Floats, v)
	}
	if column := p.columns.user; column != absent {
		if cells[column] == "" && !p.Unlabelled {
			return p.blame(column, errors.New(`the user is missing; fill it in, or set data.missing = "drop"`))
		}
		p.out.Users.Add(cells[column])
	}
	if p.Regression && p.columns.label != absent {
		if err := p.addTarget(cells[p.columns.label]); err != nil {
			return p.blame(p.columns.label, err)
		}
		p.out.Labels.Add("")
		return nil
	}
	label, err := p.label(cells)
	if err != nil {
		return p.blame(p.columns.label, err)
	}
	p.out.Labels.Add(label)
	return nil
}

// isIncomplete reports whether a row lacks any value that is read from it.
func (p *parser) isIncomplete(cells []string) bool {
	for i, column := range p.columns.fields {
		if isMissingIn(p.Fields[i], cells[column]) {
			return true
		}
	}
	if p.columns.label != absent && p.lacksLabel(cells[p.columns.label]) {
		return true
	}
	return p.columns.user != absent && cells[p.columns.user] == ""
}

// label returns a row's label as the classes spell it, or "" if the file has no labels.
func (p *parser) label(cells []string) (string, error) {
	if p.columns.label == absent {
		return "", nil
	}
	cell := cells[p.columns.label]
	if p.lacksLabel(cell) {
		return "", fmt.Errorf(`the label is missing (%q); fill it in, or set data.missing = "drop"`, cell)
	}
	cell = p.relabel.apply(cell)
	known := len(p.Classes.Names)
	code, err := p.Classes.Code(cell, limits.Classes, "data.classes")
	if err != nil && p.Classes.Closed {
		return "", fmt.Errorf("%w, or map it to a class with data.relabel", err)
	}
	if err != nil {
		return "", err
	}
	label := p.Classes.Names[code]
	isNew := code == known
	if isNew && strings.ContainsAny(label, ".,") && isNumber(label) {
		return "", fmt.Errorf("the label %.40q is not a whole number or text; "+
			"set data.label to the column of classes, or list such labels in data.classes", cell)
	}
	return label, nil
}

func (p *parser) lacksLabel(cell string) bool {
	if p.Regression {
		return isMissingNumber(cell)
	}
	_, mapped := p.Relabel[cell]
	return !mapped && isMissingText(p.Classes, cell)
}

// addTarget reads the number to predict.
func (p *parser) addTarget(cell string) error {
	if p.lacksLabel(cell) {
		return fmt.Errorf(`the label is missing (%q); fill it in, or set data.missing = "drop"`, cell)
	}
	n, ok := parseNumber(cell)
	if !ok {
		return fmt.Errorf(`%.40q is not a number, which data.task = "regression" needs`, cell)
	}
	v, err := p.number(n, p.Label, cell, ambiguousCell{at: len(p.out.Targets), isTarget: true})
	p.out.Targets = append(p.out.Targets, v)
	return err
}

// value returns a cell as a float: a number, a category's code, or NaN for a missing value.
func (p *parser) value(f raw.Field, cell string) (float32, error) {
	if f.IsCategorical() {
		if isMissingText(f.Categories, cell) {
			return p.missing(cell)
		}
		code, err := f.Categories.Code(cell, maxCategories, `data.categorical (as "column=a|b")`)
		return float32(code), err
	}
	n, ok := parseNumber(cell)
	switch {
	case ok:
		v, err := p.number(n, f.Name, cell, ambiguousCell{at: len(p.out.Floats)})
		return float32(v), err
	case isMissingNumber(cell):
		return p.missing(cell)
	case p.ForModel:
		return 0, fmt.Errorf("%.40q is not a number; correct the cell", cell)
	default:
		return 0, fmt.Errorf("%.40q is not a number; correct the cell, "+
			"or for a column of text set data.categorical = [%q], or %s; "+
			"if it holds the classes, set data.label = %[2]q", cell, f.Name, HowToIgnore(f.Name))
	}
}

// missing returns the NaN that scaling will fill in, if the user has asked for that.
func (p *parser) missing(cell string) (float32, error) {
	if p.Missing != "mean" {
		return 0, fmt.Errorf(`the value is missing (%q); fill it in, or set data.missing to "mean" or "drop"`, cell)
	}
	p.filled++
	return float32(math.NaN()), nil
}

// notes says what was guessed about the file, or changed in it.
func (p *parser) notes() (notes []string) {
	notes = append(notes, p.rows.notes...)
	if unused := p.relabel.unused(); len(unused) > 0 && !p.ForModel {
		notes = append(notes, fmt.Sprintf("no row has the labels %.40q, which data.relabel names", unused))
	}
	if p.dropped > 0 {
		total := p.dropped + p.out.Len()
		notes = append(notes, fmt.Sprintf("%d of %d rows are dropped for a missing value", p.dropped, total))
	}
	if p.filled > 0 {
		notes = append(notes, fmt.Sprintf("%d missing values are filled in", p.filled))
	}
	return notes
}
