package datasets

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/unicode/norm"

	"github.com/starling-learn/starling/internal/text/textfile"
)

// sniffedRows is how many rows decide the separator and the header.
const sniffedRows = 200

var separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;|\t: ])"?[,;\t]*\n`)

// rows reads a table's cells, however the file was saved.
type rows struct {
	names   []string // of the columns; without a header, their numbers from 1
	header  bool
	first   int // the line of the header, or else of the first row
	titles  int // lines of text above that
	csv     *csv.Reader
	pending int // bytes read for the current row
	source  io.Reader
}

type sniffedRow struct {
	line  int
	cells []string
}

// openRows finds the separator and the header. A row that holds one of the expected names is a header.
func openRows(r io.Reader, expected []string) (*rows, error) {
	text := textfile.NewReader(r)
	head, err := io.ReadAll(io.LimitReader(text, maxRowBytes))
	if err != nil {
		return nil, cutShort(err)
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return nil, errUnknownFormat
	}
	// In order of preference: a comma comes last, because numbers may hold one.
	separators := "\t;|,"
	if m := separatorLine.FindSubmatch(head); m != nil {
		separators, head = string(m[1]), head[len(m[0])-1:]
	}
	var sample []sniffedRow
	separator, width, best := ',', 0, -1
	for _, candidate := range separators {
		found := sniff(head, candidate)
		w, count := commonWidth(found)
		if w < 2 || 2*count < len(found) {
			count = 0
		}
		if count > best || best == 0 {
			sample, separator, width, best = found, candidate, w, count
		}
	}
	if len(sample) == 0 {
		return nil, errors.New("the file is empty")
	}
	start := skipTitles(sample, width)
	top := sample[start]
	t := &rows{first: top.line, titles: start, header: isHeader(sample[start:], expected)}
	if err := t.name(top.cells, width); err != nil {
		return nil, err
	}
	// Titles become blank lines, so that their quotes do no harm and lines keep their numbers.
	for range top.line - 1 {
		head = head[bytes.IndexByte(head, '\n')+1:]
	}
	t.source = io.MultiReader(strings.NewReader(strings.Repeat("\n", top.line-1)), bytes.NewReader(head), text)
	t.csv = newCSV(t, separator)
	t.csv.ReuseRecord = true
	if t.header {
		if _, err := t.csv.Read(); err != nil {
			return nil, explainCSV(err)
		}
	}
	return t, nil
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord, c.TrimLeadingSpace = separator, -1, separator != '\t'
	return c
}

// Read feeds the CSV reader, which would take any amount of memory for one row.
func (t *rows) Read(p []byte) (int, error) {
	if t.pending > maxRowBytes {
		return 0, fmt.Errorf("a row is over the limit of %s; a quotation mark may be left open", humanize.IBytes(maxRowBytes))
	}
	n, err := t.source.Read(p)
	t.pending += n
	return n, err
}

// tidy trims the cells, and returns how many there are up to the last one that is not empty.
func tidy(cells []string) (used int) {
	for i, cell := range cells {
		if n := len(cell); n > 0 && (cell[0] <= ' ' || cell[0] > '~' || cell[n-1] <= ' ' || cell[n-1] > '~') {
			cells[i] = strings.Trim(cell, " \t\n\x1a\u00a0\u200b\u3000\ufeff")
		}
		if cells[i] != "" {
			used = i + 1
		}
	}
	return used
}

func sniff(head []byte, separator rune) (sample []sniffedRow) {
	c := newCSV(bytes.NewReader(head), separator)
	c.LazyQuotes = true
	for len(sample) < sniffedRows {
		cells, err := c.Read()
		if err != nil {
			break
		}
		if line, _ := c.FieldPos(0); tidy(cells) > 0 && strings.Trim(strings.Join(cells, ""), ",;|\t") != "" {
			sample = append(sample, sniffedRow{line, cells})
		}
	}
	return sample
}

// commonWidth returns the most frequent number of used cells, and how many rows have room for just that many.
func commonWidth(sample []sniffedRow) (width, count int) {
	counts := map[int]int{}
	for _, row := range sample {
		w := tidy(row.cells)
		if counts[w]++; counts[w] > counts[width] || counts[w] == counts[width] && w > width {
			width = w
		}
	}
	for _, row := range sample {
		if used := tidy(row.cells); used <= width+1 && width <= len(row.cells) {
			count++
		}
	}
	return width, count
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// skipTitles returns the index of the first row that belongs to the table.
func skipTitles(sample []sniffedRow, width int) int {
	for i, row := range sample {
		n := filled(row.cells)
		if len(row.cells) < width || 2*n <= width {
			continue
		}
		if i+1 < len(sample) {
			next := sample[i+1].cells
			words := filled(next) >= width && !slices.ContainsFunc(next, isNumber)
			// Above a full row of words, a comment or a row with gaps is not the header, if numbers follow.
			if words && (n < width || strings.HasPrefix(row.cells[0], "#")) && slices.ContainsFunc(sample[len(sample)-1].cells, isNumber) {
				continue
			}
		}
		return i
	}
	return 0
}

func isHeader(sample []sniffedRow, expected []string) bool {
	top, below := sample[0].cells, sample[1:]
	numbers, counting, recurs := 0, 0, false
	for i, cell := range top {
		if isNumber(cell) {
			if numbers++; cell == strconv.Itoa(counting) && i <= counting+1 {
				counting++
			}
			continue
		}
		if isMissingNumber(cell) {
			continue
		}
		if slices.ContainsFunc(expected, func(name string) bool { return fold(name) == fold(cell) }) {
			return true
		}
		numbersBelow := 0
		for _, row := range below {
			if i < len(row.cells) && isNumber(row.cells[i]) {
				numbersBelow++
			}
			recurs = recurs || i < len(row.cells) && row.cells[i] == cell
		}
		if 2*numbersBelow > len(below) {
			return true
		}
	}
	// pandas numbers the columns from 0 when they have no names.
	return numbers == 0 && !recurs || counting == numbers && counting > 3
}

// fold returns the form in which names are compared: without case, extra spaces, a final full stop, or the
// differences between Unicode's ways to write one letter.
func fold(name string) string {
	return strings.TrimSuffix(strings.ToLower(strings.Join(strings.Fields(norm.NFKC.String(name)), " ")), ".")
}

func (t *rows) name(top []string, width int) error {
	if width = max(width, tidy(top)); width > maxColumns {
		return fmt.Errorf("there are %d columns, over the limit of %d", width, maxColumns)
	}
	for i := range width {
		name := ""
		if t.header && i < len(top) {
			name = strings.Join(strings.Fields(norm.NFC.String(top[i])), " ")
		}
		if i == 0 {
			name = strings.TrimPrefix(name, "# ") // as NumPy writes a header
		}
		if name == "" {
			name = strconv.Itoa(i + 1)
			if t.header {
				name = "unnamed " + name
			}
		}
		t.names = append(t.names, name)
	}
	return nil
}

// next returns the next row's cells, which the call after it overwrites, or io.EOF.
func (t *rows) next() ([]string, error) {
	for {
		t.pending = 0
		cells, err := t.csv.Read()
		if err != nil {
			return nil, explainCSV(err)
		}
		switch used := tidy(cells); {
		case used == 0:
		case used > len(t.names) || len(cells) < len(t.names):
			return nil, lineError{t.line(), fmt.Errorf("this row has %d cells, and line %d has %d; remove notes and totals, and quote any cell that holds %q",
				len(cells), t.first, len(t.names), t.csv.Comma)}
		case t.header && slices.Equal(cells[:used], t.names): // where files were joined
		default:
			return cells[:len(t.names)], nil
		}
	}
}

// line returns where the last row began.
func (t *rows) line() int {
	line, _ := t.csv.FieldPos(0)
	return line
}

func explainCSV(err error) error {
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return lineError{parse.StartLine, errors.New(`a quotation mark is out of place or left open; put the whole cell in quotes, and write "" for one inside it`)}
	}
	if errors.Is(err, io.EOF) {
		return io.EOF
	}
	return cutShort(err)
}

// lineError is a fault in one line of a file.
type lineError struct {
	line int
	err  error
}

func (e lineError) Error() string { return fmt.Sprintf("%d: %v", e.line, e.err) }
