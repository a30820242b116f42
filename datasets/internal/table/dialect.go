package table

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// sniffedRows is how many rows decide the separator and the header.
const sniffedRows = 200

// usualSeparators are in order of preference. A comma comes last, because numbers may hold one.
const usualSeparators = "\t;|,"

// separatorLine matches a first line such as "sep=;", by which Excel is told the separator.
var separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;|\t: ])"?[,;\t]*\n`)

// dialect is the start of a file as one separator splits it.
type dialect struct {
	separator rune
	sample    []sniffedRow
	width     int // the most frequent number of cells
}

// sniffedRow is a row of the sample that is not blank. Its cells are trimmed.
type sniffedRow struct {
	line  int
	cells []string
	used  int // cells up to the last one that is not empty
}

// cutSeparatorLine returns the separators to try. If the first line names one, that line is made blank.
func cutSeparatorLine(head []byte) (rest []byte, separators string) {
	m := separatorLine.FindSubmatch(head)
	if m == nil {
		return head, usualSeparators
	}
	return head[len(m[0])-1:], string(m[1])
}

// sniffDialect chooses the separator under which the most rows have one width. The earlier one wins a tie.
// If none makes a table of the text, the last is taken.
func sniffDialect(head []byte, separators string) dialect {
	var best dialect
	bestScore := 0
	for _, separator := range separators {
		d := dialect{separator: separator, sample: sampleRows(head, separator)}
		d.width = commonWidth(d.sample)
		if score := d.score(); score > bestScore || bestScore == 0 {
			best = d
			bestScore = score
		}
	}
	return best
}

func sampleRows(head []byte, separator rune) (sample []sniffedRow) {
	c := newCSV(bytes.NewReader(head), separator)
	c.LazyQuotes = true // a title, or a row under the wrong separator, may have quotes anywhere
	for len(sample) < sniffedRows {
		cells, err := c.Read()
		if err != nil {
			break
		}
		used := trimCells(cells)
		if strings.Trim(strings.Join(cells, ""), usualSeparators) == "" {
			continue // a blank row, under this separator or another
		}
		line, _ := c.FieldPos(0)
		sample = append(sample, sniffedRow{line, cells, used})
	}
	return sample
}

// commonWidth returns the most frequent number of used cells. The larger one wins a tie.
func commonWidth(sample []sniffedRow) (width int) {
	counts := map[int]int{}
	for _, row := range sample {
		counts[row.used]++
		if counts[row.used] > counts[width] || (counts[row.used] == counts[width] && row.used > width) {
			width = row.used
		}
	}
	return width
}

// score counts the rows that fit the common width: they have that many cells, and use at most one more.
// It is 0 if there is only one column, or fewer than half of the rows fit.
func (d dialect) score() int {
	fitting := 0
	for _, row := range d.sample {
		if len(row.cells) >= d.width && row.used <= d.width+1 {
			fitting++
		}
	}
	if d.width < 2 || 2*fitting < len(d.sample) {
		return 0
	}
	return fitting
}

// countTitles returns how many rows of the sample stand above the table. If all seem to, none does.
func (d dialect) countTitles() int {
	for i := range d.sample {
		if !d.isTitle(i) {
			return i
		}
	}
	return 0
}

func (d dialect) isTitle(i int) bool {
	cells := d.sample[i].cells
	filled := countFilled(cells)
	if len(cells) < d.width || 2*filled <= d.width {
		return true
	}
	if d.separator == blanks && d.sample[i].used > d.width { // a sentence, split at its spaces
		return true
	}
	if i+1 == len(d.sample) {
		return false
	}
	// Above a full row of words, a comment or a row with gaps is not the header, if numbers follow.
	next := d.sample[i+1].cells
	last := d.sample[len(d.sample)-1].cells
	commentOrGaps := strings.HasPrefix(cells[0], "#") || filled < d.width
	aboveWords := countFilled(next) >= d.width && !slices.ContainsFunc(next, isNumber)
	return commentOrGaps && aboveWords && slices.ContainsFunc(last, isNumber)
}

func countFilled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// isHeader tells a header from a first row. It is a header if it has an expected name, or a word above a column of
// numbers. Failing that, it is one if it has only words that do not recur below, or if its numbers count from 0,
// as pandas names columns that have no names.
func isHeader(top []string, below []sniffedRow, expected []string) bool {
	numbers := 0
	counting := 0 // of the numbers, those that go 0, 1, 2 from the first or second column
	anyRecurs := false
	for i, cell := range top {
		if isNumber(cell) {
			numbers++
			if cell == strconv.Itoa(counting) && i <= counting+1 {
				counting++
			}
			continue
		}
		if isMissingNumber(cell) {
			continue
		}
		isExpected := slices.ContainsFunc(expected, func(name string) bool { return vocab.Fold(name) == vocab.Fold(cell) })
		if isExpected || 2*countInColumn(below, i, isNumber) > len(below) {
			return true
		}
		if countInColumn(below, i, func(other string) bool { return other == cell }) > 0 {
			anyRecurs = true
		}
	}
	return (numbers == 0 && !anyRecurs) || (counting == numbers && counting > 3)
}

func countInColumn(rows []sniffedRow, column int, matches func(cell string) bool) (n int) {
	for _, row := range rows {
		if column < len(row.cells) && matches(row.cells[column]) {
			n++
		}
	}
	return n
}
