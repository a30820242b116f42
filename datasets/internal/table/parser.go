package table

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// parser turns the rows of one file into samples. It stops at the first fault, and leaves it to a survey to explain it.
type parser struct {
	*Reader
	rows    *rows
	columns layout
	decimal decimalMark
	relabel relabeller
	out     *raw.Samples

	dropped int // rows
	filled  int // values
	// unseen has, by field, some of the cells that count as missing because they are none of its categories.
	unseen map[int]*tally
}

func newParser(r *Reader, file *rows, columns layout) *parser {
	p := &parser{Reader: r, rows: file, columns: columns, relabel: newRelabeller(r.Relabel), unseen: map[int]*tally{}}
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
		return lineError{p.rows.firstLine, fmt.Errorf("all %d rows below have a missing value", p.dropped)}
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
	if p.drops(cells) {
		p.dropped++
		return nil
	}
	if p.out.Len() == limits.Samples || len(p.out.Floats) > limits.Floats {
		return fmt.Errorf("the table is over the limit of %d rows or %s of values",
			limits.Samples, humanize.IBytes(limits.Bytes))
	}
	for i, column := range p.columns.fields {
		v, err := p.value(i, cells[column])
		if err != nil {
			return p.blame(column, err)
		}
		p.out.Floats = append(p.out.Floats, v)
	}
	if column := p.columns.user; column != absent {
		if p.lacksUser(p.columns, cells) {
			return p.blame(column, errMissing)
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

// drops reports whether a row is left out for a missing value. No mean can stand in for a label or a user.
func (p *parser) drops(cells []string) bool {
	if p.Missing != "drop" && p.Missing != "mean" {
		return false
	}
	if p.lacksUser(p.columns, cells) || (p.columns.label != absent && p.lacksLabel(cells[p.columns.label])) {
		return true
	}
	if p.Missing == "mean" {
		return false
	}
	for i, column := range p.columns.fields {
		if isMissingIn(p.Fields[i], cells[column]) {
			return true
		}
	}
	return false
}

var errMissing = errors.New("the value is missing; fill it in, or set data.missing")

// label returns a row's label as the classes spell it, or "" if the file has no labels.
func (p *parser) label(cells []string) (string, error) {
	if p.columns.label == absent {
		return "", nil
	}
	cell := cells[p.columns.label]
	if p.lacksLabel(cell) {
		return "", errMissing
	}
	cell = p.relabel.apply(cell)
	known := len(p.Classes.Names)
	code, err := p.Classes.Code(cell, limits.Classes, "data.classes")
	if err != nil {
		return "", err
	}
	label := p.Classes.Names[code]
	isNew := code == known
	if isNew && isFraction(sighting{cell: label}) {
		return "", fmt.Errorf("the label %.40q is not a whole number or text; "+
			"set data.label to the column of classes, or list such labels in data.classes", cell)
	}
	return label, nil
}

// addTarget reads the number to predict.
func (p *parser) addTarget(cell string) error {
	if p.lacksLabel(cell) {
		return errMissing
	}
	n, ok := p.rows.parseNumber(cell)
	if !ok {
		return fmt.Errorf(`%.40q is not a number, which data.task = "regression" needs`, cell)
	}
	v, err := p.number(n, p.Label, cell, ambiguousCell{at: len(p.out.Targets), isTarget: true})
	p.out.Targets = append(p.out.Targets, v)
	return err
}

// value returns a cell as a float: a number, a category's code, or NaN for a missing value.
func (p *parser) value(field int, cell string) (float32, error) {
	f := p.Fields[field]
	if f.IsCategorical() {
		return p.category(field, cell)
	}
	n, ok := p.rows.parseNumber(cell)
	switch {
	case ok:
		v, err := p.number(n, f.Name, cell, ambiguousCell{at: len(p.out.Floats)})
		return float32(v), err
	case isMissingNumber(cell):
		return p.missing()
	default:
		return 0, fmt.Errorf("%.40q is not a number; correct the cell", cell)
	}
}

func (p *parser) category(field int, cell string) (float32, error) {
	categories := p.Fields[field].Categories
	if isMissingText(categories, cell) {
		return p.missing()
	}
	if !p.takesUnseen(p.columns, categories) {
		code, err := categories.Code(cell, maxCategories, `data.categorical (as "column=a|b")`)
		return float32(code), err
	}
	if code, known := categories.Find(cell); known {
		return float32(code), nil
	}
	if p.unseen[field] == nil {
		p.unseen[field] = new(tally)
	}
	p.unseen[field].add(cell, 0, fewValues)
	return float32(math.NaN()), nil
}

// missing returns the NaN that scaling will fill in, if the user has asked for that.
func (p *parser) missing() (float32, error) {
	if p.Missing != "mean" {
		return 0, errMissing
	}
	p.filled++
	return float32(math.NaN()), nil
}

// notes says what was guessed about the file, or changed in it.
func (p *parser) notes() []string {
	notes := slices.Clone(p.rows.notes)
	notef := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if p.columns.rowNames {
		notef("the first column has no name, so it is taken for the names of the rows, and left out")
	}
	if p.columns.isFirst && p.Text != nil {
		notef("the columns %s hold text, so each of their values becomes a category", vocab.Abbreviate(p.Text))
	}
	if unused := p.relabel.unused(); len(unused) > 0 && p.columns.isFirst {
		notef("no row has the labels %s, which data.relabel names", vocab.Abbreviate(unused))
	}
	labels := p.out.Labels.Values
	isText := func(label string) bool { return !isNumber(label) }
	if len(labels) > fewValues && p.columns.isFirst && !p.Classes.Closed && !slices.ContainsFunc(labels, isText) {
		notef(`the %d different numbers in the column %.40q are taken for classes; `+
			`if they are measurements, set data.task = "regression"`, len(labels), p.Label)
	}
	if p.dropped > 0 {
		notef("%d of %d rows are dropped for a missing value", p.dropped, p.dropped+p.out.Len())
	}
	if p.filled > 0 {
		notes = append(notes, FilledNote(p.filled))
	}
	for field, f := range p.Fields {
		if cells := p.unseen[field]; cells != nil {
			notes = append(notes, UnseenNote(f.Name, cellsOf(cells.cells)))
		}
	}
	return notes
}

// FilledNote says that gaps were filled in.
func FilledNote(gaps int) string {
	if gaps == 1 {
		return "1 missing value is filled in"
	}
	return fmt.Sprintf("%d missing values are filled in", gaps)
}

// UnseenNote says that some cells are none of their column's categories. It sorts them.
func UnseenNote(column string, cells []string) string {
	return fmt.Sprintf("the model has not seen %s in the column %.40q, so that counts as missing",
		vocab.Abbreviate(vocab.Sort(cells)), column)
}
