package table

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// cutCounts takes off the first line of scikit-learn's own tables, such as "150,4,setosa,versicolor,virginica":
// the numbers of rows and of features, and the names of the classes. It returns a note if there was one.
func (d *dialect) cutCounts() (note string) {
	for i, row := range d.sample[:d.countTitles()+1] {
		if below := d.sample[i+1:]; d.hasCounts(row, below) {
			d.sample = below
			classes := row.cells[2:row.used]
			return fmt.Sprintf("line %d is not a row: as in scikit-learn's files, it has counts, "+
				"and names the classes 0 to %d as %s", row.line, len(classes)-1, vocab.Abbreviate(classes))
		}
	}
	return ""
}

// hasCounts reports whether a row has two numbers and then words, and these fit the rows below.
func (d *dialect) hasCounts(row sniffedRow, below []sniffedRow) bool {
	if row.used < 4 || !isNumber(row.cells[0]) {
		return false
	}
	features, _ := parseNumber(row.cells[1])
	classes := row.cells[2:row.used]
	if d.width < 2 || features.point != float64(d.width-1) || slices.ContainsFunc(classes, isNumber) {
		return false
	}
	isClass := func(cell string) bool {
		class, ok := parseNumber(cell)
		return ok && class.point >= 0 && class.point < float64(len(classes))
	}
	return 2*countInColumn(below, d.width-1, isClass) > len(below)
}

// mendShortHeader gives R's header, which has no cell above the row names, an empty one.
// It would otherwise be the last line of a title.
func (d *dialect) mendShortHeader(expected []string) {
	first := d.countTitles()
	if first == 0 || d.width < 3 { // one word above two columns is likelier a title
		return
	}
	short := &d.sample[first-1]
	table := d.sample[first:]
	if short.used != d.width-1 || countFilled(short.cells) != short.used || !hasRowNames(table) {
		return
	}
	header := slices.Concat([]string{""}, short.cells[:short.used])
	if isHeader(header, table, expected) && !isHeader(table[0].cells, table[1:], expected) {
		short.cells = header
		short.used++
	}
}

// hasRowNames reports whether the first column could be R's row names: words or whole numbers that all differ.
func hasRowNames(table []sniffedRow) bool {
	seen := map[string]bool{}
	for _, row := range table {
		name := row.cells[0]
		if name == "" || seen[name] || (isNumber(name) && !isWhole(name)) {
			return false
		}
		seen[name] = true
	}
	return true
}

func isWhole(cell string) bool {
	_, err := strconv.ParseUint(cell, 10, 64)
	return err == nil
}
