package table

import (
	"bufio"
	"io"
	"slices"
	"strings"
)

// blanks stands for the separator of a table that has any run of spaces and tabs between its cells.
// It is never a character of the text, since "sep= " has always meant the space alone.
const blanks rune = -1

// withBlanks returns the dialect of blanks in place of d, if that makes more sense of the text.
func withBlanks(head []byte, d dialect) dialect {
	spaced := dialect{separator: blanks, sample: sampleRows(head, blanks)}
	spaced.width = commonWidth(spaced.sample)
	for i := range spaced.sample {
		// NumPy writes a header as a comment.
		if row := &spaced.sample[i]; row.cells[0] == "#" && row.used == spaced.width+1 {
			row.cells = row.cells[1:]
			row.used--
		}
	}
	switch {
	case spaced.score() == 0 || spaced.isGluedBy(d.separator):
		return d
	case d.width < 2:
		return spaced
	case d.sample[0].used > 1 && spaced.sample[0].used != spaced.width: // the header has the other separator
		return d
	case d.mostRowsHave(isSeveralCells): // as with decimal commas, or one tab among the spaces
		return spaced
	}
	return d
}

// isGluedBy reports whether words are joined by a separator, which is then likelier the true one.
// A cell with a space in it was quoted, and may hold anything.
func (d dialect) isGluedBy(separator rune) bool {
	return d.mostRowsHave(func(cell string) bool {
		return strings.ContainsRune(cell, separator) && !strings.Contains(cell, " ") && !isNumber(cell)
	})
}

// isSeveralCells reports whether a cell is a number, a space and more, as in "18.0 8" but not in "1 200".
func isSeveralCells(cell string) bool {
	first, _, hasSpace := strings.Cut(cell, " ")
	return hasSpace && isNumber(first) && !isNumber(cell)
}

func (d dialect) mostRowsHave(matches func(cell string) bool) bool {
	n := 0
	for _, row := range d.sample {
		if slices.ContainsFunc(row.cells, matches) {
			n++
		}
	}
	return 2*n > len(d.sample)
}

// blankReader rewrites a text so that the CSV reader can split it at spaces.
// A tab becomes a space, and R's \" for a quotation mark becomes "". The length stays the same.
type blankReader struct{ *bufio.Reader }

func newBlankReader(r io.Reader) blankReader { return blankReader{bufio.NewReader(r)} }

func (b blankReader) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	for i, c := range p[:n] {
		switch c {
		case '\t':
			p[i] = ' '
		case '\\':
			next := p[i+1 : n]
			if len(next) == 0 && err == nil {
				next, err = b.Peek(1)
			}
			if len(next) > 0 && next[0] == '"' {
				p[i] = '"'
			}
		}
	}
	return n, err
}
