// Package arff reads Weka's ARFF files as rows of text.
package arff

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// Limits bounds what a file may hold.
type Limits struct {
	Columns   int
	LineBytes int
	// HeaderBytes bounds the declarations together, which are kept in memory.
	HeaderBytes int
}

// Reader gives the rows of a file. Its errors are about the line that Line then returns.
type Reader struct {
	// Names are those of the attributes.
	Names []string
	// Nominal has the values that a nominal attribute declares, by column.
	Nominal map[int][]string

	limits   Limits
	lines    *bufio.Scanner
	line     int
	offset   int64
	failed   bool              // no more can be read
	declared []map[string]bool // by column; nil unless it is nominal
	tokens   []token
	cells    []string
}

// Starts reports whether a text is ARFF: after any comments, it declares a relation.
func Starts(text []byte) bool {
	const keyword = "@relation"
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 && line[0] != '%' {
			word := bytes.Fields(line[:min(len(line), len(keyword)+1)])[0]
			return strings.EqualFold(string(word), keyword)
		}
	}
	return false
}

// NewReader returns a reader of UTF-8 text. ReadHeader must be called first.
func NewReader(text io.Reader, limits Limits) *Reader {
	r := &Reader{Nominal: map[int][]string{}, limits: limits, lines: bufio.NewScanner(text)}
	r.lines.Buffer(nil, limits.LineBytes)
	return r
}

// Line returns the number of the last line that was read.
func (r *Reader) Line() int { return r.line }

// Offset returns how many bytes have been read.
func (r *Reader) Offset() int64 { return r.offset }

// ReadHeader reads the declarations, up to @data.
func (r *Reader) ReadHeader() error {
	for {
		tokens, err := r.nextTokens()
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("the file ends before its @data line")
		case err != nil:
			return err
		case r.offset > int64(r.limits.HeaderBytes):
			return fmt.Errorf("the header is over the limit of %s", humanize.IBytes(uint64(r.limits.HeaderBytes)))
		}
		switch strings.ToLower(tokens[0].text) {
		case "@relation":
		case "@attribute":
			if err := r.declare(tokens[1:]); err != nil {
				return err
			}
		case "@data":
			if r.Names == nil {
				return errors.New("there is no @attribute above @data")
			}
			return nil
		default:
			return fmt.Errorf("expected @attribute or @data, and found %.40q", tokens[0].text)
		}
	}
}

// declare adds an attribute, from its name and its type.
func (r *Reader) declare(tokens []token) error {
	if len(tokens) < 2 {
		return errors.New("an @attribute needs a name and a type")
	}
	if len(r.Names) == r.limits.Columns {
		return fmt.Errorf("there are more attributes than the limit of %d", r.limits.Columns)
	}
	name := tokens[0].text
	var declared map[string]bool
	switch kind := strings.ToLower(tokens[1].text); {
	case tokens[1].is("{"):
		if !tokens[len(tokens)-1].is("}") {
			return fmt.Errorf("the values of the attribute %.40q lack their closing }", name)
		}
		declared = map[string]bool{}
		for _, value := range tokens[2 : len(tokens)-1] {
			if !declared[value.text] {
				r.Nominal[len(r.Names)] = append(r.Nominal[len(r.Names)], value.text)
			}
			declared[value.text] = true
		}
	case kind == "relational":
		return fmt.Errorf("the attribute %.40q is relational, and a cell must be one number or text; flatten it", name)
	case !slices.Contains([]string{"numeric", "real", "integer", "string", "date"}, kind):
		return fmt.Errorf("the attribute %.40q has the unknown type %.40q; "+
			"quote a name that has spaces, and use numeric, string, date or {a,b}", name, tokens[1].text)
	}
	r.Names = append(r.Names, name)
	r.declared = append(r.declared, declared)
	return nil
}

// Read returns the next row, or io.EOF. A missing value is an empty cell. The next call overwrites the cells.
func (r *Reader) Read() ([]string, error) {
	tokens, err := r.nextTokens()
	switch {
	case err != nil:
		return nil, err
	case tokens[0].is("{"):
		return nil, errors.New("sparse ARFF is not read; convert the file with Weka's SparseToNonSparse filter")
	case tokens[len(tokens)-1].is("}"):
		return nil, errors.New("this row has a weight in braces, and rows are not weighted; remove the weights")
	case len(tokens) != len(r.Names):
		return nil, fmt.Errorf("this row has %d values, and there are %d attributes; "+
			"write ? for a missing value, and quote one that holds a space or a comma", len(tokens), len(r.Names))
	}
	r.cells = r.cells[:0]
	for column, t := range tokens {
		if t.is("?") {
			t.text = ""
		} else if declared := r.declared[column]; declared != nil && !declared[t.text] {
			return nil, fmt.Errorf("column %.40q: %.40q is not among the values that its @attribute declares, %s",
				r.Names[column], t.text, vocab.Abbreviate(r.Nominal[column]))
		}
		r.cells = append(r.cells, t.text)
	}
	return r.cells, nil
}

// nextTokens returns those of the next line that has any, or io.EOF.
func (r *Reader) nextTokens() (_ []token, err error) {
	for r.lines.Scan() {
		if r.lines.Err() != nil {
			break // a line that the error has cut short
		}
		r.line++
		r.offset += int64(len(r.lines.Bytes())) + 1
		r.tokens, err = appendTokens(r.tokens[:0], r.lines.Text())
		if err != nil || len(r.tokens) > 0 {
			return r.tokens, err
		}
	}
	err = r.lines.Err()
	if err == nil {
		return nil, io.EOF
	}
	if !r.failed {
		r.failed = true
		r.line++
	}
	if errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("the line is over the limit of %s", humanize.IBytes(uint64(r.limits.LineBytes)))
	}
	return nil, err
}
