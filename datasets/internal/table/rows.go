package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"
	"golang.org/x/text/unicode/norm"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// rows reads a table's cells, however the file was saved.
type rows struct {
	names     []string // of the columns; without a header, their numbers from 1
	hasHeader bool
	hasTitle  bool
	firstLine int // of the header, or else of the first row
	// namedEncoding is set if the user has named the encoding. Bytes that do not fit it are then refused.
	namedEncoding bool

	csv  *csv.Reader
	text rowLimiter // what csv reads
}

// openRows finds the dialect from the start of a file, and reads up to the first row.
// A row that holds one of the expected names is a header. A nil encoding is detected.
func openRows(file io.Reader, named encoding.Encoding, expected []string) (*rows, error) {
	text := textfile.NewReaderAs(file, named)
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
	titles := d.countTitles()
	top := d.sample[titles]
	r := &rows{
		hasHeader:     isHeader(top.cells, d.sample[titles+1:], expected),
		hasTitle:      titles > 0,
		firstLine:     top.line,
		namedEncoding: named != nil,
	}
	if err := r.nameColumns(top.cells, d.width); err != nil {
		return nil, err
	}
	r.text.source = io.MultiReader(blankLines(head, top.line-1), text)
	r.csv = newCSV(&r.text, d.separator)
	r.csv.ReuseRecord = true
	if r.hasHeader {
		if _, err := r.record(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// blankLines returns a text with its first lines emptied, so that quotes in a title do no harm, and the
// lines below keep their numbers.
func blankLines(text []byte, count int) io.Reader {
	for range count {
		text = text[bytes.IndexByte(text, '\n')+1:]
	}
	return io.MultiReader(strings.NewReader(strings.Repeat("\n", count)), bytes.NewReader(text))
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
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

// nameColumns names at least width columns, by the top row if it is a header.
func (r *rows) nameColumns(top []string, width int) error {
	width = max(width, trimCells(top))
	if width > maxColumns {
		return fmt.Errorf("there are %d columns, over the limit of %d", width, maxColumns)
	}
	for i := range width {
		name := ""
		if r.hasHeader && i < len(top) {
			name = strings.Join(strings.Fields(norm.NFC.String(top[i])), " ")
		}
		if i == 0 {
			name = strings.TrimPrefix(name, "# ") // as NumPy writes a header
		}
		if name == "" {
			name = strconv.Itoa(i + 1)
			if r.hasHeader {
				name = "unnamed " + name
			}
		}
		r.names = append(r.names, name)
	}
	return nil
}

// next returns the next row, with a trimmed cell for each column, or io.EOF. The call after it overwrites the cells.
func (r *rows) next() ([]string, error) {
	for {
		r.text.read = 0
		cells, err := r.record()
		if err != nil {
			return nil, err
		}
		used := trimCells(cells)
		switch {
		case used == 0: // a blank row
		case used > len(r.names) || len(cells) < len(r.names):
			err := fmt.Errorf("this row has %d cells, and line %d has %d; remove notes and totals, "+
				"and quote any cell that holds %q", len(cells), r.firstLine, len(r.names), r.csv.Comma)
			return nil, lineError{r.line(), err}
		case r.hasHeader && slices.Equal(cells[:used], r.names): // the header again, where files were joined
		default:
			return cells[:len(r.names)], nil
		}
	}
}

// record returns the cells of the next record as they are, or io.EOF.
func (r *rows) record() ([]string, error) {
	cells, err := r.csv.Read()
	if err != nil {
		return nil, explainCSV(err)
	}
	if r.namedEncoding {
		// A decoder puts one character for all that it cannot read, which would make different labels equal.
		for _, cell := range cells {
			if strings.ContainsRune(cell, utf8.RuneError) {
				err := fmt.Errorf("%.40q has bytes that do not fit data.encoding; name the file's own encoding", cell)
				return nil, lineError{r.line(), err}
			}
		}
	}
	return cells, nil
}

// line returns where the last row began.
func (r *rows) line() int {
	line, _ := r.csv.FieldPos(0)
	return line
}

// padding is what is trimmed from a cell: spaces of several kinds, DOS's end of file, and a stray byte-order mark.
const padding = " \t\n\x1a\u00a0\u200b\u3000\ufeff"

// trimCells trims the cells in place, and returns how many there are up to the last one that is not empty.
func trimCells(cells []string) (used int) {
	for i, cell := range cells {
		if mayBePadded(cell) {
			cells[i] = strings.Trim(cell, padding)
		}
		if cells[i] != "" {
			used = i + 1
		}
	}
	return used
}

// mayBePadded spares most cells the cost of trimming: no byte of padding is visible ASCII.
func mayBePadded(cell string) bool {
	return cell != "" && (!isVisibleASCII(cell[0]) || !isVisibleASCII(cell[len(cell)-1]))
}

func isVisibleASCII(b byte) bool { return b > ' ' && b <= '~' }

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

// lineError is a fault in one line of a file.
type lineError struct {
	line int
	err  error
}

func (e lineError) Error() string { return fmt.Sprintf("%d: %v", e.line, e.err) }
