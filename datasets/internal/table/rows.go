package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// source gives a file's records as text, whatever its format.
type source interface {
	// Read returns the next record, or io.EOF. The caller may change the cells, and the next call may overwrite them.
	Read() ([]string, error)
	// Line returns where the last record began.
	Line() int
	// Progress returns about how much of the file has been read, as a fraction.
	Progress() float64
}

// rows reads a table's cells, however the file was saved. It is all that the parser knows of a file.
type rows struct {
	names     []string // of the columns; without a header, their numbers from 1
	hasHeader bool
	firstLine int // of the header, or else of the first row
	// notes says what was guessed in finding the table.
	notes []string
	// declared has, by column, the categories that the file itself lists. Few formats do.
	declared map[int][]string
	// presumesPoint is set if 1.500 is one and a half, unless another cell shows a decimal comma.
	presumesPoint bool
	// storesNumbers is set if the format has a type for numbers. They are spelt with a point, whatever other cells show.
	storesNumbers bool
	// onlyData is set if every record is a row, even an empty one.
	onlyData bool

	source    source
	separator rune // or 0 if the format has none
}

// parseNumber reads a cell of this file. Where the format has a type for numbers, a lone point is a decimal point.
func (r *rows) parseNumber(cell string) (n number, ok bool) {
	n, ok = parseNumber(cell)
	if r.storesNumbers && n.point != n.comma && !math.IsNaN(n.point) && !strings.Contains(cell, ",") {
		n.comma = math.NaN()
	}
	return n, ok
}

// findHeader names the columns from the start of a file. A row that holds one of the expected names is a header.
func (r *rows) findHeader(d dialect, expected []string) error {
	titles := d.countTitles()
	top := d.sample[titles]
	r.firstLine = top.line
	r.hasHeader = isHeader(top.cells, d.sample[titles+1:], expected)
	if err := r.nameColumns(top.cells, d.width); err != nil {
		return err
	}
	if titles > 0 {
		r.notes = append(r.notes, fmt.Sprintf("the text above line %d is taken for a title", r.firstLine))
	}
	if !r.hasHeader {
		r.notes = append(r.notes, fmt.Sprintf("there is no header, so the columns are named 1 to %d", len(r.names)))
	}
	return nil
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
		cells, err := r.source.Read()
		if err != nil {
			return nil, err
		}
		used := trimCells(cells)
		switch {
		case r.onlyData:
			return cells, nil
		case used == 0: // a blank row
		case used > len(r.names) || len(cells) < len(r.names):
			return nil, lineError{r.line(), r.wrongLength(len(cells))}
		case r.hasHeader && slices.Equal(cells[:used], r.names): // the header again, where files were joined
		default:
			return cells[:len(r.names)], nil
		}
	}
}

func (r *rows) wrongLength(cells int) error {
	remedy := "remove notes and totals"
	switch r.separator {
	case 0:
	case blanks:
		remedy += ", write NA in an empty cell, and quote any cell that holds a space"
	default:
		remedy += fmt.Sprintf(", and quote any cell that holds %q", r.separator)
	}
	return fmt.Errorf("this row has %d cells, and line %d has %d; %s", cells, r.firstLine, len(r.names), remedy)
}

// line returns where the last row began.
func (r *rows) line() int { return r.source.Line() }

// progress returns about how much of the file has been read, as a fraction.
func (r *rows) progress() float64 { return r.source.Progress() }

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

// lineError is a fault in one line of a file.
type lineError struct {
	line int
	err  error
}

func (e lineError) Error() string { return fmt.Sprintf("%d: %v", e.line, e.err) }
