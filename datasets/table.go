package datasets

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/internal/text/textfile"
)

// table reads one CSV or TSV file in one pass. The result has a float for each field:
// a number, a category's code, or NaN for a missing value.
type table struct {
	*reading
	*rows
	layout
	out             raw
	dropped, filled int

	decimal  string // "point" or "comma", once it is known
	evidence string // what showed it
	doubts   []doubt
	inDoubt  error // about the first of them
}

// doubt is a cell such as 1,500 that came before the decimal mark was known.
type doubt struct {
	at           int
	point, comma float32
}

func (rd *reading) tableFile(f folder, name string) (r *raw, err error) {
	err = f.open(name, func(body *bufio.Reader, size int64) error {
		r, err = rd.table(limitExpansion(body, size), f.join(name), size)
		return err
	})
	if _, ok := errors.AsType[lineError](err); ok {
		return nil, fmt.Errorf("%s:%w", f.join(name), err)
	} else if err != nil {
		return nil, textfile.Blame(f.join(name), err)
	}
	return r, nil
}

func (rd *reading) table(body io.Reader, path string, size int64) (_ *raw, err error) {
	t, decides := &table{reading: rd}, rd.fields == nil
	if rd.Decimal == "point" || rd.Decimal == "comma" {
		t.decimal, t.evidence = rd.Decimal, "data.decimal"
	}
	if t.rows, err = openRows(body, rd.expectedNames()); err != nil {
		return nil, err
	}
	if decides && rd.Schema != nil {
		return nil, errors.New("this is a table, and the model was not trained on one")
	}
	if t.layout, err = rd.locate(t.rows); err != nil {
		return nil, lineError{t.first, err}
	}
	t.out.shape, t.out.fields = [3]int{len(rd.fields), 1, 1}, rd.fields
	for {
		cells, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = t.reserve(size)
		}
		if err == nil {
			err = t.add(cells)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := t.finish(decides); err != nil {
		return nil, err
	}
	t.note(path)
	return &t.out, nil
}

// reserve makes room for as many rows as the file's size and those so far suggest.
// Growing by append alone leaves several times the table's size behind as garbage.
func (t *table) reserve(size int64) error {
	expected := 0.0
	if t.out.len() >= sniffedRows {
		expected = min(1.05*float64(len(t.out.floats))*float64(size)/float64(t.csv.InputOffset()), maxBytes/4)
	}
	return t.out.growFloats(len(t.layout.fields), int(expected))
}

func (t *table) blame(column int, err error) error {
	return lineError{t.line(), fmt.Errorf("column %.40q: %w", t.names[column], err)}
}

func (t *table) add(cells []string) error {
	if t.Missing == "drop" && t.incomplete(cells) {
		t.dropped++
		return nil
	}
	if t.out.len() == maxSamples || len(t.out.floats) > maxBytes/4 {
		return fmt.Errorf("the table is over the limit of %d rows or %s of values", maxSamples, humanize.IBytes(maxBytes))
	}
	for i, column := range t.layout.fields {
		v, err := t.value(t.reading.fields[i], cells[column])
		if err != nil {
			return t.blame(column, err)
		}
		t.out.floats = append(t.out.floats, v)
	}
	if t.user >= 0 {
		if cells[t.user] == "" && !t.unlabelled {
			return t.blame(t.user, errors.New(`the user is missing; fill it in, or set data.missing = "drop"`))
		}
		t.out.users.add(cells[t.user])
	}
	label, err := t.labelOf(cells)
	if err != nil {
		return t.blame(t.label, err)
	}
	t.out.labels.add(label)
	return nil
}

func (t *table) incomplete(cells []string) bool {
	for i, column := range t.layout.fields {
		if v := t.reading.fields[i].categories; v == nil && isMissingNumber(cells[column]) || v != nil && v.lacks(cells[column]) {
			return true
		}
	}
	return t.label >= 0 && t.classes.lacks(cells[t.label]) || t.user >= 0 && cells[t.user] == ""
}

func (t *table) labelOf(cells []string) (string, error) {
	if t.label < 0 {
		return "", nil
	}
	cell, known := cells[t.label], len(t.classes.names)
	if t.classes.lacks(cell) {
		return "", fmt.Errorf(`the label is missing (%q); fill it in, or set data.missing = "drop"`, cell)
	}
	code, err := t.classes.code(cell, maxClasses, "data.classes")
	if err != nil {
		return "", err
	}
	label := t.classes.names[code]
	if code == known && strings.ContainsAny(label, ".,") && isNumber(label) {
		return "", fmt.Errorf("the label %.40q is not a whole number or text; set data.label to the column of classes, or list such labels in data.classes", cell)
	}
	return label, nil
}

func (t *table) value(f field, cell string) (float32, error) {
	if f.categories == nil {
		if n, ok := parseNumber(cell); ok {
			return t.choose(n, f, cell)
		}
		if !isMissingNumber(cell) {
			if t.Schema != nil {
				return 0, fmt.Errorf("%.40q is not a number; correct the cell", cell)
			}
			return 0, fmt.Errorf("%.40q is not a number; correct the cell, or for a column of text set data.categorical = [%q], or %s; "+
				"if it holds the classes, set data.label = %[2]q", cell, f.name, leaveOut(f.name))
		}
	} else if !f.categories.lacks(cell) {
		code, err := f.categories.code(cell, maxCategories, `data.categorical (as "column=a|b")`)
		return float32(code), err
	}
	if t.Missing != "mean" {
		return 0, fmt.Errorf(`the value is missing (%q); fill it in, or set data.missing to "mean" or "drop"`, cell)
	}
	t.filled++
	return float32(math.NaN()), nil
}

// choose takes the reading that the file's decimal mark gives. The first cell that has only one reading decides the mark.
func (t *table) choose(n number, f field, cell string) (float32, error) {
	if t.decimal == "" && n.point != n.comma {
		switch {
		case math.IsNaN(n.comma):
			t.decimal, t.evidence = "point", fmt.Sprintf("%.40q in line %d", cell, t.line())
		case math.IsNaN(n.point):
			t.decimal, t.evidence = "comma", fmt.Sprintf("%.40q in line %d", cell, t.line())
		default:
			t.doubts = append(t.doubts, doubt{len(t.out.floats), float32(n.point), float32(n.comma)})
			// Between commas, a point is a decimal point unless another cell says otherwise.
			if t.inDoubt == nil && (t.csv.Comma != ',' || strings.Contains(cell, ",")) {
				t.inDoubt = lineError{t.line(), fmt.Errorf(`column %.40q: %q is %v with a decimal point and %v with a decimal comma, `+
					`and no other cell tells which; set data.decimal to "point" or "comma"`, f.name, cell, n.point, n.comma)}
			}
		}
	}
	v := n.point
	if t.decimal == "comma" {
		v = n.comma
	}
	switch {
	case math.IsNaN(v):
		return 0, fmt.Errorf("%.40q does not fit the decimal %s of %s; use one decimal mark throughout", cell, t.decimal, t.evidence)
	case notFinite(float32(v)):
		return 0, fmt.Errorf("%.40q is too large for a 32-bit float; correct the cell, or change the column's unit", cell)
	}
	return float32(v), nil
}

// finish settles what only the whole file can tell.
func (t *table) finish(decides bool) error {
	n := t.out.len()
	switch {
	case n == 0 && t.dropped > 0:
		return fmt.Errorf(`all %d rows have a missing value; put empty columns in data.ignore, or set data.missing = "mean"`, t.dropped)
	case n == 0:
		return errors.New("there are no rows below the header")
	case t.decimal == "" && t.inDoubt != nil:
		return t.inDoubt
	}
	if t.decimal == "comma" {
		for _, d := range t.doubts {
			t.out.floats[d.at] = d.comma
		}
	}
	// In a handful of rows, the patterns below can be chance.
	if !decides || n < 10 {
		return nil
	}
	if first := t.out.labels.at(0); !t.classes.closed && len(t.out.labels.values) == n {
		return fmt.Errorf("every row has its own label in the column %.40q; set data.label to the column of classes", t.Label)
	} else if !t.header && !t.classes.closed && !isNumber(first) && !slices.Contains(t.out.labels.codes[1:], 0) {
		return lineError{t.first, fmt.Errorf("this may be a header or a row, as the label %.40q occurs only here; "+
			"for a header set data.label = %[1]q, and for a row set data.classes", first)}
	}
	for i, f := range t.reading.fields {
		row, start := 0, t.out.floats[i]
		for row < n && t.out.floats[row*len(t.reading.fields)+i] == start+float32(row) {
			row++
		}
		if f.categories == nil && row == n && (start == 0 || start == 1) {
			return fmt.Errorf("the column %.40q only counts the rows; %s", f.name, leaveOut(f.name))
		}
	}
	return nil
}

func (t *table) note(path string) {
	say := func(when bool, format string, args ...any) {
		if when {
			t.notes = append(t.notes, path+": "+fmt.Sprintf(format, args...))
		}
	}
	say(t.titles > 0, "the text above line %d is taken for a title", t.first)
	say(!t.header, "there is no header, so the columns are named 1 to %d", len(t.names))
	say(t.dropped > 0, "%d of %d rows are dropped for a missing value", t.dropped, t.dropped+t.out.len())
	say(t.filled > 0, "%d missing values are filled in", t.filled)
}
