package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/datasets/internal/arff"
	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// openText finds the dialect from the start of a text, and reads up to the first row.
func (r *Reader) openText(body io.Reader, fileSize int64) (*rows, error) {
	text := textfile.NewReaderAs(body, r.Encoding)
	head, err := io.ReadAll(io.LimitReader(text, maxRowBytes))
	if err != nil {
		return nil, files.CutShort(err)
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return nil, ErrNotText
	}
	head, separators := cutSeparatorLine(head)
	d := sniffDialect(head, separators)
	if len(d.sample) == 0 {
		return nil, errors.New("the file is empty")
	}
	var notes []string
	if isARFF := arff.Starts(head); !r.needsFirstRules(d, isARFF) {
		if isARFF {
			return r.openARFF(io.MultiReader(bytes.NewReader(head), text), fileSize)
		}
		if separators == usualSeparators {
			d = withBlanks(head, d)
		}
		if note := d.cutCounts(); note != "" {
			notes = append(notes, note)
		}
		d.mendShortHeader(r.expectedNames())
	}
	file := &rows{separator: d.separator, presumesPoint: d.separator == ',' || d.separator == blanks, notes: notes}
	if err := file.findHeader(d, r.expectedNames()); err != nil {
		return nil, err
	}
	s := &separated{fileSize: fileSize, namedEncoding: r.Encoding != nil}
	s.text.source = io.MultiReader(blankLines(head, file.firstLine-1), text)
	s.csv = newCSV(&s.text, d.separator)
	s.csv.ReuseRecord = true
	file.source = s
	if file.hasHeader {
		if _, err := s.Read(); err != nil {
			return nil, err
		}
	}
	return file, nil
}

// needsFirstRules reports whether a text must be read as under data.rules = 1, which knew neither ARFF, blanks, nor
// the first lines of R and scikit-learn. For a saved model, that is so if this reading has the columns that it takes.
func (r *Reader) needsFirstRules(d dialect, isARFF bool) bool {
	if !r.ForModel {
		return r.FirstRules
	}
	var file rows
	if file.findHeader(d, r.expectedNames()) != nil {
		return false
	}
	if r.Unlabelled && !isARFF && !file.hasHeader && len(file.names) == len(r.Fields) {
		return true // the columns go by position
	}
	found := map[string]bool{}
	for _, name := range file.names {
		found[vocab.Fold(name)] = true
	}
	return !slices.ContainsFunc(r.Fields, func(f raw.Field) bool { return !found[vocab.Fold(f.Name)] })
}

// separated is the source for a text with a separator between its cells.
type separated struct {
	csv      *csv.Reader
	text     rowLimiter // what csv reads
	fileSize int64
	// namedEncoding is set if the user has named the encoding. Bytes that do not fit it are then refused.
	namedEncoding bool
}

func (s *separated) Read() ([]string, error) {
	s.text.read = 0
	cells, err := s.csv.Read()
	if err != nil {
		return nil, explainCSV(err)
	}
	if s.namedEncoding {
		if err := checkDecoded(cells); err != nil {
			return nil, lineError{s.Line(), err}
		}
	}
	return cells, nil
}

// checkDecoded refuses the character that a decoder puts for all that it cannot read,
// which would make different labels equal.
func checkDecoded(cells []string) error {
	for _, cell := range cells {
		if strings.ContainsRune(cell, utf8.RuneError) {
			return fmt.Errorf("%.40q has bytes that do not fit data.encoding; name the file's own encoding", cell)
		}
	}
	return nil
}

func (s *separated) Line() int {
	line, _ := s.csv.FieldPos(0)
	return line
}

func (s *separated) Progress() float64 { return float64(s.csv.InputOffset()) / float64(s.fileSize) }

// blankLines returns a text with its first lines emptied, so that quotes in a title do no harm, and the
// lines below keep their numbers.
func blankLines(text []byte, count int) io.Reader {
	for range count {
		text = text[bytes.IndexByte(text, '\n')+1:]
	}
	return io.MultiReader(strings.NewReader(strings.Repeat("\n", count)), bytes.NewReader(text))
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	if separator == blanks {
		r = newBlankReader(r)
		separator = ' '
	}
	c := csv.NewReader(r)
	c.Comma = separator
	c.FieldsPerRecord = -1                 // next judges a row's length
	c.TrimLeadingSpace = separator != '\t' // a tab is a space too, and trimming it would lose empty cells
	return c
}

// rowLimiter feeds the CSV reader, which would take any amount of memory for one row.
type rowLimiter struct {
	source io.Reader
	read   int // bytes since the current row began
}

func (l *rowLimiter) Read(p []byte) (int, error) {
	if l.read > maxRowBytes {
		return 0, fmt.Errorf("a row is over the limit of %s; a quotation mark may be left open",
			humanize.IBytes(maxRowBytes))
	}
	n, err := l.source.Read(p)
	l.read += n
	return n, err
}

var errQuote = errors.New(
	`a quotation mark is out of place or left open; put the whole cell in quotes, and write "" for one inside it`)

func explainCSV(err error) error {
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return lineError{parse.StartLine, errQuote}
	}
	if errors.Is(err, io.EOF) {
		return io.EOF
	}
	return files.CutShort(err)
}
